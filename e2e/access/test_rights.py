"""Every route, as users with few rights. Whatever they may not read has a telltale word in its name."""

import html
import re
from dataclasses import replace
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from e2e.support import eventually, job, manifest, pod, queue, task
from e2e.support.faults import FaultProxy, drop
from e2e.support.visitors import Visitor, account_token, grant
from pumice.api import kinds
from pumice.api.eviction import LAST_EVICTION
from pumice.api.kinds import COMMAND, EVENT, JOB, POD, POD_GROUP, QUEUE
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice_dashboard.access.reviews import TRUSTED_SECONDS
from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.pages import add_pages
from pumice_dashboard.server import Settings, serving
from pumice_sandbox.builders import pod_group

OTHERS = {"hushspace", "hushjob", "hushqueue", "hushnode", "hushclass", "hushlabel", "hushgroup", "hushdevice"}
NOT_JOBS = {"ownpod", "ownevent", "owngroup"}
EVERYTHING = OTHERS | NOT_JOBS | {"ownjob"}
EVERY_VERB = "get list watch create update patch delete"


async def set_the_scene(cluster):
    """Another team's job fills the only node, so that it is the reason why ours waits."""
    await cluster.add_nodes(1, "hushnode", cpu=2, labels={"pool": "hushlabel"}, devices={"example.com/hushdevice": "1"})
    await cluster.create(
        manifest(kinds.NAMESPACE, "hushspace"),
        manifest(kinds.PRIORITY_CLASS, "hushclass", value=5),
        queue("hushqueue"),
    )
    theirs = {"namespace": "hushspace", "queue": "hushqueue", "priorityClassName": "hushclass"}
    await cluster.create(job("hushjob", task("main", 1, cpu=2), **theirs))
    await eventually(lambda: cluster.phase(JOB, "hushjob", "hushspace"), equals="Running")
    lost = {LAST_EVICTION: "2026-01-01T00:00:00Z reclaim for PodGroup default/owngroup"}
    await cluster.create(pod_group("hushgroup", 1, "hushqueue", namespace="hushspace", annotations=lost))
    await cluster.create(pod_group("owngroup", 1), pod("ownpod", "owngroup"))
    ours = await cluster.create(job("ownjob", task("main", 1)))
    subject = {"kind": "Job", "namespace": "default", "name": "ownjob", "uid": ours["metadata"]["uid"]}
    await cluster.create(manifest(EVENT, "note", involvedObject=subject, message="ownevent"))


async def signed_in(cluster, url, name, verbs="", some_kinds=(), namespace="default"):
    visitor, token = Visitor(url), await account_token(cluster, name)
    if some_kinds:
        await grant(cluster, name, verbs, some_kinds, namespace)
    await visitor.sign_in(token)
    return visitor


async def crawl(visitor, paths):
    """By path, these pages and all that they link to."""
    pages, left = {}, list(paths)
    while left:
        if (path := left.pop()) not in pages:
            pages[path] = await visitor.get(path)
            links = map(html.unescape, re.findall(r'href="(/(?!static/)[^"#]*)', pages[path].text))
            left += [link for link in links if link.count("=") <= 1]
    return pages


def telltales(pages, words):
    """The paths that show each word. A page may repeat what its address holds."""
    found = {word: [path for path, page in pages.items() if word in page.text and word not in path] for word in words}
    return {word: paths for word, paths in found.items() if paths}


async def routes_of(client, method, paths):
    """All routes with this method, and for each one the paths that lead to it."""
    app = web.Application()
    add_pages(app, ClusterCache(client, ""))
    routes = {route: [] for route in app.router.routes() if route.method == method}
    for path in paths:
        routes.get((await app.router.resolve(make_mocked_request(method, path))).route, []).append(path)
    return {route.resource.canonical: found for route, found in routes.items() if route.resource.canonical != "/static"}


