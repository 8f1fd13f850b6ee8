"""Fair share against a real API server: usage outlives the scheduler, and the counter follows the pods."""

import json
import time

from e2e.support import GPU, eventually, manifest, node, pod, pod_group, queue, stays
from pumice.api.keys import FAIR_SHARE_USAGE
from pumice.api.kinds import NAMESPACE, POD, QUEUE

CONFIGURATION = """
actions: enqueue, allocate
tiers:
- plugins: [{name: gang}, {name: drf}, {name: predicates}, {name: proportion}, {name: fairshare}]
"""


def job(namespace, name):
    return pod_group(name, 1, namespace=namespace), pod(name, name, namespace=namespace, gpu=2)


async def stored(cluster):
    return json.loads((await cluster.get(QUEUE, "root"))["metadata"]["annotations"][FAIR_SHARE_USAGE])


async def holders(cluster):
    return list((await stored(cluster))["held"])


async def faults(cluster):
    status, report = await cluster.scheduler.readyz()
    assert status == 200
    return " | ".join(fault["message"] for fault in report["faults"])


async def test_usage_survives_a_kill_and_is_counted_for_billing(cluster, tmp_path):
    (tmp_path / "scheduler.conf").write_text(CONFIGURATION)
    flag = f"--scheduler-conf={tmp_path / 'scheduler.conf'}"

    async def gpu_seconds(namespace):
        labels = {"queue_name": "default", "namespace_name": namespace, "resource": GPU}
        return await cluster.scheduler.metric("pumice_resource_seconds_total", **labels)

    async def has_counted(namespace, least):
        return (await gpu_seconds(namespace) or 0) >= least

    # A later release's record is reported and left alone, and jobs run all the same.
    root = queue("root", annotations={FAIR_SHARE_USAGE: '{"version": 2}'})
    await cluster.create(root, node("n0", gpu=2), manifest(NAMESPACE, "heavy"), manifest(NAMESPACE, "light"))
    await cluster.scheduler.start(flag)
    began = time.monotonic()
    await cluster.create(*job("heavy", "past"))
    await eventually(lambda: has_counted("heavy", 2))
    assert "it has version 2" in await faults(cluster)
    assert await stored(cluster) == {"version": 2}
    await cluster.patch(QUEUE, "root", {"metadata": {"annotations": {FAIR_SHARE_USAGE: None}}})
    await eventually(lambda: holders(cluster), equals=["heavy"])
    assert FAIR_SHARE_USAGE not in await faults(cluster)

    await cluster.delete(POD, "past", "heavy", grace_seconds=0)
    await eventually(lambda: holders(cluster), equals=[])
    total = await gpu_seconds("heavy")
    assert 2 <= total <= 2 * (time.monotonic() - began)
    await stays(lambda: gpu_seconds("heavy"), equals=total)

    # The older job, whose name also comes first, would win if the usage were lost.
    cluster.scheduler.kill()
    await cluster.create(*job("heavy", "next"), *job("light", "next"))
    await cluster.scheduler.start(flag)
    await eventually(lambda: has_counted("light", 0.1))
    assert await cluster.placements(namespace="heavy") == {}
    assert await gpu_seconds("heavy") is None

    # A garbled record is reported and replaced.
    cluster.scheduler.kill()
    await cluster.patch(QUEUE, "root", {"metadata": {"annotations": {FAIR_SHARE_USAGE: "[]"}}})
    await cluster.scheduler.start(flag)
    await eventually(lambda: stored(cluster), "a new record")
    assert await holders(cluster) == ["light"]
    assert "it has no valid version" in cluster.scheduler.log()

    # Without root, scheduling goes on, and the record is written once it is back.
    async def cannot_write():
        return "cannot write" in await faults(cluster)

    await cluster.delete(QUEUE, "root")
    await cluster.delete(POD, "next", "light", grace_seconds=0)
    await eventually(lambda: has_counted("heavy", 0.1))
    await eventually(cannot_write)
    await cluster.create(queue("root"))
    await eventually(lambda: holders(cluster), equals=["heavy"])
    await eventually(cannot_write, equals=False)
