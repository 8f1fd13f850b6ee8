import pytest

from pumice.api import keys
from tests.scheduler.world import World, configuration, gang, node, nodes, pod, pod_group


def role(name, group, role_name, **fields):
    return pod(name, group, annotations={keys.TASK_SPEC: role_name}, **fields)


def foreign(name, node_name, **fields):
    return pod(name, schedulerName="other", nodeName=node_name, **fields)


WHO_RUNS = {
    "a gang that fits starts whole": ([nodes(2, gpu=2), gang("a", 4, gpu=1)], {"a": 4}),
    "a gang that is one node short binds nothing": ([nodes(3, gpu=1), gang("a", 4, gpu=1)], {}),
    "of two gangs that each need everything, the older starts": (
        [nodes(4, gpu=1), gang("b", 4, gpu=1), gang("a", 4, gpu=1)],
        {"b": 4},
    ),
    "a higher priority goes before an older job": (
        [nodes(2, gpu=1), gang("old", 2, gpu=1), gang("urgent", 2, gpu=1, group={"priorityClassName": "high"})],
        {"urgent": 2},
    ),
    "a blocked gang does not hold up the jobs behind it": (
        [nodes(2, gpu=1), gang("big", 3, gpu=1), gang("small", 1, gpu=1)],
        {"small": 1},
    ),
    "an elastic job grows as far as there is room": ([nodes(3, gpu=1), gang("a", 5, 2, gpu=1)], {"a": 3}),
    "minimums come before anybody's surplus": (
        [nodes(4, gpu=1), gang("a", 4, 1, gpu=1), gang("b", 3, gpu=1)],
        {"a": 1, "b": 3},
    ),
    "surplus is shared by dominant share": (
        [node("n", cpu=9, memory="18Gi"), gang("a", 9, 1, cpu=1, memory="4Gi"), gang("b", 9, 1, cpu=3, memory="1Gi")],
        {"a": 3, "b": 2},
    ),
    "a gang whose pods are not all there waits for them": ([nodes(4), gang("a", 3, 4)], {}),
    "gated pods do not count": (
        [nodes(4), gang("a", 1, 2), pod("a-w-1", "a", schedulingGates=[{"name": "later"}])],
        {},
    ),
    "other schedulers' pods take room": ([node("n", cpu=4), foreign("f", "n", cpu=3), gang("a", 2)], {"": 1}),
    "a role's minimum must be met": (
        [
            node("n", cpu=4),
            pod_group("a", 2, minTaskMember={"ps": 1, "worker": 1}),
            role("ps", "a", "ps", cpu=8),
            *(role(f"w{index}", "a", "worker") for index in range(3)),
        ],
        {},
    ),
    "role minimums above minMember are switched off": (
        [
            node("n", cpu=4),
            pod_group("a", 1, minTaskMember={"ps": 1, "worker": 1}),
            role("ps", "a", "ps", cpu=8),
            role("w", "a", "worker"),
        ],
        {"a": 1},
    ),
    "surplus of one role does not crowd out another's minimum": (
        [
            node("n", cpu=4),
            pod_group("a", 2, minTaskMember={"ps": 1, "worker": 1}),
            *(role(f"w{index}", "a", "worker") for index in range(3)),
            role("ps", "a", "ps", cpu=3),
        ],
        {"a": 2},
    ),
    "an uneven gang finds its only layout": (
        [node("large", cpu=53), node("small", cpu=31), pod_group("a", 2), pod("x", "a", cpu=30), pod("y", "a", cpu=50)],
        {"a": 2},
    ),
    "a small pod that needs one node gets it": (
        [
            node("n0", cpu=4, labels={"disk": "ssd"}),
            node("n1", cpu=4),
            pod_group("a", 2),
            pod("large", "a", cpu=4),
            pod("fussy", "a", cpu=1, nodeSelector={"disk": "ssd"}),
        ],
        {"a": 2},
    ),
    "a partial minimum is met with the small pods": (
        [node("n", cpu=4), pod_group("a", 2), pod("x", "a", cpu=4), pod("y", "a", cpu=2), pod("z", "a", cpu=2)],
        {"a": 2},
    ),
    "pods without requests need only a pod slot": ([node("n", cpu=0), gang("a", 3, cpu=None)], {"a": 3}),
    "a gang without requests is whole too": ([node("n", pods=2), gang("a", 3, cpu=None)], {}),
    "a mixed gang waits for its pod without requests": (
        [nodes(1), gang("a", 1, 2), pod("a-w-1", "a", cpu=None, nodeSelector={"no": "such"})],
        {},
    ),
    "a mixed job gets its surplus of both kinds": (
        [nodes(1), gang("a", 2, 1), pod("x", "a", cpu=None), pod("y", "a", cpu=None)],
        {"a": 4},
    ),
    "a request beyond int64 fits nowhere and harms nobody": (
        [nodes(1), gang("huge", 2, 1, memory="9E"), gang("a", 1)],
        {"a": 1},
    ),
    "absurd pods on a node leave it full, not empty": (
        [
            nodes(1),
            *(foreign(f"f{index}", "n0", cpu=None, memory="4Ei") for index in range(4)),
            gang("a", 1, memory="1Gi"),
        ],
        {"": 4},
    ),
}


@pytest.mark.parametrize(("objects", "want"), WHO_RUNS.values(), ids=list(WHO_RUNS))
def test_who_runs(objects, want):
    assert World(*objects).run().running() == want


def test_a_gang_is_bound_in_one_commit_and_then_one_pod_at_a_time():
    assert [len(bind) for bind in World(nodes(1), gang("a", 5, 3)).run().binds] == [3, 1, 1]


