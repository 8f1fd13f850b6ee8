"""`pumice jobs`, `queues` and `snapshot`, and the profile that the scheduler shows for them."""

import asyncio
import json
import subprocess

import yaml

from e2e.support import GPU, eventually, job, pod, pod_group, queue, stays, task
from e2e.support.commands import PUMICE
from pumice.api import keys, kinds
from pumice_sandbox.builders import manifest
from pumice_scheduler.shell.profile import shown_profile

PROFILE = f"{keys.SCHEDULER_PROFILE_PREFIX}volcano"
SHARE = {"capability": {GPU: 4}, "deserved": {GPU: 2}, "guarantee": {"resource": {GPU: 1}}}
SECRET = "hunter2"


async def run(kubeconfig, *arguments):
    command = [PUMICE, *arguments, f"--kubeconfig={kubeconfig}", "--request-timeout=60s"]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)


def columns(text):
    return [line.split(maxsplit=7) for line in text.splitlines()]


async def fill(pumice):
    """One job runs, and three wait: `urgent`, then `early`, then the group `spark`."""
    await pumice.add_nodes(1, gpu=4)
    await pumice.create(
        manifest(kinds.PRIORITY_CLASS, "high", value=100),
        queue("lab", **SHARE),
        queue("vision", parent="lab", **SHARE),
        job("holder", task("w", 2, gpu=2), queue="vision"),
    )
    await eventually(lambda: pumice.phase(kinds.JOB, "holder"), equals="Running")
    await pumice.create(
        job("early", task("w", 2, gpu=2), queue="vision"),
        job("urgent", task("w", 1, gpu=4), queue="vision", priorityClassName="high"),
    )
    await eventually(lambda: waiting_groups(pumice), equals=2)
    await pumice.create(pod_group("spark", 1, "vision", minResources={GPU: 4}))
    await eventually(lambda: waiting_groups(pumice), equals=3)


async def waiting_groups(pumice):
    conditions = (each.get("status", {}).get("conditions", ()) for each in await pumice.list(kinds.POD_GROUP))
    return sum(any(condition["type"] == "Unschedulable" for condition in each) for each in conditions)


async def test_jobs_and_queues_say_who_waits_behind_whom(pumice):
    await fill(pumice)

    async def listed():
        return columns((await run(pumice.kubeconfig, "jobs")).stdout)

    async def all_give_a_reason():
        return all("The job needs 4" in line[7] for line in (await listed())[2:])

    await eventually(all_give_a_reason)
    header, *lines = await listed()
    assert header == ["NAME", "QUEUE", "PHASE", "RUNNING", "ASKS", "AGE", "PLACE", "REASON"]
    assert [(*line[:6], line[7].split()[0]) for line in lines] == [
        ("holder", "vision", "Running", "2/2", "4", "gpu", "-"),
        ("urgent", "vision", "Pending", "0/1", "4", "gpu", "1/3"),
        ("early", "vision", "Pending", "0/2", "4", "gpu", "2/3"),
        ("podgroup/spark", "vision", "Pending", "0/1", "4", "gpu", "3/3"),
    ]
    named = await run(pumice.kubeconfig, "jobs", "-A", "job/early", "nobody", "-o", "yaml")
    (early,) = yaml.safe_load(named.stdout)["jobs"]
    assert (early["place"], early["lineLength"], early["requests"]) == (2, 3, {"cpu": "2", GPU: "4"})
    assert (named.returncode, named.stderr) == (1, "Error: there is no job named nobody in any namespace\n")
    none = await run(pumice.kubeconfig, "jobs", "--waiting", "--queue=default")
    assert (none.returncode, none.stdout, none.stderr) == (0, "", "No jobs found in namespace default.\n")

    tree = json.loads((await run(pumice.kubeconfig, "queues", "lab", "-o", "json")).stdout)["queues"]
    lab, vision = (each["resources"][GPU] for each in tree)
    assert (lab["used"], lab["capability"], vision["used"], vision["guarantee"]) == ("4", "4", "4", "1")
    assert "   └─ vision " in (await run(pumice.kubeconfig, "queues")).stdout


