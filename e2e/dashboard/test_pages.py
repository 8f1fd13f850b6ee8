"""Each page, on a cluster in which the three services work."""

import asyncio

from playwright.async_api import expect

from e2e.dashboard.steps import SECTIONS, follow, names, press, row, shows
from e2e.support import GPU, eventually, job, pod, pod_group, queue, task
from pumice.api import kinds
from pumice_sandbox.health_record import record_health_addresses

RECLAIMING = """
actions: enqueue, allocate, reclaim
tiers:
  - plugins: [{name: priority}, {name: gang, enableReclaimable: false}]
  - plugins: [{name: predicates}, {name: capacity, enableHierarchy: true}, {name: nodeorder}]
"""
LONG = "a-name-that-is-longer-than-a-narrow-screen-is-wide"


async def fill(cluster, tmp_path):
    """`borrower` takes all 8 GPUs and has to give 4 back to `owner`. Then two jobs wait in `owner`'s queue."""
    (tmp_path / "conf.yaml").write_text(RECLAIMING)
    await asyncio.gather(
        cluster.scheduler.start(f"--scheduler-conf={tmp_path / 'conf.yaml'}", "--leader-elect=true"),
        cluster.controllers.start("--leader-elect=true"),
        cluster.admission.start(),
    )
    await eventually(lambda: cluster.get(kinds.QUEUE, "default"))
    await cluster.add_nodes(2, gpu=4)
    await cluster.create(
        queue("lab", deserved={GPU: 8}, guarantee={"resource": {GPU: 2}}),
        queue("low", parent="lab", deserved={GPU: 2}),
        queue("high", parent="lab", deserved={GPU: 4}, capability={GPU: 6}),
    )
    spare = {"volcano.sh/preemptable": "true"}
    await cluster.create(
        job("good", task("w", 1, run_time="0s")),
        job("bad", task("w", 1, run_time="0s", exit_code=3)),
        job("borrower", task("w", 2, {"minAvailable": 1}, gpu=4, annotations=spare), queue="low", minAvailable=1),
        pod_group("spark", 1),
        pod("driver", "spark"),
    )
    await eventually(lambda: running(cluster), equals=2)
    await cluster.create(job("owner", task("w", 1, gpu=4), queue="high"))
    await eventually(lambda: cluster.phase(kinds.JOB, "owner"), equals="Running")
    await cluster.create(*(job(name, task("w", 1, gpu=4), queue="high") for name in ("a-first", LONG)))


async def running(cluster):
    return (await cluster.status(kinds.JOB, "borrower"))["running"]


async def test_every_page_tells_what_goes_on(cluster, visit, tmp_path):
    await fill(cluster, tmp_path)
    page = await visit("/")
    for look in (overview, jobs, waiting_job, other_workload, queues, nodes, evictions, narrow_screen):
        await look(page)

    await page.goto("/system")
    await expect(page.locator("#health .state")).to_have_text(["Healthy"] * 3)
    await shows(page.locator("#configuration"), "enqueue → allocate → reclaim", "enableHierarchy=true")
    await asyncio.gather(cluster.scheduler.stop(), cluster.admission.stop())
    await page.reload()
    await expect(page.locator("#health .state")).to_have_text(["Down", "Healthy", "Down"])

    services = cluster.scheduler, cluster.controllers, cluster.admission
    addresses = {each.name: each.service.health_address for each in services}
    await record_health_addresses(cluster.client, "volcano-system", addresses)
    await page.reload()
    await expect(page.locator("#health .state")).to_have_text(["Down", "Healthy", "Down"])
    await shows(page.locator("#health"), "in the sandbox is ready", "in the sandbox does not answer")


async def overview(page):
    await expect(page.locator("#resources h2")).to_have_text(["GPU", "CPU", "Memory", "Pods"])
    await shows(page.locator("#resources .card").first, "8 of 8", "0 free", "8 wanted")
    await shows(page.locator("#phases"), "Of 2 that ended, 1 completed")
    await expect(page.locator("#waiting tbody th a")).to_have_text(["a-first", LONG])
    await follow(page, "2 waiting")
    await expect(names(page)).to_have_text(["a-first", LONG])


async def jobs(page):
    await page.get_by_role("navigation").get_by_role("link", name="Jobs").click()
    await shows(row(page, "a-first"), "1 of 2 in line", "Queue high is limited by its capability")
    await shows(row(page, LONG), "2 of 2 in line")
    await shows(row(page, "bad"), "Failed", "exit code 3")
    await shows(row(page, "spark"), "PodGroup", "Running")


