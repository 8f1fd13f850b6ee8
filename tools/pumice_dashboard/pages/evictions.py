"""Who evicted whom. A row is shown to those who may see either side, and only that side of it."""

from dataclasses import replace
from functools import partial

from aiohttp import web

from pumice.api.kinds import EVENT, POD_GROUP
from pumice_dashboard.cache.evictions import Eviction
from pumice_dashboard.pages.common import Page, show
from pumice_dashboard.sight import Reach, Sight

routes = web.RouteTableDef()

_SIDES = ("victim", "beneficiary")


@routes.get("/evictions")
async def evictions(request: web.Request) -> web.Response:
    sight = Sight(request)
    groups, events = await sight.require(POD_GROUP), await sight.reach(EVENT)
    log, queue = sight.cache.evictions.rows, request.query.get("queue")
    chosen, queues = 0, set[str]()
    for side in _SIDES:
        visible = log.having(f"{side} namespace", groups.namespaces)
        queues |= log.counts(f"{side} queue", visible).keys()
        chosen |= visible & log.having(f"{side} queue", [queue] if queue else None)
    page = Page.of(request, chosen.bit_count(), partial(log.newest, chosen))
    page = replace(page, rows=[_cut(row, events) for row in page.rows])
    return show(sight, "evictions.html", page=page, reach=groups, choices={"queue": sorted(queues - {""})})


def _cut(eviction: Eviction, events: Reach) -> Eviction:
    """Which pods went is known from an Event."""
    return eviction if eviction.victim.group.namespace in events else replace(eviction, pods=0, pod_names="")
