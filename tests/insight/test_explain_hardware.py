"""Each waiting reason of the hardware plugins has a cause. The messages come from the plugins themselves."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from pumice.api import kinds
from pumice.api.kinds import POD_GROUP
from pumice.api.objects import Key
from pumice_insight.explain import dry_run, explain
from pumice_insight.explain.causes import barriers
from pumice_insight.explain.rehearsal import Rehearsal, changed
from pumice_insight.redaction import redact
from pumice_insight.snapshot import Snapshot
from pumice_sandbox.builders import job, manifest, queue, task
from pumice_scheduler.engine.configuration import DEFAULT, parse_configuration
from pumice_scheduler.engine.facts.devices import LockNews
from pumice_scheduler.engine.facts.shards import Sharding
from pumice_scheduler.engine.statuses import JobStatus
from pumice_scheduler.plugins.deviceshare.nvidia.cards import Demand, Want
from pumice_scheduler.plugins.deviceshare.nvidia.config import BUILT_IN
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Lack
from pumice_scheduler.plugins.deviceshare.nvidia.numbered import GpuNumber, GpuSharing
from pumice_scheduler.plugins.deviceshare.nvidia.vgpu import Vgpu
from pumice_scheduler.plugins.extender.questions import Admitting, Evicting, Overuse, Placing
from pumice_scheduler.plugins.model_limits.models import PRODUCT
from pumice_scheduler.plugins.model_limits.quotas import CARD_NAME, CARD_QUOTA
from pumice_scheduler.sdk import Plugin
from pumice_scheduler.shell.extender.errors import CallFailed, describe
from pumice_scheduler.shell.profile import Profile, annotation_name, encode
from pumice_simulator.simulation import Simulation
from tests.scheduler import numa
from tests.scheduler.ascend import npus
from tests.scheduler.dra import objects as dra
from tests.scheduler.eviction.arena import job as gang
from tests.scheduler.extender.stage import Stage, extended, judging
from tests.scheduler.extender.test_plugin import crowded
from tests.scheduler.network import switches
from tests.scheduler.network.switches import hard, in_partitions, trainer
from tests.scheduler.nvidia import rig
from tests.scheduler.world import World, configuration, node
from tests.simulator.workloads import START, at

EXAMPLES = Path(__file__).parents[2] / "examples" / "hardware"
J = Key("default", "j")
PLAIN = parse_configuration(DEFAULT)
VGPU = rig.sharing(actions="enqueue, allocate")
HAMI, MINDCLUSTER = (
    npus.arena(mode, actions="allocate").engine.configuration for mode in (npus.HAMI, npus.MINDCLUSTER)
)


def cluster(*objects, config=PLAIN, sharding=None):
    """A snapshot of what the engine's tests build, redacted as a real one is."""
    profile = Profile(sharding=sharding)
    root = queue("root", annotations={annotation_name(profile.scope): encode(profile, config)})
    ranks = [manifest(kinds.PRIORITY_CLASS, name, value=value) for name, value in (("low", 10), ("mid", 50))]
    by_name = {kind.kind: kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)}
    raws = []
    for number, raw in enumerate(flat(root, queue("default"), ranks, *objects)):
        metadata = {name: value for name, value in raw["metadata"].items() if value} | {"uid": f"uid-{number}"}
        raws.append(redact(by_name[raw["kind"]], at(-1, raw | {"metadata": metadata})))
    return changed(Snapshot(START, {}), raws, ())


def flat(*objects):
    return [raw for item in objects for raw in (item if isinstance(item, list) else [item])]


def with_status(snapshot, message):
    condition = {"type": "Unschedulable", "status": "True", "reason": "NotEnoughResources", "message": message}
    group = snapshot.get(POD_GROUP, J) | {"status": {"phase": "Inqueue", "conditions": [condition]}}
    return changed(snapshot, [group], ())


