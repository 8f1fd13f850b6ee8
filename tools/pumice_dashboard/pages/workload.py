"""The page of a job, a PodGroup or a pod: why it waits, its pods and its events."""

from aiohttp import web

from pumice.api.kinds import JOB, POD, POD_GROUP, VOLCANO_JOB, Kind
from pumice.api.objects import JsonObject, Key
from pumice_dashboard.cache.pods import PodRow
from pumice_dashboard.pages.actions import offered
from pumice_dashboard.pages.common import WORKLOAD_PATH, Page, events_of, named, show
from pumice_dashboard.pages.explaining import explanation_of
from pumice_dashboard.sight import Sight
from pumice_insight.jobs import JobRow, job_row, owning_job
from pumice_insight.units import natural_order

routes = web.RouteTableDef()


@routes.get(WORKLOAD_PATH)
async def workload(request: web.Request) -> web.Response:
    sight, (kind, key) = Sight(request), named(request)
    raw = await sight.find(kind, key)
    return await (_pod(sight, raw) if kind is POD else _job(sight, kind, raw))


async def _job(sight: Sight, kind: Kind, raw: JsonObject) -> web.Response:
    cache, key = sight.cache, Key.of(raw)
    row = _row(sight, kind, raw)
    pods, groups = await sight.reach(POD, key.namespace), await sight.reach(POD_GROUP, key.namespace)
    group = cache.stores[POD_GROUP].get(row.group) if row.group and groups else None
    members = cache.pods.related["group" if kind is POD_GROUP else "job", key] if pods else []
    page = Page.of_all(sight.request, sorted(members, key=_trouble_first))
    uids = {each["metadata"]["uid"] for each in (raw, group) if each} | {pod.uid for pod in page.rows}
    made = kind is VOLCANO_JOB and key in cache.stores[JOB] and await sight.reach(JOB, key.namespace)
    return show(
        sight,
        "job.html",
        kind=kind,
        raw=raw,
        row=row,
        group=group and job_row(None, group),
        job=key if made else owning_job(raw) if kind is POD_GROUP else None,
        place=(await sight.places()).get(row.group) if row.group and row.waiting else None,
        answer=await explanation_of(sight, kind, key, (raw["metadata"]["uid"], row.phase, row.reason)),
        pods=pods,
        page=page,
        events=await events_of(sight, key.namespace, uids),
        actions=await offered(sight.viewer, kind, key, row.phase),
    )


async def _pod(sight: Sight, raw: JsonObject) -> web.Response:
    row = PodRow.of(raw)
    return show(
        sight,
        "pod.html",
        kind=POD,
        raw=raw,
        row=row,
        answer=await explanation_of(sight, POD, row.key, (row.uid, row.phase, row.node)),
        events=await events_of(sight, row.key.namespace, [row.uid]),
        actions=await offered(sight.viewer, POD, row.key, row.phase),
    )


def _row(sight: Sight, kind: Kind, raw: JsonObject) -> JobRow:
    if kind is POD_GROUP:
        return job_row(None, raw)
    return sight.cache.jobs.jobs.get((kind.kind, Key.of(raw))) or job_row(raw, None)


def _trouble_first(pod: PodRow) -> tuple[bool, list[str]]:
    return pod.phase in ("Running", "Succeeded"), natural_order(pod.key.name)
