"""What one viewer may see of the cache. Every page reads through it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from pumice.api.kinds import JOB, POD_GROUP, PRIORITY_CLASS, QUEUE, VOLCANO_JOB, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.listwatch import CacheState
from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.cache.feed import Feed
from pumice_dashboard.viewer import VIEWER
from pumice_insight.line import Place
from pumice_insight.reading import KINDS
from pumice_insight.snapshot import Snapshot
from pumice_insight.units import span

CACHE = web.AppKey("cache", ClusterCache)
JOB_KINDS = (JOB, POD_GROUP, VOLCANO_JOB)

_NAMESPACES_TRIED = 20


class Problem(Exception):
    """A page that cannot be shown, with what to show in its place."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status, self.title = status, title


@dataclass(frozen=True)
class Reach:
    """Where a viewer sees one kind. False if nowhere."""

    namespaces: frozenset[str] | None
    """None for everywhere."""
    lack: str = ""
    """Why nowhere, as a sentence."""
    denied: bool = False

    def __bool__(self) -> bool:
        return not self.lack

    def __contains__(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    @property
    def everywhere(self) -> bool:
        return self.namespaces is None

    def problem(self) -> Problem:
        return Problem(403, "Not allowed", self.lack) if self.denied else Problem(503, "Not available", self.lack)


class Sight:
    """Lasts for one request. A page asks for its rights first and then reads the cache without a pause."""

    def __init__(self, request: web.Request) -> None:
        self.request, self.cache, self.viewer = request, request.app[CACHE], request[VIEWER]
        self._consulted: dict[Kind, Feed[Any]] = {}

    async def reach(self, kind: Kind, namespace: str = "") -> Reach:
        """With a namespace, only that one is asked about."""
        feed = self.cache.feeds[kind]
        allowed: frozenset[str] | None
        if namespace:
            allowed = frozenset([namespace] if await self.viewer.may("list", kind, namespace) else ())
        elif kind.namespaced:
            allowed = await self.viewer.namespaces(kind, self.cache.namespaces())
        else:
            allowed = None if await self.viewer.may("list", kind) else frozenset()
        if allowed is not None and not allowed:
            where = f" in the namespace {namespace}" if namespace else " in any namespace" if kind.namespaced else ""
            return Reach(allowed, f"You may not list {kind.resource}{where}.", denied=True)
        self._consulted[kind] = feed
        if not feed.usable:
            return Reach(frozenset(), _why_unusable(feed))
        if not feed.namespace:
            return Reach(allowed)
        if allowed is None or feed.namespace in allowed:
            return Reach(frozenset([feed.namespace]))
        return Reach(frozenset(), f"The dashboard follows {kind.resource} only in the namespace {feed.namespace}.")

    async def require(self, kind: Kind, namespace: str = "") -> Reach:
        if reach := await self.reach(kind, namespace):
            return reach
        raise reach.problem()

    async def find(self, kind: Kind, key: Key) -> JsonObject:
        await self.require(kind, key.namespace)
        if raw := self.cache.stores[kind].get(key):
            return raw
        raise Problem(404, "Not found", f"There is no {kind.kind} {key}. It may have been deleted.")

    async def job_reaches(self) -> dict[str, Reach]:
        """By the `kind` of a JobRow."""
        return {kind.kind: await self.reach(kind) for kind in JOB_KINDS}

    def visible_jobs(self, reaches: Mapping[str, Reach]) -> int:
        jobs, selection = self.cache.jobs.jobs, 0
        for kind, reach in reaches.items():
            selection |= jobs.having("kind", [kind]) & jobs.having("namespace", reach.namespaces)
        return selection

    async def may_submit(self, jobs: Reach) -> bool:
        """Everywhere, or in one of the first namespaces in which they are likely to work."""
        if await self.viewer.may("create", JOB):
            return True
        likely = [self.cache.fallback_namespace] if jobs.namespaces is None else []
        likely += sorted(jobs.namespaces or self.cache.namespaces())[:_NAMESPACES_TRIED]
        return any(await asyncio.gather(*(self.viewer.may("create", JOB, each) for each in likely if each)))

    async def places(self) -> Mapping[Key, Place]:
        """A place tells of everybody's groups, so it takes the right to list them all."""
        for kind in (POD_GROUP, QUEUE, PRIORITY_CLASS):
            if not await self.viewer.may("list", kind):
                return {}
        return self.cache.line.places()

    async def cut(self, namespace: str) -> "Cut":
        """As `pumice explain` would read for this viewer: each kind everywhere, else in this namespace."""

        async def scope(kind: Kind) -> tuple[Kind, str | None]:
            if await self.viewer.may("list", kind):
                return kind, ""
            return kind, namespace if kind.namespaced and await self.viewer.may("list", kind, namespace) else None

        return Cut(tuple(await asyncio.gather(*map(scope, KINDS))))

    def warnings(self) -> list[str]:
        """What is wrong with the caches that this request has read."""
        feeds = self._consulted.values()
        # Volcano's CRDs lack VolcanoJob, and nothing is missed without it.
        lacking = [feed for feed in feeds if not feed.usable and feed.kind is not VOLCANO_JOB]
        return [*_staleness([feed for feed in feeds if feed.usable and feed.watch.last_error]), *_lacks(lacking)]


@dataclass(frozen=True)
class Cut:
    """Viewers with equal cuts may share an explanation."""

    scopes: tuple[tuple[Kind, str | None], ...]
    """For each kind: empty for all namespaces, one namespace, or None for nothing."""

    def of(self, cache: ClusterCache) -> Callable[[], Snapshot]:
        """Copies the cache now. The slower cutting is left to the function, which any thread may call."""
        whole = cache.snapshot(KINDS)

        def snapshot() -> Snapshot:
            objects, gaps = dict(whole.objects), dict(whole.gaps)
            for kind, scope in self.scopes:
                if scope != "":
                    objects[kind] = {key: raw for key, raw in objects[kind].items() if key.namespace == scope}
                    gaps[kind] = f"you may not list {kind.resource}" + (" in all namespaces" if scope else "")
            return Snapshot(whole.taken, objects, gaps)

        return snapshot


def _why_unusable(feed: Feed[Any]) -> str:
    resource = feed.kind.resource
    if feed.state is CacheState.MISSING:
        return f"The cluster does not serve {resource}: its CRD is not installed."
    if feed.state is CacheState.FORBIDDEN:
        return f"The dashboard may not {feed.watch.failed_verb} {resource}."
    if feed.watch.last_error:
        return f"The API server gives no list: {feed.watch.last_error}"
    return "The dashboard is still reading the cluster."


def _lacks(feeds: Iterable[Feed[Any]]) -> list[str]:
    return list(dict.fromkeys(map(_why_unusable, feeds)))


def _staleness(failing: list[Feed[Any]]) -> list[str]:
    if not failing:
        return []
    now = time.time()
    age = span(now - min(feed.watch.last_contact or now for feed in failing))
    names = ", ".join(feed.kind.plural for feed in failing)
    return [f"Out of date: the last news of {names} is {age} old. {failing[0].watch.last_error}"]
