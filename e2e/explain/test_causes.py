"""Each scene sets a cause up, has `explain` name it, runs the command that it suggests, and sees the job start."""

import asyncio

from e2e.explain.stage import Stage
from e2e.support import eventually, job, manifest, node, pod, pod_group, queue, task
from pumice.api import keys, kinds
from pumice.api.kinds import JOB, POD, POD_GROUP, QUEUE
from pumice_insight.operations import close_queue
from pumice_scheduler.plugins.model_limits.models import PRODUCT
from pumice_scheduler.plugins.model_limits.quotas import CARD_QUOTA
from tests.scheduler.network.switches import hyper_node

HOSTNAME = "kubernetes.io/hostname"


def one(name="train", pods=1, **spec):
    return job(name, task("w", pods), **spec)


def gpus(name, pods, each, **spec):
    return job(name, task("w", pods, gpu=each), **spec)


def volume(name):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    return manifest(kinds.PERSISTENT_VOLUME, name, spec=spec)


async def limited_after_submission(stage, name, limit, **group):
    """Admission would refuse a group that is beyond the limit, so a capability holds it until the limit is set."""
    await stage.create(queue(name, capability={"cpu": "100m"}), pod_group("g", 1, name, **group), pod("p", "g"))
    await stage.cluster.patch(QUEUE, name, {"metadata": {"annotations": limit}, "spec": {"capability": None}})


async def queue_missing(stage):
    await stage.create(one(queue="unborn") | {"kind": "VolcanoJob"})
    await stage.mended("train", "queue-missing", "unborn")


async def queue_closed(stage):
    await stage.create(queue("shut"), pod_group("g", 1, "shut"))
    await close_queue(stage.cluster.client, "shut")
    await eventually(lambda: stage.cluster.phase(QUEUE, "shut"), equals="Closing")
    await stage.create(pod("p", "g"))
    await stage.mended("p", "queue-closed", "Queue shut is Closing", kind=POD)


async def queue_capability(stage):
    await stage.run(queue("four", capability={"cpu": "4"}), one("first", 3, queue="four", runningEstimate="1h"))
    await stage.create(one(pods=2, queue="four"))
    answer = await stage.mended("train", "queue-capability", "needs 2 CPUs; queue four may hold 4 CPUs")
    assert "held by job first until about" in answer.details[0]
    assert 3400 < answer.start - answer.since < 3700


async def larger_than_capability(stage):
    await stage.run(queue("two", capability={"cpu": "2"}), one("warm", queue="two"))
    await stage.create(pod_group("g", 1, "two", minResources={"cpu": "3"}), pod("p", "g", cpu=3))
    await stage.mended("p", "larger-than-capability", "It needs 3 CPUs", kind=POD)


async def job_cap(stage):
    await stage.run(queue("single", annotations={keys.MAX_RUNNING_JOBS: "1"}), one("first", queue="single"))
    await stage.create(one(queue="single"))
    await stage.mended("train", "queue-job-cap", "Running: job first")


async def namespace_limit(stage):
    await limited_after_submission(stage, "club", {keys.ALLOWED_NAMESPACES: "a,b"})
    await stage.mended("p", "queue-namespace", "from a and b", kind=POD)


async def priority_limit(stage):
    await stage.create(manifest(kinds.PRIORITY_CLASS, "grand", value=500))
    await limited_after_submission(stage, "humble", {keys.MAX_PRIORITY: "10"}, priorityClassName="grand")
    await stage.mended("p", "queue-priority", "priority is 500, and queue humble allows at most 10", kind=POD)


async def fifo(stage):
    await stage.create(queue("line", dequeueStrategy="fifo"))
    await stage.create(job("head", task("w", 1, nodeSelector={"no": "where"}), queue="line"))
    await stage.explained("head", "node-selector")
    await stage.create(one(queue="line"))
    await stage.mended("train", "queue-fifo", "behind job head")