async def test_someone_who_may_read_only_their_own_jobs_gets_them_without_places(pumice):
    await pumice.create(job("mine", task("w", 1)))
    ada = pumice.control_plane.kubeconfig_for("ada")
    refused = await run(ada, "jobs")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr.startswith("Error: jobs.batch.volcano.sh is forbidden")

    rules = [{"apiGroups": ["*"], "resources": ["jobs", "podgroups"], "verbs": ["list"]}]
    role = {"apiGroup": kinds.ROLE.group, "kind": "Role", "name": "lister"}
    await pumice.create(
        manifest(kinds.ROLE, "lister", rules=rules),
        manifest(kinds.ROLE_BINDING, "ada", roleRef=role, subjects=[{"kind": "User", "name": "ada"}]),
    )
    listed, snapshot = await asyncio.gather(run(ada, "jobs", "-o", "json"), run(ada, "snapshot"))
    assert [(each["name"], each["place"]) for each in json.loads(listed.stdout)["jobs"]] == [("mine", None)]
    assert "Places in line are not shown: you may not list podgroups" in listed.stderr
    assert (snapshot.returncode, snapshot.stdout) == (1, "")
    assert "you may not list nodes" in snapshot.stderr


async def test_a_snapshot_holds_no_secret(pumice):
    await pumice.add_nodes(1)
    leaky = job("leaky", task("w", 1), annotations={"example.com/note": SECRET}, plugins={"env": []})
    bare = pod("bare", annotations={"example.com/note": SECRET})
    for spec in (leaky["spec"]["tasks"][0]["template"]["spec"], bare["spec"]):
        probe = {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": SECRET}]}}
        spec["containers"][0] |= {"command": [SECRET], "env": [{"name": "A", "value": SECRET}], "livenessProbe": probe}
    await pumice.create(manifest(kinds.CONFIG_MAP, "settings", data={"password": SECRET}), bare)
    assert (await pumice.kubectl("apply", "-f", "-", input=json.dumps(leaky))).returncode == 0
    await eventually(lambda: pumice.phase(kinds.JOB, "leaky"), equals="Running")

    result = await run(pumice.kubeconfig, "snapshot")

    assert (result.returncode, result.stderr) == (0, "")
    assert SECRET not in result.stdout
    items = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load(result.stdout)["items"]}
    assert items["Pod", "leaky-w-0"]["spec"]["nodeName"] == "n0"
    assert {("Node", "n0"), ("Job", "leaky"), ("Pod", "bare")} <= items.keys()
    assert items["Queue", "root"]["metadata"]["annotations"].keys() >= {PROFILE, keys.SNAPSHOT_TIME}


async def test_the_scheduler_shows_the_configuration_in_force(cluster, tmp_path):
    file = tmp_path / "scheduler.conf"
    file.write_text("actions: allocate")
    await cluster.scheduler.start(f"--scheduler-conf={file}", "--default-queue=lab", "--node-selector=pool:gpu")

    async def profile():
        return shown_profile(await cluster.get(kinds.QUEUE, "root"))

    async def actions():
        shown = "root" in await cluster.names(kinds.QUEUE) and await profile()
        return shown and yaml.safe_load(shown.configuration)["actions"]

    await eventually(actions, equals="allocate")
    scope = (await profile()).scope
    assert (scope.default_queue, scope.node_labels) == ("lab", (("pool", "gpu"),))
    file.write_text("actions: enqueue, allocate")
    await eventually(actions, equals="enqueue, allocate")
    file.write_text("actions: enqueue, misspelt")
    await cluster.patch(kinds.QUEUE, "root", {"metadata": {"annotations": {PROFILE: None}}})
    await eventually(actions, equals="enqueue, allocate")

    # What a second scheduler of that name wrote is not fought over.
    await cluster.patch(kinds.QUEUE, "root", {"metadata": {"annotations": {PROFILE: "{}"}}})
    await stays(profile, equals=None)
