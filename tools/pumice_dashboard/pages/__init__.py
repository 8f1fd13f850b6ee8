"""The pages and their actions. Each module holds one page or a few of a kind, and their routes."""

import asyncio
from contextlib import suppress
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from pumice.kube.errors import KubeError, Unauthorized
from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.pages import (
    actions,
    evictions,
    explaining,
    lists,
    manifest,
    nodes,
    overview,
    queue_editor,
    queues,
    submit,
    system,
    topology,
    workload,
)
from pumice_dashboard.pages.common import LIVE_SECONDS, as_problem
from pumice_dashboard.rendering import STATIC, render
from pumice_dashboard.sight import CACHE, Problem
from pumice_dashboard.viewer import VIEWER
from pumice_insight.errors import Refused

# The first request may come before the first lists. After this long, the page says what it still lacks.
_FIRST_LIST_SECONDS = 2.0


def add_pages(app: web.Application, cache: ClusterCache) -> None:
    """Call it after adding the middleware that sets the viewer."""
    app[CACHE] = cache
    explaining.install(app)
    topology.install(app)
    app.middlewares.append(_showing_problems)
    for module in (
        overview,
        lists,
        workload,
        queues,
        queue_editor,
        nodes,
        topology,
        evictions,
        system,
        submit,
        manifest,
        actions,
    ):
        app.add_routes(module.routes)
    app.router.add_static("/static", STATIC)


@web.middleware
async def _showing_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    if VIEWER not in request or request.path.startswith("/static/"):
        return await handler(request)
    if not request.app[CACHE].ready:
        with suppress(TimeoutError):
            await asyncio.wait_for(request.app[CACHE].settled.wait(), _FIRST_LIST_SECONDS)
    try:
        return await handler(request)
    except Problem as error:
        problem = error
    except web.HTTPNotFound:
        problem = Problem(HTTPStatus.NOT_FOUND, "Not found", "The dashboard has no such page.")
    except (KubeError, Refused) as error:
        if isinstance(error, Unauthorized) and request[VIEWER].can_sign_out:
            raise  # they have to sign in again
        problem = as_problem(error)
    # What was just created may not have reached the cache, and a fault may pass.
    comes_right = request.method == "GET" and (problem.status >= 500 or "done" in request.query)
    return render(request, "problem.html", problem.status, problem=problem, live=LIVE_SECONDS if comes_right else 0)
