import pytest

from pumice.api.podgroup import PodGroupStatus
from pumice.api.resources import parse_resources
from pumice_scheduler.engine.reasons import Code, Wait, kind_of
from pumice_scheduler.shell.caches import Unscheduled
from pumice_scheduler.shell.patches import group_patch, pod_patch, queue_patch
from tests.scheduler.world import GPU, START, World, gang, node, nodes, pod, pod_group, queue


def test_a_gang_that_is_short_of_room_says_so_in_volcanos_words():
    world = World(nodes(2, cpu=1), gang("j", 3)).run()
    assert world.groups["j"].why_not == (
        "1/3 tasks in gang unschedulable: pod group is not ready, 3 Pending, 3 minAvailable; "
        "Pending: 1 Unschedulable, 2 Schedulable. Origin reason is j-w-2: 0/2 nodes are unavailable: "
        "2 Insufficient cpu. The pod asks for 1 cpu (they have at most 0 free)."
    )
    assert world.why("j-w-0") == (
        "Schedulable: Pod default/j-w-0 can possibly be assigned to n0, once minAvailable is satisfied"
    )


CAPPED = queue("q", capability={"cpu": 1})
CAUSES = {
    "a capability, at placement": (
        [CAPPED, gang("j", 2, 1, "q")],
        Code.WAITING_FOR_QUEUE,
        "queue q is at its capability: it has 1 of 1 cpu and this needs 1 more",
    ),
    "a capability, with a gang that it cuts short": (
        [CAPPED, gang("j", 3, 3, "q")],
        Code.WAITING_FOR_QUEUE,
        "queue q is at its capability",
    ),
    "a capability, at admission": (
        [CAPPED, gang("j", 2, 2, "q", {"minResources": {"cpu": 2}})],
        Code.WAITING_FOR_QUEUE,
        "queue resource quota insufficient: insufficient cpu. Queue q is limited by its capability",
    ),
    "a cluster that is too small, at admission": (
        [gang("j", 2, 2, group={"minResources": {GPU: 2}})],
        Code.UNSCHEDULABLE,
        "resource in cluster is overused: overused nvidia.com/gpu",
    ),
    "a share that more nodes would raise": (
        [queue("q"), gang("other", 8, 8, "q"), gang("j", 2, 1, cpu=3)],
        Code.UNSCHEDULABLE,
        "queue default is at its share of the cluster: it has 3 of 4 cpu and this needs 3 more",
    ),
    "a closed queue": (
        [queue("q") | {"status": {"state": "Closed"}}, gang("j", 2, 2, "q")],
        Code.WAITING_FOR_QUEUE,
        "queue q is Closed, not Open",
    ),
    "a missing queue": ([gang("j", 2, 2, "typo")], Code.WAITING_FOR_QUEUE, "queue typo does not exist"),
    "a missing group": ([pod("j-w-1", "j")], Code.WAITING_FOR_POD_GROUP, "PodGroup default/j does not exist"),
    "no group at all": ([pod("j-w-1")], Code.WAITING_FOR_POD_GROUP, "the pod has no PodGroup yet"),
    "too few pods": ([gang("j", 2, 3)], Code.UNSCHEDULABLE, "the gang needs 3 pods and has 2 that can run"),
}


@pytest.mark.parametrize(("objects", "code", "text"), CAUSES.values(), ids=list(CAUSES))
def test_a_waiting_pod_names_its_cause(objects, code, text):
    wait = World(nodes(1), *objects).run().waits["j-w-1"]
    assert wait.code is code
    assert text in wait.message


def test_a_group_without_pods_says_why_it_is_not_admitted():
    report = World(nodes(1), CAPPED, pod_group("j", 2, "q", minResources={"cpu": 2})).run().groups["j"]
    assert report.phase == "Pending"
    assert "it has 0 of 1 cpu and this needs 2 more" in report.why_not


def test_only_the_first_of_twins_is_told_of_the_free_room():
    world = World(nodes(1, gpu=1), gang("a", 2, gpu=1), gang("b", 2, gpu=1)).run()
    assert [name for name, wait in world.waits.items() if wait.code is Code.SCHEDULABLE] == ["a-w-0"]


def test_a_reason_follows_the_cluster():
    world = World(nodes(1), gang("a", 1, gpu=1), gang("b", 1, gpu=1)).run()
    world.add(node("n0", gpu=2, unschedulable=True)).run()
    assert "were unschedulable" in world.why("a-w-0")
    assert "were unschedulable" in world.why("b-w-0")