def written(snapshot):
    objects = [raw for each in snapshot.objects.values() for raw in each.values()]
    simulation = Simulation(objects, snapshot.profile(), start=START)
    simulation.settle()
    state, policy = simulation.engine.state, simulation.engine.policy
    return JobStatus(state, policy, state.jobs[J]).of_group().why_not


def of_model(name, model):
    return node(name, gpu=4, labels={PRODUCT: model})


def limited(text):
    return queue("q", annotations={CARD_QUOTA: text if isinstance(text, str) else json.dumps(text)})


RACKS = switches.cluster([2, 2], [2])
ONE_BUSY_EACH = [each for n in range(3) for each in gang(f"old{n}", 1, on=[f"r{n}-n0"], owned=False, gpu=8)]
CARD = rig.vgpu_node("n0", rig.card("a"))
NPU = npus.hami_node("n0", npus.card("a"))
DEVICES = [node("n0"), dra.device_class(), dra.resource_slice("n0", 1)]
CLAIMING = gang("j", 1, **dra.uses(claims=["c"]))
ON_A_LOST_NODE = {
    "devices": {"results": [{"request": "r0", "driver": dra.DRIVER, "pool": "lost", "device": "gpu-0"}]},
    "nodeSelector": {
        "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["lost"]}]}]
    },
}
HALF_A_CARD = rig.want(1, 600)

