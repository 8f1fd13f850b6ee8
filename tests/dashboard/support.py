"""A cache that is filled by hand, and pages that are rendered from it without a server."""

from itertools import count

from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from pumice.api.kinds import JOB, POD_GROUP
from pumice.api.objects import format_time
from pumice_dashboard.cache import WATCHED, ClusterCache
from pumice_dashboard.pages import add_pages
from pumice_dashboard.viewer import VIEWER, Viewer
from pumice_sandbox.builders import job, pod_group, task

START = 1_700_000_000
_versions = count(1)


def stored(raw, created=0, **status):
    """As the API server would return it."""
    metadata = raw["metadata"]
    uid = f"{raw['kind']}-{metadata.get('namespace', '')}-{metadata['name']}"
    own = {"uid": uid, "resourceVersion": str(next(_versions)), "creationTimestamp": format_time(START + created)}
    return {"status": status} | raw | {"metadata": own | metadata}


def job_and_group(name, namespace="default", queue="default", phase="Pending", created=0):
    made = stored(job(name, task("w", 2), namespace=namespace, queue=queue), created, state={"phase": phase})
    group = stored(pod_group(f"{name}-group", 2, queue, namespace=namespace), created, phase=phase)
    owner = {"apiVersion": JOB.api_version, "kind": JOB.kind, "name": name, "uid": made["metadata"]["uid"]}
    group["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return made, group


async def filled_cache(*objects):
    async def pages(kind):
        yield [raw for raw in objects if raw["kind"] == kind.kind]

    cache = ClusterCache(None, "")
    for kind in sorted(WATCHED, key=lambda kind: kind is POD_GROUP):
        await cache.feeds[kind].replace(pages(kind))
    cache.settled.set()
    return cache


class Reader(Viewer):
    """May list everything, or what is in these namespaces."""

    name, csrf_token, can_sign_out = "reader", "token", False

    def __init__(self, *namespaces):
        self._own = frozenset(namespaces)

    async def may(self, verb, kind, namespace=""):
        return verb == "list" and (not self._own or namespace in self._own)

    async def namespaces(self, kind, among):
        return self._own or None


class Site:
    def __init__(self, cache):
        self._app = web.Application()
        add_pages(self._app, cache)

    async def prepare(self, path, viewer):
        """Returns what renders the page, so that the making of the request is not counted as its work."""
        match = await self._app.router.resolve(make_mocked_request("GET", path))
        request = make_mocked_request("GET", path, match_info=dict(match), app=self._app)
        request[VIEWER] = viewer
        return lambda: match.handler(request)

    async def text(self, path, viewer):
        return (await (await self.prepare(path, viewer))()).text