def test_a_gang_whose_pods_arrive_promptly_is_never_called_unschedulable():
    group, *members = gang("j", 8)
    world = World(nodes(1), group)
    for member in members:
        assert not world.add(member).run(0.2).waits
    assert len(world.placed()) == 8


PHASES = {
    "running": (lambda world: world, "Running", (2, 0, 0)),
    "one has succeeded": (lambda world: world.finish("j-w-0"), "Running", (1, 1, 0)),
    "one has failed": (lambda world: world.finish("j-w-0", phase="Failed"), "Unknown", (1, 0, 1)),
    "all have ended": (lambda world: world.finish("j-w-0").finish("j-w-1", phase="Failed"), "Completed", (0, 1, 1)),
    "all are gone": (lambda world: world.remove("Pod", "j-w-0", "j-w-1"), "Inqueue", (0, 0, 0)),
}


@pytest.mark.parametrize(("happen", "phase", "counts"), PHASES.values(), ids=list(PHASES))
def test_phase_and_counts(happen, phase, counts):
    report = happen(World(nodes(1), gang("j", 2)).run()).run().groups["j"]
    assert (report.phase, (report.running, report.succeeded, report.failed)) == (phase, counts)


def test_a_group_with_no_minimum_and_no_pods_is_not_completed():
    assert World(pod_group("j", 0)).run().phase("j") == "Inqueue"


KINDS = {
    "other numbers": ("0/8 nodes: 8 Insufficient cpu (1500m free).", "0/11 nodes: 11 Insufficient cpu (2 free).", True),
    "another order": ("1 Insufficient cpu, 2 Insufficient memory", "10 Insufficient memory, 9 Insufficient cpu", True),
    "another example": ("can possibly be assigned to n1, once", "can possibly be assigned to gpu-7, once", True),
    "another resource": ("8 Insufficient cpu", "8 Insufficient nvidia.com/gpu", False),
    "another queue": ("queue team-1 is full", "queue team-2 is full", False),
}


@pytest.mark.parametrize(("one", "other", "same"), KINDS.values(), ids=list(KINDS))
def test_kinds_of_reason(one, other, same):
    assert (kind_of(one) == kind_of(other)) is same


def test_a_pod_is_rewritten_only_for_another_kind_of_reason():
    written = Unscheduled("Unschedulable", "0/8 nodes are unavailable: 8 Insufficient cpu.")
    assert pod_patch(written, Wait("0/9 nodes are unavailable: 9 Insufficient cpu."), START) is None
    assert pod_patch(written, Wait(written.message, Code.WAITING_FOR_QUEUE), START)["conditions"][0]["reason"] == (
        "WaitingForQueue"
    )


def patched(status, report):
    patch = group_patch(PodGroupStatus.model_validate(status), report, START) or {}
    return {field: value for field, value in (status | patch).items() if value is not None}


def test_the_later_condition_holds_even_within_one_second_and_foreign_ones_stay():
    world = World(gang("j", 1)).run()
    waiting = patched({"conditions": [{"type": "Theirs", "status": "False"}]}, world.groups["j"])
    running = patched(waiting, world.add(nodes(1)).run().groups["j"])
    theirs, unschedulable, scheduled = running["conditions"]
    assert (running["phase"], running["running"], theirs) == ("Running", 1, {"type": "Theirs", "status": "False"})
    assert scheduled["lastTransitionTime"] > unschedulable["lastTransitionTime"]
    assert group_patch(PodGroupStatus.model_validate(running), world.groups["j"], START + 60) is None


def test_an_admitted_group_without_pods_drops_its_old_reason():
    world = World(pod_group("j", 1, minResources={"cpu": 1})).run()
    assert patched(patched({}, world.groups["j"]), world.add(nodes(1)).run().groups["j"]) == {"phase": "Inqueue"}


def test_a_queues_allocation_is_compared_by_value_and_loses_what_it_no_longer_has():
    current = parse_resources({"cpu": "1500m", "memory": "1024Mi", GPU: "1"})
    assert queue_patch(current, {"cpu": 1500, "memory": 2**30, GPU: 1}) is None
    assert queue_patch(current, {}) == {"allocated": {"cpu": "0", "memory": "0", GPU: None}}


def test_a_group_whose_minimum_has_finished_still_says_why_the_rest_waits():
    world = World(nodes(1, gpu=1), gang("waves", 2, minimum=1, gpu=1)).run()
    world.add(queue("default", capability={GPU: 0})).finish("waves-w-0").run()
    assert "capability" in world.groups["waves"].why_not