# The configuration, the objects, words of the answer, and words of a remedy that starts it on a copy.
CASES = {
    "hard-topology": (PLAIN, [node("n", gpu=8), trainer("j", 1, hard(1))], "has no HyperNodes", "soft"),
    "hard-topology, by a name": (PLAIN, [RACKS, trainer("j", 1, hard("row"))], "rack, spine", "soft"),
    "hard-topology, too low": (PLAIN, [RACKS, trainer("j", 1, hard(0))], "up to tier 0", "soft"),
    "topology-full": (PLAIN, [RACKS, ONE_BUSY_EACH, trainer("j", 2, hard(1))], "held by PodGroup old", "Allow tier 2"),
    "topology-full, for subgroups": (
        PLAIN,
        [RACKS, ONE_BUSY_EACH[:2], in_partitions("j", 2, 2, hard("rack")), ONE_BUSY_EACH[2:4]],
        "Each subgroup needs room for 2 pods",
        "Allow tier 2",
    ),
    "topology-too-small": (PLAIN, [RACKS, trainer("j", 3, hard(1))], "the largest, r0, takes 2", "Allow tier 2"),
    "topology-pinned": (PLAIN, [RACKS, ONE_BUSY_EACH[:2], trainer("j", 2, hard(1), on=["r0-n1"])], "are in r0", None),
    "card-quota": (
        PLAIN,
        [
            of_model("a", "A"),
            limited({"A": 3}),
            gang("old", 1, queue="q", on="a", gpu=2),
            gang("j", 2, queue="q", gpu=1),
        ],
        "It needs 2 cards; queue q may hold 3 A, and has given out 2 A. The quota is held by PodGroup old",
        "Allow queue q 4 A",
    ),
    "card-quota, for the model that has nodes": (
        PLAIN,
        [of_model("a", "A"), limited({"B": 3}), gang("j", 1, queue="q", gpu=1)],
        "has a limit of 0",
        "Allow queue q 1 A",
    ),
    "card-quota-malformed": (
        PLAIN,
        [of_model("a", "A"), limited("A=1"), gang("j", 1, queue="q", gpu=1)],
        "JSON",
        "remove",
    ),
    "card-model": (
        PLAIN,
        [of_model("a", "A"), gang("j", 1, gpu=1, annotations={CARD_NAME: "B"})],
        "model B. The nodes have A",
        None,
    ),
    "unsupported": (PLAIN, [CARD, rig.asking("j", HALF_A_CARD)], "a vGPU", None),
    "cards-full": (
        VGPU,
        [CARD, rig.asking("old", HALF_A_CARD, holds="a,NVIDIA,600,0:", owned=False), rig.asking("j", HALF_A_CARD)],
        "In the way: PodGroup old",
        "Wait for",
    ),
    "cards-full, within a gang": (
        VGPU,
        [CARD, rig.asking("j", HALF_A_CARD, size=2)],
        "keep each other out",
        "lower its",
    ),
    "cards-full, numbered": (
        rig.sharing("GPUSharing", actions="enqueue, allocate"),
        [
            rig.numbered_node("n0", 2, 2000),
            *(rig.asking(f"old{n}", {rig.GPU_MEMORY: 600}, holds=str(n)) for n in range(2)),
            rig.asking("j", {rig.GPU_MEMORY: 500}),
        ],
        "The emptiest card, 1 of n0, has 400 of 1000 free",
        None,
    ),
    "cards-too-small": (VGPU, [CARD, rig.asking("j", rig.want(1, 1500))], "largest that it accepts has 1000", None),
    "cards-too-small, numbered": (
        rig.sharing("GPUSharing"),
        [rig.numbered_node("n0", 2, 2000), rig.asking("j", {rig.GPU_MEMORY: 1500})],
        "however long it waits",
        None,
    ),
    "device-request, by an annotation": (
        VGPU,
        [CARD, rig.asking("j", HALF_A_CARD, annotations={"nvidia.com/use-gputype": "T" * 2000})],
        "longer than 1024",
        None,
    ),
    "cards-full, of Ascend": (HAMI, [NPU, npus.asking("j", npus.limits(npus.HALF), size=3)], "no room for", None),
    "cards-unsuitable": (VGPU, [CARD, rig.asking("j", rig.want(2, 10))], "2 at once", None),
    "cards-unregistered": (VGPU, [rig.vgpu_node("n0"), rig.asking("j", HALF_A_CARD)], "no cards are registered", None),
    "cards-unregistered, in MindCluster": (
        MINDCLUSTER,
        [npus.mind_node("n0"), npus.slicing("j", 2)],
        "inventory",
        None,
    ),
    "device-config": (
        VGPU,
        [CARD, npus.device_config("[example.com/card]"), rig.asking("j", {"example.com/card": 1})],
        "one YAML mapping",
        None,
    ),
    "device-request": (HAMI, [NPU, npus.asking("j", npus.limits(npus.HALF, 2))], "only whole cards", None),
    "device-claim-missing": (PLAIN, [DEVICES, CLAIMING], "ResourceClaim c,", None),
    "device-claim-missing, its template": (PLAIN, [DEVICES, gang("j", 1, **dra.uses("t"))], "Template t,", None),
    "device-class-missing": (PLAIN, [DEVICES, dra.claim("c", dra.ask(of="tpu")), CLAIMING], "DeviceClass tpu", None),
    "device-claim-unusable": (PLAIN, [DEVICES, dra.claim("c", dra.ask(1, "1 +")), CLAIMING], "CEL selector", None),
    "devices-unmatched": (PLAIN, [DEVICES, dra.claim("c", dra.ask(1, "false")), CLAIMING], "none matches", None),
    "devices-taken": (PLAIN, [DEVICES, dra.claim("c", dra.ask(2)), CLAIMING], "1 of 1 that match are free", None),
    "devices-taken, among nodes without any": (
        PLAIN,
        [DEVICES, node("n1"), node("n2"), dra.claim("c", dra.ask(2)), CLAIMING],
        "1 of 1 that match are free",
        None,
    ),
    "cards-full, among other types": (
        VGPU,
        [
            *(CARD, *(rig.vgpu_node(name, rig.card("b", type=rig.A100)) for name in ("n1", "n2"))),
            rig.asking("old", HALF_A_CARD, holds="a,NVIDIA,600,0:"),
            rig.asking("j", HALF_A_CARD, annotations={"nvidia.com/use-gputype": "T4"}),
        ],
        "a of n0, has 400",
        None,
    ),
    "device-claim-elsewhere": (
        PLAIN,
        [DEVICES, dra.claim("c") | {"status": {"allocation": ON_A_LOST_NODE}}, CLAIMING],
        "out of reach",
        None,
    ),
    "device-quota": (
        rig.sharing(None, queues="capacity"),
        [
            *(node("n0"), dra.device_class(), dra.resource_slice("n0", 2), dra.claim("c", dra.ask(2))),
            *(queue("q", capability={"deviceclass/gpu": "1"}), gang("j", 1, queue="q", **dra.uses(claims=["c"]))),
        ],
        "has 0 of 1 deviceclass/gpu",
        "to 2 deviceclass/gpu",
    ),
    "numa-full": (numa.numa_aware(), [node("n0"), numa.report("n0"), numa.pinned("j", 6)], "assigned by numa", None),
    "numa-policy": (numa.numa_aware(), [node("n0"), numa.pinned("j", 2)], "numa info is empty", None),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_found_by_the_engine_and_from_the_status(name):
    config, objects, says, remedy = CASES[name]
    snapshot, cause = cluster(*objects, config=config), name.partition(",")[0]
    answer = explain(snapshot, POD_GROUP, J)
    assert (answer.cause, answer.basis[:6]) == (cause, "engine"), answer
    assert says in " ".join((answer.headline, *answer.details)), answer
    assert answer.remedies
    if remedy:
        assert any(remedy in each.text and each.command and each.starts for each in answer.remedies), answer
    fallback = explain(
        replace(with_status(snapshot, written(snapshot)), gaps={kinds.NODE: "you may not"}), POD_GROUP, J
    )
    assert (fallback.cause, fallback.basis[:6]) == (cause.replace("too-small", "full"), "status"), fallback
    assert fallback.remedies


def test_a_job_outside_its_schedulers_shard():
    shard = manifest(kinds.NODE_SHARD, "volcano", spec={"nodesDesired": ["small"]})
    sharding = Sharding(Key("", "volcano"), True, ("volcano",))
    snapshot = cluster(node("small", cpu=1), node("big"), shard, gang("j", 1, cpu=4), sharding=sharding)
    assert explain(snapshot, POD_GROUP, J).cause == "node-shard"


def told_by(world, *objects, config=PLAIN):
    """A copy of the cluster would start it, so the status must be believed."""
    return explain(with_status(cluster(*objects, config=config), world.run().groups["j"].why_not), POD_GROUP, J)


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        (judging(lambda pod, node: True), "extender-refused"),
        (lambda topic: RuntimeError(describe(CallFailed("filter did not answer"))), "extender-failed"),
        (None, "extender-pending"),
    ],
)
def test_what_an_extender_says(judge, cause):
    objects, config = (node("n0"), gang("j", 1)), extended(predicateVerb="filter")
    world = Stage(*objects, config=config, answers={Placing: judge})
    world.is_silent = judge is None
    answer = told_by(world, *objects, config=config)
    assert (answer.cause, bool(answer.remedies)) == (cause, True), answer


