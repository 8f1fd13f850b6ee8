"""Explanations, from what the viewer may read and off the event loop."""

import time
from collections.abc import Callable, Hashable
from functools import partial

from aiohttp import web

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject, Key
from pumice_dashboard.background import Answer, Answers, Lane
from pumice_dashboard.sight import Cut, Sight
from pumice_insight.explain import Explanation, dry_run, explain
from pumice_insight.reading import KINDS

_LANE = web.AppKey("lane", Lane)
_ANSWERS = web.AppKey("answers", Answers[Explanation])

_PATIENCE_SECONDS = 1.5
# Estimates move with the clock, even in a cluster where nothing changes.
_FRESH_SECONDS = 30


def install(app: web.Application) -> None:
    async def close(app: web.Application) -> None:
        app[_LANE].close()

    app[_LANE] = Lane()
    app[_ANSWERS] = Answers(app[_LANE])
    app.on_shutdown.append(close)


async def explanation_of(sight: Sight, kind: Kind, key: Key, standing: Hashable) -> Answer[Explanation] | None:
    """None while it is being worked out. An answer that was given for another `standing` is never reused."""
    cut, cache = await sight.cut(key.namespace), sight.cache

    def prepare() -> Callable[[], Explanation]:
        snapshot = cut.of(cache)
        return lambda: explain(snapshot(), kind, key)

    revision = cache.revision(KINDS), time.time() // _FRESH_SECONDS
    return await sight.request.app[_ANSWERS].get((kind, key, standing, cut), revision, prepare, _PATIENCE_SECONDS)


async def tried(sight: Sight, namespace: str, objects: list[JsonObject]) -> list[Explanation]:
    def prepare(cut: Cut) -> Callable[[], list[Explanation]]:
        snapshot = cut.of(sight.cache)
        return lambda: dry_run(snapshot(), objects)

    return await sight.request.app[_LANE].start(partial(prepare, await sight.cut(namespace)))