async def test_no_route_shows_or_changes_more_than_a_user_may(pumice, serve):
    await set_the_scene(pumice)
    url = await serve(sign_in=True)
    admin = await signed_in(pumice, url, "operator", "*", [kinds.Kind("*/v1", "", "*")], "")
    member = await signed_in(pumice, url, "member", EVERY_VERB, [JOB, POD_GROUP, POD, EVENT, COMMAND])
    submitter = await signed_in(pumice, url, "submitter", "list create", [JOB])
    stranger = await signed_in(pumice, url, "stranger")

    async def is_explained(visitor):
        return "Worked out" in (await visitor.get("/jobs/default/ownjob")).text

    for visitor in (admin, member, submitter):
        await eventually(lambda visitor=visitor: is_explained(visitor))
    searches = ["/jobs?q=hush", "/pods?q=hush", "/nodes?group=pool", "/jobs?namespace=hushspace"]
    everything = await crawl(admin, ["/", "/evictions?queue=hushqueue", *searches])
    assert telltales(everything, EVERYTHING).keys() == EVERYTHING
    assert [route for route, paths in (await routes_of(pumice.client, "GET", everything)).items() if not paths] == []

    for visitor, hidden in ((member, OTHERS), (submitter, OTHERS | NOT_JOBS), (stranger, EVERYTHING)):
        pages = await crawl(visitor, everything)
        assert telltales(pages, EVERYTHING).keys() == EVERYTHING - hidden, telltales(pages, hidden)
        assert [path for path, page in pages.items() if page.status >= 500] == []
        # Not even whether it exists.
        for path in (path for path in pages if "hush" in urlsplit(path).path):
            assert pages[path].status == await visitor.status(path.replace("hush", "none")) == 403, path

    text = (await member.get("/submit")).text.partition("<textarea")[2].partition(">")[2].partition("</textarea")[0]
    form = {"text": html.unescape(text), "namespace": "default"}
    tried = await member.post("/submit", form | {"try": ""})
    assert (tried.status, telltales({"": tried}, OTHERS)) == (200, {})

    changes = await routes_of(pumice.client, "POST", everything)
    assert all(changes.values())
    for path in (path for paths in changes.values() for path in paths):
        assert (await stranger.post(path, form)).status == 403, path
        assert "out of date" in (await admin.post(path, form | {"csrf": tried.csrf})).text, path
        assert "another site" in (await admin.post(path, form, Origin="http://elsewhere.example")).text, path
    assert await pumice.names(JOB, "") == ["hushjob", "ownjob"]


async def test_a_change_is_made_with_the_users_token_alone(cluster, serve, clock):
    await cluster.create(job("first", task("main", 1)), job("second", task("main", 1)))
    ada = await signed_in(cluster, await serve(sign_in=True), "ada", "get list delete", [JOB])
    await eventually(lambda: ada.status("/jobs/default/second/delete"), equals=200)
    assert (await ada.post("/jobs/default/first/delete")).status == 303
    assert await ada.status("/jobs") == 200

    # The clock stands still, so the dashboard still believes in her right. Only the API server can refuse.
    await cluster.delete(kinds.ROLE_BINDING, "ada")
    await eventually(lambda: ada.status("/jobs/default/second/yaml"), equals=403)
    refused = await ada.post("/jobs/default/second/delete")
    assert (refused.status, "system:serviceaccount:default:ada&#34; cannot" in refused.text) == (403, True)
    assert await cluster.names(JOB) == ["second"]

    assert "second" in (await ada.get("/jobs")).text
    clock.now += TRUSTED_SECONDS
    assert await ada.status("/jobs") == 403


async def test_a_read_only_dashboard_offers_and_makes_no_change(cluster, serve):
    await cluster.create(queue("research"))
    local = Visitor(await serve(read_only=True))
    ada = await signed_in(cluster, await serve(sign_in=True, read_only=True), "ada", EVERY_VERB, [QUEUE], "")
    for visitor in (local, ada):
        await eventually(lambda visitor=visitor: visitor.status("/queues/research"), equals=200)
        assert "/delete" not in (await visitor.get("/queues/research")).text
        refused = await visitor.post("/queues/research/delete", {"csrf": ""})
        assert (refused.status, "read-only" in refused.text) == (403, True)
    assert await cluster.names(QUEUE) == ["research"]
    assert (await ada.post("/sign-out")).status == 303


async def test_without_sign_in_it_has_the_owners_rights_and_outlasts_an_outage(cluster, clock):
    await cluster.create(manifest(kinds.NAMESPACE, "team-a"), job("hushjob", task("main", 1)))
    await cluster.create(job("ownjob", task("main", 1), namespace="team-a"))
    await grant(cluster, "ada", "list watch", [JOB], "team-a")
    adas = cluster.control_plane.kubeconfig_for("system:serviceaccount:default:ada")
    async with FaultProxy(cluster.control_plane, adas) as proxy:
        own = replace(load_cluster(proxy.kubeconfig), namespace="team-a")
        async with Client(own) as client, serving(own, client, Settings(clock=lambda: clock.now)) as url:
            ada = Visitor(url)

            async def jobs_shown():
                return telltales({"": await ada.get("/jobs")}, EVERYTHING).keys()

            await eventually(jobs_shown, equals={"ownjob"})
            assert [await ada.status(path) for path in ("/nodes", "/jobs/team-a/ownjob/delete")] == [403, 403]
            proxy.inject(drop)
            clock.now += TRUSTED_SECONDS
            assert await jobs_shown() == {"ownjob"}
