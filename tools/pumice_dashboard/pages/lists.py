"""The lists of jobs, PodGroups and pods. None visits a row that it does not show."""

from functools import partial
from typing import Any, TypeVar

from aiohttp import web

from pumice.api.kinds import JOB, POD, POD_GROUP
from pumice_dashboard.cache.listing import Listing
from pumice_dashboard.pages.common import Page, narrowed, search_words, show
from pumice_dashboard.sight import Sight

R = TypeVar("R")

routes = web.RouteTableDef()

_MOST_CHOICES = 100
_PHASES = ("Pending", "Inqueue", "Running", "Restarting", "Aborting", "Aborted", "Completing", "Completed", "Succeeded")


@routes.get("/jobs")
async def jobs(request: web.Request) -> web.Response:
    sight = Sight(request)
    reaches, places = await sight.job_reaches(), await sight.places()
    if not any(reaches.values()):
        raise reaches[JOB.kind].problem()
    may_submit = await sight.may_submit(reaches[JOB.kind])
    listed = _listed(request, sight.cache.jobs.jobs, sight.visible_jobs(reaches), ("namespace", "queue"))
    return show(sight, "jobs.html", reach=reaches[JOB.kind], places=places, may_submit=may_submit, **listed)


@routes.get("/podgroups")
async def groups(request: web.Request) -> web.Response:
    sight = Sight(request)
    reach, places, listing = await sight.require(POD_GROUP), await sight.places(), sight.cache.jobs.groups
    listed = _listed(request, listing, listing.having("namespace", reach.namespaces), ("namespace", "queue"))
    return show(sight, "podgroups.html", reach=reach, places=places, **listed)


@routes.get("/pods")
async def pods(request: web.Request) -> web.Response:
    sight = Sight(request)
    reach, listing = await sight.require(POD), sight.cache.pods.rows
    listed = _listed(request, listing, listing.having("namespace", reach.namespaces), ("namespace",))
    return show(sight, "pods.html", reach=reach, **listed)


def in_phase_order(counts: dict[str, int]) -> dict[str, int]:
    """As a job goes through them, with the bad ends last."""
    return {phase: counts[phase] for phase in (*_PHASES, *counts) if phase in counts}


def _choices(listing: Listing[R], facet: str, visible: int) -> list[str] | None:
    """None if a menu would be too long to use, and its making would grow with the cluster."""
    return list(listing.counts(facet, visible)) if listing.variety(facet) <= _MOST_CHOICES else None


def _listed(request: web.Request, listing: Listing[R], visible: int, facets: tuple[str, ...]) -> dict[str, Any]:
    matching = narrowed(request, listing, visible, facets)
    for word in search_words(request):
        matching = listing.containing(word, matching)
    chosen = narrowed(request, listing, matching, ("phase", "state"))
    take = listing.oldest if request.query.get("order") == "oldest" else listing.newest
    return {
        "choices": {facet: _choices(listing, facet, visible) for facet in facets},
        "matching": matching.bit_count(),
        "phases": in_phase_order(listing.counts("phase", matching)),
        "page": Page.of(request, chosen.bit_count(), partial(take, chosen)),
    }