@pytest.mark.parametrize(
    ("verb", "answers", "says"),
    [
        ("jobEnqueueableVerb", {Admitting: lambda _: -1}, "The extender does not admit the job."),
        ("queueOverusedVerb", {Overuse: lambda _: True}, "The extender says that queue default is overused."),
    ],
)
def test_an_extender_that_holds_a_job_back(verb, answers, says):
    objects, config = (node("n0"), gang("j", 1, cpu=1, group={"minResources": {"cpu": "1"}})), extended(**{verb: "ask"})
    answer = told_by(Stage(*objects, config=config, answers=answers).run(30), *objects, config=config)
    assert (answer.cause, answer.headline, bool(answer.remedies)) == ("extender-refused", says, True)


@pytest.mark.parametrize(
    ("verdict", "cause", "says"),
    [
        (set(), "extender-refused", "spares 2 of the 2 pods"),
        (RuntimeError(describe(CallFailed("victims did not answer"))), "extender-failed", "did not answer"),
    ],
)
def test_an_extender_that_lets_nobody_be_evicted(verdict, cause, says):
    message = crowded({Evicting: lambda _: verdict}, preemptableVerb="victims").groups["urgent"].why_not
    answer = explain(with_status(cluster(node("n0"), gang("j", 1)), message), POD_GROUP, J)
    assert (answer.cause, says in answer.headline) == (cause, True), answer


