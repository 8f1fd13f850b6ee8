"""The first page: how full the cluster is, who holds it, and who waits."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aiohttp import web

from pumice.api.job import JobPhase
from pumice.api.kinds import JOB, NODE, POD, QUEUE
from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.cache.jobs import WAITING
from pumice_dashboard.pages.common import show
from pumice_dashboard.pages.lists import in_phase_order
from pumice_dashboard.pages.queues import resources_of
from pumice_dashboard.sight import Problem, Reach, Sight
from pumice_insight.units import devices_first
from pumice_scheduler.engine.resources import Resources, Tally, add, excess

routes = web.RouteTableDef()

_LONGEST_WAITING = 5
_ENDS = (JobPhase.COMPLETED, JobPhase.FAILED, JobPhase.TERMINATED)


class Gauge(NamedTuple):
    """None stands for a figure that the viewer cannot know."""

    resource: str
    used: int | None
    total: int | None
    free: int | None
    """On nodes that take pods."""
    wanted: int | None


@routes.get("/")
async def overview(request: web.Request) -> web.Response:
    sight = Sight(request)
    reaches, places = await sight.job_reaches(), await sight.places()
    nodes, pods, queues = [await sight.reach(kind) for kind in (NODE, POD, QUEUE)]
    if all(reach.denied for reach in (*reaches.values(), nodes, pods, queues)):
        raise Problem(403, "Not allowed", "You may not list jobs, PodGroups, pods, queues or nodes.")
    may_submit = await sight.may_submit(reaches[JOB.kind])
    jobs, visible = sight.cache.jobs.jobs, sight.visible_jobs(reaches)
    phases, waiting = in_phase_order(jobs.counts("phase", visible)), visible & jobs.having("state", [WAITING])
    tree = sight.cache.queues() if queues else []
    return show(
        sight,
        "overview.html",
        gauges=_gauges(sight.cache, nodes, pods, reaches),
        nodes=nodes,
        node_states=+sight.cache.nodes.states,
        pods=pods,
        jobs_lack="" if any(reaches.values()) else reaches[JOB.kind].lack,
        reach=reaches[JOB.kind],
        phases=phases,
        ended=sum(phases.get(phase, 0) for phase in _ENDS),
        waiting=waiting.bit_count(),
        longest=jobs.oldest(waiting, _LONGEST_WAITING),
        places=places,
        queues=queues,
        tree=tree,
        resources=resources_of(tree),
        may_submit=may_submit,
    )


def _gauges(cache: ClusterCache, nodes: Reach, pods: Reach, jobs: Mapping[str, Reach]) -> list[Gauge]:
    used = _sum(held for namespace, held in cache.pods.held_in_namespace.items() if namespace in pods)
    wanted = _sum(asked for (kind, namespace), asked in cache.jobs.wanted.items() if namespace in jobs[kind])
    total = cache.nodes.allocatable if nodes else {}
    unusable = _sum(
        excess(cache.nodes.rows[name].allocatable, cache.pods.held_on_node.get(name, {}))
        for name in cache.nodes.out_of_service
    )
    free = excess(total, _sum([used, unusable]))
    return [
        Gauge(
            name,
            used.get(name, 0) if pods else None,
            total.get(name, 0) if nodes else None,
            free.get(name, 0) if nodes and pods.everywhere else None,
            wanted.get(name, 0) if any(jobs.values()) else None,
        )
        for name in devices_first({*total, *used, *wanted})
    ]


def _sum(parts: Iterable[Resources]) -> Tally:
    total: Tally = {}
    for part in parts:
        add(total, part)
    return total
