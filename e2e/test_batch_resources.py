"""The annotation BE alone puts work on oversold room: the webhook, the controllers and the scheduler together."""

import asyncio
from functools import partial
from pathlib import Path

import pytest

from e2e.support import eventually, job, node, pod, queue, task
from pumice.api import keys, kinds
from pumice.api.quantity import value
from pumice.api.resources import pod_requests
from pumice_sandbox.builders import manifest, pod_template
from pumice_sandbox.sandbox import wait_for_default_queue

EXAMPLES = Path(__file__).parents[1] / "examples" / "colocation"
RESOURCE_QUOTA = kinds.Kind("v1", "ResourceQuota", "resourcequotas")
LIMIT_RANGE = kinds.Kind("v1", "LimitRange", "limitranges")
BE = {keys.QOS_LEVEL: "BE"}
CAPACITY = """
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: priority}, {name: gang}]
- plugins: [{name: predicates}, {name: capacity}, {name: nodeorder}]
"""


async def start(cluster, *scheduler_flags):
    cluster.admission.launch("--batch-resources=true")
    await asyncio.gather(cluster.scheduler.start(*scheduler_flags), cluster.controllers.start())
    await cluster.admission.service.wait_ready()
    await cluster.admission.service.register(cluster.client, offline_pods=True)
    await wait_for_default_queue(cluster.scheduler.service, cluster.client)


async def advertise(cluster, cpu):
    offer = {keys.BATCH_CPU: str(cpu), keys.BATCH_MEMORY: str(16 * 2**30)}
    await cluster.patch(kinds.NODE, "n0", {"status": {"capacity": offer, "allocatable": offer}}, subresource="status")


async def says(cluster, name, *words):
    message = (await cluster.status(kinds.JOB, name)).get("state", {}).get("message", "")
    assert all(word in message for word in words), message
    return message


async def bound(cluster, prefix):
    return len(await cluster.placements(prefix))


@pytest.mark.parametrize("configuration", ["", CAPACITY], ids=["default", "capacity"])
async def test_an_offline_job_runs_on_a_full_node_that_advertises_batch_resources(cluster, tmp_path, configuration):
    (tmp_path / "scheduler.conf").write_text(configuration)
    await start(cluster, *([f"--scheduler-conf={tmp_path / 'scheduler.conf'}"] if configuration else []))
    await cluster.create(node("n0", cpu=7, memory="16Gi"))
    assert (await cluster.kubectl("apply", "-f", EXAMPLES / "online.yaml")).returncode == 0
    await eventually(partial(bound, cluster, "web-"), equals=1)
    assert (await cluster.kubectl("apply", "-f", EXAMPLES / "offline.yaml")).returncode == 0
    await eventually(partial(says, cluster, "crunch", f"Insufficient {keys.BATCH_CPU}", "at most 0 free"))

    await advertise(cluster, 5000)
    await eventually(partial(cluster.phase, kinds.JOB, "crunch"), equals="Running")
    asked = {keys.BATCH_CPU: 3000, keys.BATCH_MEMORY: 4 * 2**30}
    (worker,) = (await cluster.pods("crunch-")).values()
    assert worker["metadata"]["annotations"][keys.QOS_LEVEL] == "BE"
    assert pod_requests(worker["spec"]) == {name: amount * 10**9 for name, amount in asked.items()}
    (group,) = (each for each in await cluster.list(kinds.POD_GROUP) if each["metadata"]["name"].startswith("crunch"))
    assert {name: value(each) for name, each in group["spec"]["minResources"].items() if "pods" not in name} == asked

    async def allocated():
        return value((await cluster.status(kinds.QUEUE, "default")).get("allocated", {}).get(keys.BATCH_CPU, 0))

    await eventually(allocated, equals=3000)
    again = await cluster.kubectl("apply", "-f", EXAMPLES / "offline.yaml")
    assert again.returncode == 0, again.stderr

    await cluster.create(queue("small", capability={keys.BATCH_CPU: "1000"}))
    await cluster.create(job("capped", task("w", 2, annotations=BE), queue="small"))
    await eventually(partial(says, cluster, "capped", "Queue small is limited by its capability", keys.BATCH_CPU))
    assert await cluster.pods("capped-") == {}
    await cluster.create(job("fits", task("w", 2, annotations=BE)))
    await eventually(partial(bound, cluster, "fits-"), equals=2)

    # The offer falls below what is taken already, which must not keep online work off the node.
    await advertise(cluster, 1000)
    await cluster.create(job("late", task("w", 1, annotations=BE)))
    await eventually(partial(says, cluster, "late", keys.BATCH_CPU))
    assert (await cluster.kubectl("delete", "-f", EXAMPLES / "online.yaml")).returncode == 0
    await cluster.create(job("online", task("w", 7)))
    await eventually(partial(bound, cluster, "online-"), equals=7)
    assert await bound(cluster, "late-") == 0


