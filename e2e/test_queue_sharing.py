"""A tree of queues against a real API server: what their statuses say, and when scheduling gates go."""

from e2e.support import eventually, node, pod, pod_group, queue, stays
from pumice.api.crd import custom_resource_definitions
from pumice.api.keys import QUEUE_ALLOCATION_GATE, QUEUE_GATE_LIFTED
from pumice.api.kinds import CUSTOM_RESOURCE_DEFINITION, POD, POD_GROUP, QUEUE

CONFIGURATION = """
actions: enqueue, allocate
tiers:
- plugins: [{name: gang}, {name: predicates}, {name: capacity, enableHierarchy: true}]
"""
GATES = "--feature-gates=SchedulingGatesQueueAdmission=true", "--gate-removal-worker-num=2"


def gated(name, queue_name, **fields):
    opted_in = {"annotations": {QUEUE_ALLOCATION_GATE: "true"}, "schedulingGates": [{"name": QUEUE_ALLOCATION_GATE}]}
    return pod_group(name, 1, queue_name), pod(name, name, cpu=3, **opted_in, **fields)


async def test_statuses_and_gates_also_across_a_restart_and_on_a_crd_that_drops_our_fields(fresh_cluster, tmp_path):
    cluster = fresh_cluster
    (tmp_path / "scheduler.conf").write_text(CONFIGURATION)
    flags = f"--scheduler-conf={tmp_path / 'scheduler.conf'}", *GATES

    async def has_gate(name):
        return "schedulingGates" in (await cluster.get(POD, name))["spec"]

    async def says(group, text):
        return any(text in each.get("message", "") for each in (await cluster.status(POD_GROUP, group))["conditions"])

    async def standing(name):
        status = await cluster.status(QUEUE, name)
        return status.get("deserved"), status.get("share"), status.get("problems")

    async def warnings(name):
        return [(event["reason"], event["message"], event["count"]) for event in await cluster.events(name)]

    teams = [queue(name, parent="dept", deserved={"cpu": "2"}) for name in "ab"]
    await cluster.create(node("n0"), queue("dept", deserved={"cpu": "4"}, capability={"cpu": "4"}), *teams)
    await cluster.create(queue("lost", parent="gone"), *gated("first", "a", nodeSelector={"pool": "new"}))
    await cluster.scheduler.start(*flags)
    await eventually(lambda: has_gate("first"), equals=False)
    assert QUEUE_GATE_LIFTED in (await cluster.get(POD, "first"))["metadata"]["annotations"]
    lost = "the parent of queue lost, gone, does not exist"
    await eventually(lambda: standing("lost"), equals=(None, "1.00", [lost]))
    await eventually(lambda: warnings("lost"), equals=[("InvalidSettings", lost, 1)])

    await eventually(lambda: standing("dept"), equals=({"cpu": "4"}, "0.00", None))
    before_restart = await cluster.get(QUEUE, "dept")
    cluster.scheduler.kill()
    await cluster.create(*gated("second", "b"))
    await cluster.scheduler.start(*flags)
    await eventually(lambda: says("second", "queue dept, which b is part of, is at its capability"))
    assert await has_gate("second")
    await stays(lambda: cluster.get(QUEUE, "dept"), equals=before_restart, seconds=1)
    assert await warnings("lost") == [("InvalidSettings", lost, 1)]

    cluster.scheduler.kill()
    await cluster.scheduler.start(*flags, "--queue-gate-timeout=1s")
    await eventually(cluster.placements, equals={"second": "n0"})
    await eventually(lambda: standing("b"), equals=({"cpu": "2"}, "1.50", None))
    await eventually(lambda: standing("dept"), equals=({"cpu": "4"}, "0.75", None))
    assert await cluster.scheduler.metric("volcano_queue_real_capacity_milli_cpu", queue_name="b") == 4000
    await cluster.create(queue("gone"))
    await eventually(lambda: standing("lost"), equals=(None, "1.00", None))

    spec = next(crd for crd in custom_resource_definitions() if crd["metadata"]["name"] == QUEUE.resource)["spec"]
    fields = spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]
    for name in ("deserved", "share", "problems"):
        del fields[name]
    await cluster.patch(CUSTOM_RESOURCE_DEFINITION, QUEUE.resource, {"spec": spec})
    await eventually(lambda: standing("b"), equals=(None, None, None))
    await cluster.create(queue("stray", parent="nowhere"))
    await eventually(lambda: warnings("stray"))
    await eventually(lambda: cluster.status(QUEUE, "stray"))

    def reconciles():
        return cluster.scheduler.metric("pumice_reconciles_total", controller="queue-status")

    before = await reconciles()

    async def is_quiet():
        return await reconciles() - before < 20

    await stays(is_quiet)
