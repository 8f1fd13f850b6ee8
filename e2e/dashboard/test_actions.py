"""Each action, without JavaScript: what works so needs none."""

import yaml
from playwright.async_api import expect

from e2e.dashboard.steps import buttons, confirm, follow, press, shows
from e2e.support import GPU, eventually, job, pod, pod_group, queue, task
from pumice.api import kinds


async def send(page, button, text):
    await page.get_by_label("YAML").fill(text)
    await press(page, button)


async def test_the_life_of_a_job(pumice, visit):
    await pumice.add_nodes(1, cpu=4)
    page = await visit("/jobs", java_script_enabled=False)
    await follow(page, "Submit a job")
    example = await page.get_by_label("YAML").input_value()

    await press(page, "Would it start?")
    await shows(page.locator(".verdict"), "It would start now", "hello-worker-0 → n0")
    await send(page, "Would it start?", example.replace('cpu: "1"', 'cpu: "9"'))
    await expect(page.locator(".verdict.wait")).to_be_visible()

    nowhere = yaml.safe_dump(job("second", task("w", 1), queue="nowhere"))
    faults = {
        "\na: [</textarea>": "YAML: line",
        example.replace("minAvailable", "minAvailible"): "minAvailible",
        f"{example}---\n{nowhere}": "Job second: ",
        "{apiVersion: v1, kind: Secret, metadata: {name: s}}": "cannot be submitted here",
        "# nothing": "not 0",
    }
    for text, message in faults.items():
        await send(page, "Submit", text)
        await shows(page.get_by_role("alert"), message)
        await expect(page.get_by_label("YAML")).to_have_value(text)
    assert await pumice.names(kinds.JOB) == []

    await send(page, "Submit", example)
    await expect(page.locator("h1")).to_have_text("hello")
    for action, phase in [(None, "Running"), ("Suspend", "Aborted"), ("Resume", "Running")]:
        if action:
            await confirm(page, action)
        await eventually(lambda: reloaded(page, ".heading .state"), equals=phase)
        await expect(buttons(page)).to_have_text(["YAML", "Resume" if phase == "Aborted" else "Suspend", "Delete"])

    await page.goto("/submit")
    await press(page, "Submit")
    await shows(page.get_by_role("alert"), "already exists")

    await page.goto("/jobs/default/hello/edit")
    await send(page, "Save", (await page.get_by_label("YAML").input_value()).replace("replicas: 2", "replicas: 3"))
    await eventually(lambda: pumice.placements("hello-worker-2"))

    await follow(page, "Delete")
    await follow(page, "Cancel")
    assert await pumice.names(kinds.JOB) == ["hello"]
    await confirm(page, "Delete")
    await shows(page.locator("#notices"), "Deleted")
    assert await pumice.names(kinds.JOB) == []

    await page.goto("/submit")
    await send(page, "Submit", yaml.safe_dump_all([job("later", task("w", 1), queue="new"), queue("new")]))
    await expect(page.locator("h1")).to_have_text("later")


async def reloaded(page, selector):
    await page.reload()
    return await page.locator(selector).first.inner_text()


async def test_the_life_of_a_queue(pumice, visit):
    async def spec():
        return (await pumice.get(kinds.QUEUE, "team"))["spec"]

    page = await visit("/queues", java_script_enabled=False)
    await follow(page, "New queue")
    await page.get_by_label("Name").fill("team")
    await page.get_by_label("Capability of cpu").fill("lots")
    await page.get_by_label("Another resource").fill(GPU)
    await page.get_by_label("Deserved of the other resource").fill("4")
    await press(page, "Create")
    await shows(page.get_by_role("alert"), "capability of cpu must be an amount")
    await page.get_by_label("Capability of cpu").fill("8")
    await press(page, "Create")
    assert {"capability": {"cpu": "8"}, "deserved": {GPU: "4"}}.items() <= (await spec()).items()

    # Somebody else changes another field meanwhile, and both changes stand.
    await follow(page, "Edit")
    await pumice.patch(kinds.QUEUE, "team", {"spec": {"priority": 7}})
    await page.get_by_label("Weight").fill("3")
    await page.get_by_label("Capability of cpu").fill("")
    await press(page, "Save")
    saved = await spec()
    assert (saved["weight"], saved["priority"], saved.get("capability", {})) == (3, 7, {})

    # They change the same field, and theirs stands until it is knowingly overruled.
    await follow(page, "Edit")
    await pumice.patch(kinds.QUEUE, "team", {"spec": {"weight": 9}})
    await page.get_by_label("Weight").fill("4")
    await press(page, "Save")
    await shows(page.get_by_role("alert"), "weight is now 9")
    assert (await spec())["weight"] == 9
    await press(page, "Save")
    assert (await spec())["weight"] == 4

    await follow(page, "YAML")
    await follow(page, "Edit")
    await pumice.patch(kinds.QUEUE, "team", {"spec": {"priority": 8}})
    await send(page, "Save", (await page.get_by_label("YAML").input_value()).replace("weight: 4", "weight: 5"))
    await shows(page.get_by_role("alert"), "changed while you edited it")
    await shows(page.locator("#unsaved"), "weight: 5")
    assert {"weight": 4, "priority": 8}.items() <= (await spec()).items()

    await follow(page, "Cancel")
    for action, state in [("Close", "Closed"), ("Open", "Open")]:
        await confirm(page, action)
        await eventually(lambda: reloaded(page, ".heading .state"), equals=state)
    await confirm(page, "Delete")
    assert await pumice.names(kinds.QUEUE) == ["default", "root"]

    await follow(page, "default")
    await expect(buttons(page)).to_have_text(["Edit", "YAML", "Close"])
    assert (await page.goto("/queues/default/delete")).status == 404


async def test_only_the_object_that_was_confirmed_is_deleted(cluster, visit):
    await cluster.create(pod_group("group", 1), pod("lone"))
    page = await visit("/podgroups/default/group/delete", java_script_enabled=False)
    await cluster.delete(kinds.POD_GROUP, "group")
    await cluster.create(pod_group("group", 2))
    await press(page, "Delete")
    await expect(page.locator("#problem")).to_be_visible()
    assert await cluster.names(kinds.POD_GROUP) == ["group"]

    for kind, name in [(kinds.POD_GROUP, "group"), (kinds.POD, "lone")]:
        await page.goto(f"/{kind.plural}/default/{name}")
        await confirm(page, "Delete")
        assert await cluster.names(kind) == []