async def waiting_job(page):
    await follow(page, "a-first")
    await shows(page.locator("#explanation"), "Why it waits", "queue high", "What would help", "engine")
    await shows(page.locator("#events"), "capability")
    await follow(page, "YAML")
    await shows(page.locator("pre"), "name: a-first", "image: busybox")
    await page.goto("/jobs/default/owner")
    await shows(row(page, "owner-w-0"), "Running", "4 GPU")
    await shows(page.locator("#events"), "EvictedOthers")


async def other_workload(page):
    await page.goto("/podgroups")
    await shows(row(page, "spark"), "1 / 1")
    await follow(page, "spark")
    await follow(page, "driver")
    await shows(page.locator("#facts"), "spark", "busybox")
    await page.goto("/pods?phase=Failed")
    await expect(names(page)).to_have_text(["bad-w-0"])


async def queues(page):
    await page.goto("/queues")
    await expect(names(page)).to_have_text(["root", "default", "lab", "high", "low"])
    await shows(row(page, "high"), "4 of 4 deserved", "capability 6", "2 waiting")
    await shows(row(page, "lab"), "8 of 8 deserved", "guarantee 2")
    await expect(row(page, "low").locator(".borrowed").first).to_be_visible()
    await follow(page, "lab")
    await expect(page.locator("#figures tbody tr").first.locator("td")).to_have_text(["8", "8", "2", "none"])
    assert sorted(await page.locator("#jobs tbody th a").all_inner_texts()) == ["a-first", LONG, "borrower", "owner"]


async def nodes(page):
    await page.goto("/nodes")
    await expect(page.locator(".map a")).to_contain_text(["4 of 4 GPU"] * 2)
    await page.get_by_label("Search").fill("n1")
    await page.get_by_label("Resource").select_option("Memory")
    await press(page, "Apply")
    await expect(page.locator(".map a")).to_contain_text(["0 of 32Gi"])
    await page.locator(".map a").click()
    await shows(page.locator("main"), "n1", "4 of 4")
    await shows(page.locator("#pods"), "4 GPU")


async def evictions(page):
    await page.goto("/evictions")
    cells = ["ago", "borrower", "low", "reclaim", "owner", "high", "1 · borrower-w-"]
    await expect(page.locator("tbody td")).to_contain_text(cells)
    await expect(page.locator("tbody tr")).to_have_count(1)


async def narrow_screen(page):
    """Nothing scrolls sideways, not even within a table, and every field has a name."""
    await page.set_viewport_size({"width": 360, "height": 700})
    job_pages = [f"/jobs/default/{LONG}{view}" for view in ("", "/yaml", "/edit", "/delete")]
    others = ("/queues/lab", "/queues/lab/settings", "/nodes/n0", "/pods/default/driver", "/submit")
    for path in (*SECTIONS, *job_pages, *others):
        assert (await page.goto(path)).status == 200
        faults = await page.evaluate("""() => [
            ...[...document.querySelectorAll("html, .scroll")].filter((box) => box.scrollWidth > box.clientWidth),
            ...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
                .filter((field) => !field.labels.length && !field.ariaLabel),
        ].map((element) => element.outerHTML.slice(0, 200))""")
        assert faults == [], path


async def test_a_long_list_is_searched_and_paged_without_javascript(cluster, visit):
    await cluster.create(*(job(f"run-{n:02}", task("w", 1), queue=f"q{n % 2}") for n in range(30)))
    page = await visit("/jobs", java_script_enabled=False)
    await expect(names(page)).to_have_count(25)
    await follow(page, "Next")
    await expect(names(page)).to_have_text([f"run-{n:02}" for n in range(4, -1, -1)])
    await page.get_by_label("Search").fill("RUN-2 default/")
    await page.get_by_label("Queue").select_option("q1")
    await page.get_by_label("Order").select_option("Oldest first")
    await press(page, "Apply")
    await expect(names(page)).to_have_text([f"run-{n}" for n in range(21, 30, 2)])
    await page.goto("/jobs?q=nothing&page=-1")
    await shows(page.locator("main"), "Nothing matches")
    for path in ("/jobs/default/gone", "/no/such/page", "/queues/%2e%2e%2f"):
        assert (await page.goto(path)).status in (404, 422)
        await expect(page.locator("#problem")).to_be_visible()


async def test_many_nodes_are_drawn_small_and_grouped(cluster, visit):
    zone = "topology.kubernetes.io/zone"
    for name in "ab":
        await cluster.add_nodes(65, name, gpu=8, labels={zone: f"zone-{name}"})
    await cluster.create(pod("half", gpu=4, nodeName="a3"))
    page = await visit("/nodes")
    await expect(page.locator("h2")).to_have_text(["zone-a", "zone-b"])
    await shows(page.locator("#gaps"), "8 each on 129 nodes · 4 on 1 node")
    await page.get_by_role("link", name="a3: 4 of 8 GPU").click()
    await expect(names(page)).to_have_text(["half"])