def test_hot_nodes_are_believed_although_a_copy_has_no_samples():
    message = (
        "0/1 nodes are unavailable: 1 the CPU load of the node exceeds the upper limit. "
        "The busy nodes use at least 91.5% of their CPU, and the limit is 80%."
    )
    snapshot = cluster(node("n0"), gang("j", 1, cpu=1), config=configuration(None, [["gang", "usage"]]))
    answer = explain(with_status(snapshot, message), POD_GROUP, J)
    assert (answer.cause, answer.start, "91.5%" in " ".join(answer.details)) == ("node-load", None, True), answer


@pytest.mark.parametrize(("point", "cause"), [("filter", "plugin-failed"), ("pre_filter", "scheduler-error")])
def test_a_plugin_that_raises(install, point, cause):
    install("theirs", type("Theirs", (Plugin,), {point: lambda *_: 1 / 0}))
    snapshot = cluster(node("n0"), gang("j", 1, cpu=1), config=configuration(None, [["gang", "theirs"]]))
    unseen = replace(with_status(snapshot, written(snapshot)), gaps={kinds.NODE: "you may not"})
    for answer in explain(snapshot, POD_GROUP, J), explain(unseen, POD_GROUP, J):
        assert answer.cause == cause, answer
        assert "theirs failed" in " ".join((answer.headline, *answer.details))


@pytest.mark.parametrize("lack", Lack)
@pytest.mark.parametrize("scheme", [Vgpu(BUILT_IN), GpuSharing(), GpuNumber()], ids=lambda each: type(each).__name__)
def test_whatever_a_gpu_can_lack_has_words_of_its_own(scheme, lack):
    assert "card" in barriers.label(scheme.reason(lack, Demand((Want(1, 10),)))).partition("(")[0]


@pytest.mark.parametrize(("memory", "cause"), [(600, "cards-full"), (5000, "cards-too-small")])
def test_a_vcjob_is_told_what_part_of_a_card_would_start(memory, cause):
    snapshot = cluster(CARD, rig.asking("old", HALF_A_CARD, holds="a,NVIDIA,600,0:"), config=VGPU)
    (answer,) = dry_run(snapshot, [job("j", task("w", 1, containers=npus.containers(rig.want(1, memory))))])
    assert answer.cause == cause
    assert any(each.text.startswith("Ask for at most 400 ") and each.starts for each in answer.remedies), answer


def test_a_dry_run_says_that_no_extender_was_asked():
    (answer,) = dry_run(cluster(node("n0"), config=extended(predicateVerb="filter")), [job("j", task("w", 1))])
    assert answer.basis.endswith("but without extender")


def test_a_status_from_before_the_group_was_made():
    snapshot = replace(with_status(cluster(gang("j", 1)), "PodGroup j does not exist"), gaps={kinds.NODE: "no"})
    assert "Its PodGroup exists" in explain(snapshot, POD_GROUP, J).headline


def test_a_claim_that_kubernetes_has_not_made():
    objects = DEVICES, dra.template("t"), gang("j", 1, **dra.uses("t"))
    assert told_by(World(*objects), *objects).cause == "device-claim-pending"