async def group_missing(stage):
    await stage.create(pod("p", "absent"), pod("q", "absent"))
    await stage.mended("p", "podgroup-missing", "absent", kind=POD)


async def wrong_scheduler(stage):
    await stage.create(pod("p", schedulerName="vulcano"))
    await stage.mended("p", "wrong-scheduler", "vulcano", kind=POD)


async def claim_missing(stage):
    await stage.create(volume("spare"), one(volumes=[{"mountPath": "/data", "volumeClaimName": "data"}]))
    await stage.mended("train", "claim-missing", "data")


async def claim_unbound(stage):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "5Gi"}}}
    await stage.create(manifest(kinds.PERSISTENT_VOLUME_CLAIM, "data", spec=spec))
    await stage.create(pod("p", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]))
    await stage.explained("p", "claim-unbound", "It asks for 5Gi, ReadWriteMany")
    matching = volume("large")
    matching["spec"] |= {"capacity": {"storage": "5Gi"}, "accessModes": ["ReadWriteMany"]}
    await stage.create(matching)
    # An edit spares the wait for the volume controller's next round.
    await stage.sh(f"kubectl label pvc data -n {stage.namespace} seen=again")
    await stage.started("p", POD)


async def resource_quota(stage):
    await stage.create(manifest(kinds.RESOURCE_QUOTA, "thrift", spec={"hard": {"requests.cpu": "2"}}))
    await eventually(lambda: stage.cluster.status(kinds.RESOURCE_QUOTA, "thrift", stage.namespace))
    await stage.create(one(pods=5))
    await stage.mended("train", "resource-quota", "requests.cpu: 2 of 2 used, and it needs 3 more")


async def too_few_pods(stage):
    await stage.create(pod_group("g", 3), pod("p", "g"), pod("q", "g"))
    await stage.mended("g", "too-few-pods", "needs 3 pods, and 2 exist", kind=POD_GROUP)


async def scheduling_gate(stage):
    await stage.create(job("train", task("w", 2, schedulingGates=[{"name": "example.com/review"}])))
    await stage.mended("train", "scheduling-gate", "2 of its pods have the scheduling gate example.com/review")


async def depends_on(stage):
    after = task("w", 2, {"dependsOn": {"name": ["prepare"]}})
    await stage.create(job("train", task("prepare", 1), after, minAvailable=3))
    await stage.mended("train", "depends-on", "the pods of w")


async def suspended(stage):
    await stage.run(one())
    await stage.sh(f"pumice suspend train -n {stage.namespace}")
    await eventually(lambda: stage.cluster.phase(JOB, "train", stage.namespace), equals="Aborted")
    await stage.mended("train", "suspended")


async def hard_topology(stage):
    await stage.create(one(networkTopology={"mode": "hard", "highestTierAllowed": 1}))
    assert (await stage.mended("train", "hard-topology", "the cluster has no HyperNodes")).layer == "topology"


async def card_quota(stage):
    await stage.cluster.add_nodes(1, "carded", gpu=4, labels={PRODUCT: "A100"})
    await stage.create(queue("few", annotations={CARD_QUOTA: '{"A100": 1}'}), gpus("train", 2, 1, queue="few"))
    await stage.mended("train", "card-quota", "It needs 2 cards; queue few may hold 1 A100")


async def topology_full(stage):
    await stage.cluster.add_nodes(4, gpu=4)
    racks = [hyper_node(f"r{n}", 1, [f"n{2 * n}", f"n{2 * n + 1}"]) for n in range(2)]
    await stage.create(*racks, hyper_node("spine", 2, children=["r0", "r1"]))
    for name in ("n0", "n2"):
        await stage.run(job(f"on-{name}", task("w", 1, gpu=4, nodeSelector={HOSTNAME: name})))
    await stage.create(gpus("train", 2, 4, networkTopology={"mode": "hard", "highestTierAllowed": 1}))
    await stage.mended("train", "topology-full", "The rest of r0 is held by job on-n0", remedy="Allow tier 2")
    await stage.cluster.kubectl("delete", "hypernodes", "--all")