def test_pods_go_by_priority_and_then_by_index():
    members = [pod(f"a-w-{index}", "a") for index in (10, 9, 2)]
    first = pod("a-w-99", "a", annotations={keys.TASK_PRIORITY: "5"})
    assert World(nodes(1), pod_group("a", 1), members, first).run().binds == [
        ["a-w-99"],
        ["a-w-2"],
        ["a-w-9"],
        ["a-w-10"],
    ]


def test_without_the_gang_plugin_pods_start_one_by_one():
    assert World(
        nodes(3, gpu=1), gang("a", 4, gpu=1), config=configuration(tiers=[["predicates"]])
    ).run().running() == {"a": 3}


def test_without_backfill_pods_without_requests_wait_and_say_so():
    world = World(nodes(1), gang("a", 1, cpu=None), config=configuration("enqueue, allocate")).run()
    assert not world.placed()
    assert "backfill" in world.why("a-w-0")


def test_a_node_that_is_free_now_beats_one_that_is_being_vacated():
    fuller_is_better = configuration(tiers=[["gang", "binpack"]])
    world = World(node("busy", cpu=8), node("free", cpu=64), foreign("f", "busy", cpu=8), config=fuller_is_better)
    assert world.change_pod("f", deleting=True).add(gang("a", 1, cpu=4)).run().placed("a") == {"a-w-0": "free"}


def test_a_gang_that_waits_for_a_deletion_keeps_its_room_from_younger_jobs():
    world = World(nodes(2, gpu=1), foreign("f", "n0", gpu=1)).change_pod("f", deleting=True)
    world.add(gang("a", 2, gpu=1)).run().add(gang("b", 1, gpu=1)).run()
    assert world.placed() == {"f": "n0"}
    assert "once resource is released" in world.why("a-w-1")
    assert world.remove("Pod", "f").run().running() == {"a": 2}


def test_room_that_a_gang_no_longer_holds_goes_to_the_next():
    world = World(nodes(2, gpu=1), foreign("f", "n0", gpu=1)).change_pod("f", deleting=True)
    world.add(gang("a", 2, gpu=1), gang("b", 1, gpu=1)).run()
    assert world.remove("PodGroup", "a").run().placed("b") == {"b-w-0": "n1"}


def test_surplus_that_waits_for_a_deletion_is_bound_after_it():
    world = World(nodes(2, gpu=1), foreign("f", "n0", gpu=1)).change_pod("f", deleting=True)
    assert world.add(gang("a", 2, 1, gpu=1)).run().running() == {"": 1, "a": 1}
    assert world.remove("Pod", "f").run().running() == {"a": 2}


def test_a_nominated_node_is_tried_first():
    world = World(nodes(3), gang("a", 1)).change_pod("a-w-0", nominated_node="n2")
    assert world.run().placed() == {"a-w-0": "n2"}


def test_an_event_from_before_the_bind_does_not_free_the_room():
    world = World(node("n", gpu=1), gang("a", 1, gpu=1), gang("b", 1, gpu=1))
    stale = world.objects["Pod", "a-w-0"]
    world.step()
    world.engine.apply([stale], world.now)
    later = []
    world.engine.run_cycle(later.append)
    assert world.binds == [["a-w-0"]]
    assert not later


def test_a_pod_that_is_resized_down_frees_room():
    world = World(node("n", cpu=4), foreign("f", "n", cpu=4), gang("a", 1)).run()
    assert world.add(foreign("f", "n", cpu=3)).run().placed("a")


def test_a_plugin_that_fails_on_one_job_stops_no_other(monkeypatch):
    def pre_filter(_, task):
        return {"good": None}[task.info.group]

    monkeypatch.setattr("pumice_scheduler.plugins.predicates.Predicates.pre_filter", pre_filter)
    world = World(nodes(1), gang("bad", 2), gang("good", 2)).run()
    assert world.running() == {"good": 2}
    assert world.why("bad-w-0").startswith("SchedulerError")
    assert "KeyError('bad')" in world.why("bad-w-0")


def test_surplus_pods_do_not_take_the_room_of_an_equal_pod_that_a_role_needs():
    workers = [role(f"worker{index}", "j", "worker", gpu=1) for index in range(3)]
    group = pod_group("j", 2, minTaskMember={"worker": 1, "chief": 1})
    world = World(nodes(2, gpu=1), group, workers, role("chief", "j", "chief", gpu=1)).run()
    assert world.placed().keys() == {"worker0", "chief"}


def test_a_pod_becomes_schedulable_when_its_room_has_been_released():
    world = World(nodes(1, gpu=1), gang("old", 1, gpu=1)).run().change_pod("old-w-0", deleting=True)
    world.add(pod_group("j", 2), pod("first", "j", gpu=1), pod("second", "j", cpu=99)).run()
    assert world.why("first").startswith("Unschedulable")
    assert world.remove("Pod", "old-w-0").run().why("first").startswith("Schedulable")


def test_a_role_is_checked_again_when_it_loses_a_pod_or_its_minimum_grows():
    def group(**minimums):
        return pod_group("j", 2, minTaskMember=minimums)

    world = World(nodes(1), group(a=1, b=1), role("a0", "j", "a"), role("a1", "j", "a"), role("b0", "j", "b")).run()
    assert world.groups["j"].ready
    assert not world.add(group(b=2)).run().groups["j"].ready
    assert world.add(group(a=1, b=1)).run().groups["j"].ready
    assert not world.remove("Pod", "b0").run().groups["j"].ready