def test_a_slice_that_the_device_plugin_has_not_confirmed():
    objects = npus.mind_node("n0", 1), npus.inventory(n0=npus.device_list(1))
    world = npus.arena(npus.MINDCLUSTER, *objects, npus.slicing("old", 2)).run().add(late := npus.slicing("j", 2))
    assert told_by(world, *objects, late, config=MINDCLUSTER).cause == "cards-unconfirmed"


def test_a_node_lock():
    objects = CARD, rig.asking("j", HALF_A_CARD)
    world = rig.Rig(*objects).tell(LockNews("n0", "hamivgpu", True))
    assert told_by(world, *objects, config=VGPU).cause == "node-locked"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("topology-full", kinds.HYPER_NODE),
        ("cards-full", kinds.CONFIG_MAP),
        ("devices-taken", kinds.RESOURCE_SLICE),
        ("numa-full", kinds.NUMATOPOLOGY),
    ],
)
def test_the_engine_is_not_run_without_a_kind_that_the_job_needs(name, kind):
    gaps = {kind: "you may not read it"}
    config, objects, _, _ = CASES[name]
    assert explain(replace(cluster(*objects, config=config), gaps=gaps), POD_GROUP, J).basis.startswith("status alone")
    assert explain(replace(cluster(gang("j", 1)), gaps=gaps), POD_GROUP, J).basis.startswith("engine")


def test_a_running_job_shows_its_domain_and_its_cards():
    held = {rig.IDS: "GPU-a,NVIDIA,3000,50:"}
    answer = explain(cluster(RACKS, gang("j", 2, on=["r0-n0", "r1-n1"], annotations=held)), POD_GROUP, J)
    assert answer.details[:2] == [
        "Its pods are in HyperNode s0 (tier 2, spine), spread over r0 and r1.",
        "Pod j-w-0 has GPU-a (memory 3000, 50% of its cores).",
    ]
    assert (answer.to_json()["domain"], len(answer.to_json()["cards"])) == ("s0", 2)


def test_a_dry_run_shows_the_domain_and_the_devices_that_it_would_get():
    devices = dra.device_class(), dra.resource_slice("r1-n0", 1), dra.template("t")
    (answer,) = dry_run(cluster(RACKS, *devices), [job("j", task("w", 1, **dra.uses("t")), networkTopology=hard(1))])
    assert (answer.domain, answer.cards) == ("r1", {"j-w-0": [f"gpu-0 ({dra.DRIVER})"]})


def test_the_job_that_holds_the_devices_of_a_claim_is_named():
    jobs = (at(-1, job(name, task("w", 1, **dra.uses("t")), namespace="default")) for name in ("first", "second"))
    snapshot = changed(cluster(DEVICES, dra.template("t")), jobs, ())
    answer = explain(Rehearsal(snapshot, None).after, kinds.JOB, Key("default", "second"))
    assert (answer.cause, "In the way: job first." in answer.details) == ("devices-taken", True), answer
    assert (answer.remedies[0].command, answer.remedies[0].starts) == ("pumice suspend first -n default", True)


def test_a_vcjob_is_told_to_loosen_the_topology_of_its_partitions():
    policy = {"totalPartitions": 1, "partitionSize": 3, "networkTopology": hard(1)}
    snapshot = cluster(RACKS)
    (answer,) = dry_run(snapshot, [job("j", task("w", 3, {"partitionPolicy": policy}, gpu=8))])
    assert (answer.cause, answer.remedies[0].text[:12], answer.remedies[0].starts) == (
        "topology-too-small",
        "Allow tier 2",
        True,
    )


def test_the_example_of_gpu_models_takes_the_h100s_that_it_may_and_then_a100s():
    machines = [of_model(f"h{n}", "NVIDIA-H100-80GB-HBM3") for n in range(2)] + [of_model("a", "NVIDIA-A100-SXM4-80GB")]
    (answer,) = dry_run(cluster(machines), yaml.safe_load_all((EXAMPLES / "gpu-models.yaml").read_text()))
    assert sorted(name[0] for name in answer.placements.values()) == ["a", "a", "h", "h"]