async def pod_too_large(stage):
    await stage.create(job("train", task("w", 1, memory="40Gi")))
    await stage.mended(
        "train", "pod-too-large", "asks for 40Gi of memory, and the largest node has 32Gi", by_status=BUSY
    )


async def selector(stage):
    await stage.create(job("train", task("w", 1, nodeSelector={"pool": "a100"})))
    await stage.mended("train", "node-selector", "The nodes have pool=general", remedy="Correct its nodeSelector")


async def affinity(stage):
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["h100"]}]}]
    rule = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    await stage.create(pod("p", affinity=rule))
    await stage.mended("p", "node-selector", "pool In h100", kind=POD)


async def anti_affinity(stage):
    term = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": HOSTNAME}
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    await stage.create(job("train", task("w", 3, labels={"app": "x"}, affinity=rule)))
    await stage.mended("train", "anti-affinity", "keep each other out")


async def spread(stage):
    rule = {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    await stage.create(job("train", task("w", 2, topologySpreadConstraints=[rule])))
    await stage.mended("train", "spread")


async def host_port(stage):
    first, second = one("first", 2), one()
    for each in (first, second):
        each["spec"]["tasks"][0]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    await stage.run(first)
    await stage.create(second)
    await stage.mended("train", "host-port", "In the way: job first")


async def gpus_held(stage):
    await stage.cluster.add_nodes(8, gpu=4)
    await stage.run(gpus("first", 2, 4, runningEstimate="2h"))
    await stage.create(gpus("train", 8, 4))
    says = "needs 8 nodes with 4 free GPUs; 6 have them; 2 more are held by job first until about"
    answer = await stage.mended("train", "nodes-busy", says, by_status="cluster-overcommitted")
    assert 7000 < answer.start - answer.since < 7300
    assert answer.place == (1, 1)


async def fragmented(stage):
    await stage.cluster.add_nodes(2, gpu=4)
    for name in ("n0", "n1"):
        await stage.run(pod(f"on-{name}", gpu=1, nodeSelector={HOSTNAME: name}))
    await stage.create(gpus("train", 1, 4))
    await stage.mended("train", "fragmented", "6 free GPUs, but it is scattered over 2 nodes", by_status=BUSY)


async def cluster_too_small(stage):
    await stage.cluster.add_nodes(2, gpu=4)
    await stage.create(gpus("train", 3, 4))
    await stage.mended("train", "cluster-too-small", "take only 2", by_status="cluster-overcommitted")


async def taint(stage):
    await stage.create(node("n0", taints=[{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]), one())
    await stage.mended("train", "taint", "does not tolerate dedicated=ml:NoSchedule")


async def cordon(stage):
    await stage.create(node("n0", unschedulable=True), node("n1"), job("train", task("w", 2, cpu=8)))
    await stage.mended("train", "cordon", "(n0)", by_status=BUSY)


async def overcommitted(stage):
    await stage.create(node("n0"), pod_group("idle", 1, minResources={"cpu": "8"}))
    await eventually(lambda: stage.cluster.phase(POD_GROUP, "idle", stage.namespace), equals="Inqueue")
    await stage.create(one(pods=4))
    await stage.mended("train", "cluster-overcommitted", "not using their room yet: PodGroup idle")


async def share(stage):
    await stage.create(queue("left"), queue("right"))
    for name in ("left", "right"):
        await stage.create(pod_group(name, 6, name), *(pod(f"{name}-{index}", name) for index in range(6)))
    await stage.create(node("n0"))
    await stage.mended("left", "queue-share", "it may hold 4 CPUs", kind=POD_GROUP)


async def guarantees(stage):
    promise = {"cpu": "6"}
    await stage.create(node("n0"), queue("rich", guarantee={"resource": promise}, deserved=promise), one(pods=4))
    await stage.mended("train", "queue-guarantees", "6 CPUs to rich", by_status="cluster-overcommitted")


async def not_a_leaf(stage):
    await stage.create(queue("dept"), queue("team", parent="dept"))
    await stage.create(node("n0"), pod_group("g", 1, "dept"), pod("p", "g"))
    await stage.mended("p", "queue-not-leaf", "Below it: team", kind=POD)


async def reserved(stage):
    await stage.run(node("n0"), one("first", 4))
    await stage.create(pod_group("large", 1), pod("large", "large", cpu=8))

    async def is_reserved():
        conditions = (await stage.cluster.status(POD_GROUP, "large", stage.namespace))["conditions"]
        return any("being drained" in each["message"] for each in conditions)

    await eventually(is_reserved)
    await stage.create(pod_group("g", 1), pod("p", "g"))
    await stage.mended("p", "reserved", "kept for PodGroup large", kind=POD)


async def being_released(stage):
    await stage.create(manifest(kinds.PRIORITY_CLASS, "urgent", value=1000))
    await stage.run(node("n0"), job("first", task("w", 1, cpu=8)))
    await stage.cluster.stop_kubelets()
    await stage.create(job("train", task("w", 1, cpu=8), priorityClassName="urgent"))
    answer = await stage.explained("train", "being-released", "1 pod is terminating: first-w-0")
    await stage.sh(answer.remedies[0].command)
    await eventually(lambda: stage.cluster.placements("train", stage.namespace))
    await stage.explained("train", "not-started", "is on node n0 and has not started")
    await stage.cluster.start_kubelets()
    await stage.started("train")


BUSY = "nodes-busy"
TREE = """
actions: enqueue, allocate, preempt, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false}]
- plugins:
  - {name: predicates}
  - {name: capacity, enableHierarchy: true}
  - {name: reservation, arguments: {reservation.after: 1s}}
"""


async def play(cluster, scene, subtests, *, alone):
    stage = Stage(cluster, scene.__name__.replace("_", "-"))
    await stage.open()
    (outcome,) = await asyncio.gather(scene(stage), return_exceptions=True)
    if alone:
        await stage.clear()
    with subtests.test(scene.__name__):
        if outcome:
            raise outcome


async def test_causes_on_a_cluster_with_room_to_spare(pumice, subtests):
    await pumice.add_nodes(2, cpu=200, labels={"pool": "general"})
    scenes = [
        *(queue_missing, queue_closed, queue_capability, larger_than_capability, job_cap, namespace_limit),
        *(priority_limit, fifo, group_missing, wrong_scheduler, claim_missing, claim_unbound, resource_quota),
        *(too_few_pods, scheduling_gate, depends_on, suspended, hard_topology, pod_too_large),
        *(selector, affinity, anti_affinity, spread, host_port),
    ]
    turns = asyncio.Semaphore(4)

    async def in_turn(scene):
        async with turns:
            await play(pumice, scene, subtests, alone=False)

    await asyncio.gather(*map(in_turn, scenes))


async def test_causes_that_depend_on_the_whole_cluster(pumice, subtests):
    for scene in (
        gpus_held,
        fragmented,
        cluster_too_small,
        taint,
        cordon,
        overcommitted,
        share,
        guarantees,
        card_quota,
        topology_full,
    ):
        await play(pumice, scene, subtests, alone=True)


async def test_causes_under_another_configuration(cluster, subtests, tmp_path):
    (conf := tmp_path / "scheduler.conf").write_text(TREE)
    await asyncio.gather(cluster.scheduler.start(f"--scheduler-conf={conf}"), cluster.controllers.start())
    await eventually(lambda: cluster.phase(QUEUE, "default"))
    for scene in (not_a_leaf, reserved, being_released):
        await play(cluster, scene, subtests, alone=True)