async def test_every_kind_of_workload_is_converted(cluster):
    await start(cluster)
    await cluster.create(node("n0", cpu=1), pod("online", cpu=1))
    await eventually(partial(bound, cluster, "online"), equals=1)
    await advertise(cluster, 16_000)
    spec = {"tasks": [task("w", 1)]}
    template = pod_template(labels={"app": "d"}, annotations=BE, schedulerName="volcano", restartPolicy="Always")
    whole = pod("whole", cpu=None, annotations=BE, resources={"requests": {"cpu": "1"}, "limits": {"cpu": "2"}})
    await cluster.create(
        manifest(kinds.VOLCANO_JOB, "alias", annotations=BE, spec=spec),
        manifest(
            kinds.CRON_JOB,
            "cron",
            spec={
                "schedule": "@every 1s",
                "concurrencyPolicy": "Forbid",
                "jobTemplate": {"metadata": {"annotations": BE}, "spec": spec},
            },
        ),
        manifest(kinds.JOB_TEMPLATE, "step", spec={"tasks": [task("w", 1, annotations=BE)]}),
        manifest(kinds.JOB_FLOW, "flow", spec={"flows": [{"name": "step"}]}),
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "deployed", "namespace": "default", "annotations": {keys.GROUP_MIN_MEMBER: "2"}},
            "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "d"}}, "template": template},
        },
        whole,
    )
    for prefix, count in {"alias-": 1, "cron-": 1, "flow-": 1, "deployed-": 2, "whole": 1}.items():
        await eventually(partial(bound, cluster, prefix), equals=count)
    minimums = [group["spec"]["minResources"] for group in await cluster.list(kinds.POD_GROUP)]
    assert sorted(value(each[keys.BATCH_CPU]) for each in minimums if "cpu" not in each) == [1000] * 4 + [2000]

    await cluster.patch(kinds.VOLCANO_JOB, "alias", {"spec": {"tasks": [task("w", 2)]}})
    await eventually(partial(bound, cluster, "alias-"), equals=2)
    assert (await cluster.status(kinds.VOLCANO_JOB, "alias"))["state"].get("reason") != "EditIgnored"
    theirs = await cluster.create(pod("theirs", annotations=BE, schedulerName="default-scheduler"))
    assert pod_requests(theirs["spec"]).keys() == {keys.BATCH_CPU}

    await cluster.create(manifest(RESOURCE_QUOTA, "cpus", spec={"hard": {"requests.cpu": "100"}}))
    await eventually(partial(cluster.status, RESOURCE_QUOTA, "cpus"))
    await cluster.create(job("refused", task("w", 1, annotations=BE)))
    await eventually(partial(says, cluster, "refused", "failed quota: cpus: must specify requests.cpu"))
    defaults = {"type": "Container", "defaultRequest": {"cpu": "0"}}
    await cluster.create(manifest(LIMIT_RANGE, "nothing", spec={"limits": [defaults]}))
    await eventually(partial(bound, cluster, "refused-"), equals=1)

    cluster.admission.kill()
    await cluster.create(pod("unaffected"))


async def test_a_name_outside_kubernetes_io_gets_the_form_that_the_api_server_demands(cluster):
    cluster.admission.launch("--batch-resources=true", "--extend-resource-cpu-name=example.com/cpu")
    await cluster.admission.service.wait_ready()
    await cluster.admission.service.register(cluster.client, offline_pods=True)
    written = pod("p", annotations=BE)
    written["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "250m", "memory": "1k"}}
    assert (await cluster.create(written))["spec"]["containers"][0]["resources"] == {
        "requests": {"example.com/cpu": "250", keys.BATCH_MEMORY: "1k"},
        "limits": {"example.com/cpu": "250"},
    }
