"""What people with few rights, or none, are shown; and that what users wrote stays text."""

from urllib.parse import quote

from playwright.async_api import expect

from e2e.dashboard.steps import SECTIONS, buttons, names, shows
from e2e.support import job, manifest, pod, queue, task
from e2e.support.visitors import account_token, grant
from pumice.api import kinds
from pumice.api.eviction import LAST_EVICTION
from pumice_sandbox.builders import pod_group

WORK = (kinds.JOB, kinds.POD_GROUP, kinds.POD, kinds.EVENT)
MARKUP = '"></pre></textarea><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}'


async def two_teams(cluster):
    await cluster.create(*(manifest(kinds.NAMESPACE, name) for name in ("mine", "secret")), queue("shared"))
    await cluster.add_nodes(1, gpu=8)
    for team, gpus in (("mine", 1), ("secret", 5)):
        await cluster.create(
            job(f"{team}-job", task("w", 1, gpu=gpus), namespace=team, queue="shared"),
            pod_group(f"{team}-group", 1, "shared", namespace=team),
            pod(f"{team}-pod", namespace=team, gpu=gpus, nodeName="n0"),
        )


async def test_a_user_without_rights_is_told_so(cluster, visit):
    await two_teams(cluster)
    page = await visit(token=await account_token(cluster, "nobody"))
    objects = ("/jobs/mine/mine-job", "/jobs/mine/absent", "/queues/shared", "/nodes/n0", "/pods/mine/mine-pod")
    actions = ("/submit", "/new-queue", "/queues/shared/settings", "/queues/shared/close")
    views = (f"/jobs/mine/mine-job/{view}" for view in ("yaml", "edit", "suspend", "delete"))
    for path in (*SECTIONS[:-1], *objects, *actions, *views):
        assert (await page.goto(path)).status == 403, path
        await shows(page.locator("main"), "Not allowed", "system:serviceaccount:default:nobody")
    await page.goto("/system")
    await expect(page.locator("#health .state")).to_have_text(["Unknown"] * 3)
    await expect(page.locator("#caches")).to_have_count(0)


async def test_a_reader_of_one_namespace_sees_that_and_no_buttons(cluster, visit):
    await two_teams(cluster)
    token = await account_token(cluster, "ana")
    await grant(cluster, "ana", "get list", WORK, "mine")
    await grant(cluster, "ana", "list", (kinds.NODE, kinds.QUEUE, kinds.HYPER_NODE))
    page = await visit(token=token)
    await shows(page.locator("#resources .card").first, "1 of 8", "1 wanted")
    await shows(page.locator("main"), "Only the pods in mine are counted")
    for path in (*SECTIONS, "/queues/shared", "/nodes/n0", "/jobs/mine/mine-job", "/jobs?q=sec"):
        assert (await page.goto(path)).status == 200, path
        assert "secret" not in await page.content(), path
        assert await buttons(page).all_inner_texts() == (["YAML"] if "mine-job" in path else []), path
    await shows(page.locator(".tabs"), "All 0")
    await page.goto("/nodes")
    await expect(page.locator(".map a")).to_have_text("n08 GPU")
    assert (await page.goto("/jobs/secret/secret-job")).status == 403

    await page.goto("/jobs")
    await cluster.create(*(job(f"{team}-new", task("w", 1), namespace=team) for team in ("secret", "mine")))
    await expect(names(page).first).to_have_text("mine-new")
    assert "secret" not in await page.content()

    csrf = await page.locator("[name=csrf]").input_value()
    assert (await page.request.post("/jobs/mine/mine-job/delete", form={"csrf": csrf})).status == 403
    assert "mine-job" in await cluster.names(kinds.JOB, "mine")


async def test_a_local_user_who_may_read_only_one_namespace(cluster, visit):
    await two_teams(cluster)
    await grant(cluster, "ana", "get list watch create delete", WORK, "mine")
    kubeconfig = cluster.control_plane.kubeconfig_for("system:serviceaccount:default:ana")
    page = await visit(kubeconfig=kubeconfig, namespace="mine")
    await shows(page.locator("main"), "1 in use", "You may not list nodes", "You may not list queues")
    await expect(page.locator("#notices p")).to_have_count(0)
    await page.goto("/jobs/mine/mine-job")
    await expect(buttons(page)).to_have_text(["YAML", "Delete"])
    await shows(page.locator("#explanation"), "Basis: status")
    await page.goto("/submit")
    await expect(page.get_by_label("Namespace")).to_have_value("mine")


async def test_markup_stays_text(cluster, visit):
    notes = {"volcano.sh/note": MARKUP, "example.com/note": MARKUP, LAST_EVICTION: f"2026-01-01T00:00:00Z {MARKUP}"}
    made = await cluster.create(pod_group("group", 1, annotations=notes), job("odd", task("w", 1), annotations=notes))
    state = {"phase": "Pending", "reason": MARKUP, "message": MARKUP}
    await cluster.patch(kinds.JOB, "odd", {"status": {"state": state}}, subresource="status")
    subject = {"kind": "Job", "namespace": "default", "name": "odd", "uid": made["metadata"]["uid"]}
    await cluster.create(manifest(kinds.EVENT, "odd", involvedObject=subject, reason="Odd", message=MARKUP))

    page = await visit()
    job_pages = [f"/jobs/default/odd{view}" for view in ("", "/yaml", "/edit")]
    for path in ("/", "/jobs", "/evictions", *job_pages, f"/jobs?queue={quote(MARKUP)}&q={quote(MARKUP)}"):
        await page.goto(path)
        await shows(page.locator("main"), "<img", "<script>alert(2)</script>{{7*7}}")
        await expect(page.locator("main img, main script")).to_have_count(0)

    await page.goto("/jobs/default/odd")
    await cluster.patch(kinds.JOB, "odd", {"metadata": {"annotations": {"volcano.sh/note": f"later {MARKUP}"}}})
    await shows(page.locator("#annotations"), f"later {MARKUP}")
    await expect(page.locator("main img, main script")).to_have_count(0)
