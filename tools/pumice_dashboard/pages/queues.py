"""The tree of queues, and the page of one."""

from collections.abc import Iterable
from functools import partial
from itertools import takewhile

from aiohttp import web

from pumice.api.kinds import JOB, QUEUE
from pumice.api.objects import Key
from pumice_dashboard.pages.actions import offered
from pumice_dashboard.pages.common import Page, events_of, named, show
from pumice_dashboard.sight import Sight
from pumice_insight.queues import QueueRow
from pumice_insight.units import devices_first

routes = web.RouteTableDef()

_QUEUES_PER_PAGE = 200
# The Events of objects without a namespace are kept in this one.
_EVENT_NAMESPACE = "default"


@routes.get("/queues")
async def queues(request: web.Request) -> web.Response:
    sight = Sight(request)
    await sight.require(QUEUE)
    may_create = await sight.viewer.may("create", QUEUE)
    page = Page.of_all(request, sight.cache.queues(), _QUEUES_PER_PAGE)
    return show(sight, "queues.html", page=page, resources=resources_of(page.rows), may_create=may_create)


@routes.get("/{section:queues}/{name}")
async def queue(request: web.Request) -> web.Response:
    sight, (_, key) = Sight(request), named(request)
    raw = await sight.find(QUEUE, key)
    branch = _branch(sight.cache.queues(), key)
    reaches, places = await sight.job_reaches(), await sight.places()
    jobs = sight.cache.jobs.jobs
    own = sight.visible_jobs(reaches) & jobs.having("queue", [row.name for row in branch])
    return show(
        sight,
        "queue.html",
        kind=QUEUE,
        raw=raw,
        row=branch[0],
        branch=branch[:_QUEUES_PER_PAGE],
        resources=resources_of(branch),
        jobs_lack="" if any(reaches.values()) else reaches[JOB.kind].lack,
        page=Page.of(request, own.bit_count(), partial(jobs.newest, own)),
        places=places,
        events=await events_of(sight, _EVENT_NAMESPACE, [raw["metadata"]["uid"]]),
        actions=await offered(sight.viewer, QUEUE, key, branch[0].state),
    )


def resources_of(rows: Iterable[QueueRow]) -> list[str]:
    return devices_first({name for row in rows for name in row.resources})


def _branch(tree: list[QueueRow], key: Key) -> list[QueueRow]:
    start = next(index for index, row in enumerate(tree) if row.name == key.name)
    return [tree[start], *takewhile(lambda row: row.depth > tree[start].depth, tree[start + 1 :])]
