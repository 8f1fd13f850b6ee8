"""The feature gate SchedulingGatesQueueAdmission."""

import pytest

from pumice.api.keys import QUEUE_ALLOCATION_GATE as GATE
from pumice.api.objects import format_time
from pumice_scheduler.engine.decisions import LiftGates
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.promises import GateSettings
from tests.scheduler.test_queue_tree import PROPORTION, TREE, cpus, sharing, under_every_plugin
from tests.scheduler.world import PRIORITIES, World, gang, node, nodes, partitioned, queue

TIMEOUT = 600
OPTED_IN = {"annotations": {GATE: "true"}, "schedulingGates": [{"name": GATE}]}
NO_NODE = {"nodeSelector": {"pool": "new"}}


class GatedWorld(World):
    def __init__(self, *objects, config=PROPORTION):
        super().__init__(*objects, config=config)
        self.tell(GateSettings(TIMEOUT))

    def gated(self):
        assert not self.run().faults
        return {name for name, info in self.pods().items() if info.gates}

    def restart(self):
        self.engine = Engine(self.engine.configuration)
        for update in (PRIORITIES, GateSettings(TIMEOUT), *self.objects.values()):
            self.tell(update)
        return self

    def _obey(self, decision):
        if not isinstance(decision, LiftGates):
            return super()._obey(decision)
        for info in decision.pods:
            self.change_pod(info.key.name, gates=(), hints=info.hints._replace(queue_gate_lifted=format_time(self.now)))
        return None


def gated(name, size, minimum=None, queue="q", group=None, **fields):
    return gang(name, size, minimum, queue, group, **(OPTED_IN | fields))


@under_every_plugin
def test_a_gang_keeps_all_its_gates_until_its_minimum_has_room(config):
    world = GatedWorld(nodes(1), cpus("q", capability=4), gated("a", 3), gated("b", 2), config=config)
    assert (world.gated(), world.running()) == ({"b-w-0", "b-w-1"}, {"a": 3})
    assert world.groups["b"].waiting_for == "WaitingForQueue"
    assert "keep their scheduling gate: queue q is at its capability" in world.groups["b"].why_not
    assert world.engine.next_deadline() is None or world.engine.next_deadline() > world.now + 100
    assert (world.finish("a-w-0").gated(), world.running()) == (set(), {"a": 2, "b": 2})


STILL_GATED = {
    "pods beyond the minimum go one by one": ([gated("a", 6, 2)], {"a-w-4", "a-w-5"}),
    "subgroups go whole": (
        [cpus("default", capability=4), partitioned("a", 2, 3, 1, **OPTED_IN)],
        {"a-w-3", "a-w-4", "a-w-5"},
    ),
    "a gang waits for its last pod": ([gated("a", 2, 3)], {"a-w-0", "a-w-1"}),
    "another gate comes first": ([gated("a", 1, schedulingGates=[{"name": GATE}, {"name": "x"}])], {"a-w-0"}),
    "without the annotation the gate is not ours": ([gated("a", 1, annotations={})], {"a-w-0"}),
    "a closed queue has no room": ([queue("q") | {"status": {"state": "Closed"}}, gated("a", 1)], {"a-w-0"}),
    "a missing queue has none": ([gated("a", 1, queue="gone")], {"a-w-0"}),
    "a group that its queue does not admit": ([gated("a", 1, group={"minResources": {"cpu": 5}})], {"a-w-0"}),
    "gated pods hold their group's quota": (
        [gated(name, 1, group={"minResources": {"cpu": 3}}) for name in "ab"],
        {"b-w-0"},
    ),
    "the higher priority goes first": (
        [gated("a", 1, cpu=3), gated("b", 1, group={"priorityClassName": "high"}, cpu=3)],
        {"a-w-0"},
    ),
    "a fifo queue keeps its order": (
        [cpus("q", capability=4, dequeueStrategy="fifo"), gated("a", 1, cpu=3), gated("b", 1, cpu=2), gated("c", 1)],
        {"b-w-0", "c-w-0"},
    ),
}


@pytest.mark.parametrize(("objects", "want"), STILL_GATED.values(), ids=list(STILL_GATED))
def test_which_pods_keep_their_gates_in_a_queue_of_4_cpus(objects, want):
    assert GatedWorld(nodes(1), cpus("q", capability=4), *objects).gated() == want


@under_every_plugin
def test_an_autoscaler_sees_as_many_pods_as_the_capability_allows_even_without_nodes(config):
    world = GatedWorld(cpus("q", capability=2), *(gated(name, 1) for name in "abc"), config=config)
    assert world.gated() == {"c-w-0"}
    assert world.why("a-w-0").startswith("Unschedulable")


def department():
    tree = cpus("dept", capability=4), cpus("q", "dept"), cpus("sibling", "dept")
    world = GatedWorld(nodes(1), *tree, gated("a", 1, cpu=3, **NO_NODE), config=TREE)
    assert not world.gated()
    assert world.add(gang("plain", 1, queue="sibling", cpu=2), gated("b", 1, cpu=2)).gated() == {"b-w-0"}
    assert "includes room kept for pods whose scheduling gates were lifted" in world.why("plain-w-0")
    return world


def test_room_is_kept_at_every_level_until_the_node_comes():
    assert department().add(node("new", labels={"pool": "new"})).run().running() == {"a": 1}


@pytest.mark.parametrize("restart", [False, True])
def test_room_is_kept_only_until_the_timeout(restart):
    world = department().run(TIMEOUT - 20)
    if restart:
        world.restart()
    assert not world.run(10).running()
    assert world.run(10).running() == {"plain": 1, "b": 1}


def test_room_is_freed_with_the_pod_and_does_not_bind_a_higher_priority():
    assert department().remove("Pod", "a-w-0").run().running() == {"plain": 1, "b": 1}
    urgent = gang("urgent", 1, 1, "q", {"priorityClassName": "high"}, cpu=2)
    assert department().add(urgent).run().running() == {"urgent": 1}


def test_promises_follow_the_tree_and_outlast_a_new_configuration():
    world = department()
    world.engine.configure(PROPORTION)
    assert not world.run().running()
    assert world.add(cpus("q")).run().running() == {"plain": 1, "b": 1}


def test_a_broken_gang_gets_its_replacement_though_the_queue_has_closed():
    world = GatedWorld(nodes(1), cpus("q", capability=2), gated("a", 2)).run()
    world.add(queue("q") | {"status": {"state": "Closed"}}).remove("Pod", "a-w-1").add(gated("a", 2)[2])
    assert (world.gated(), world.running()) == (set(), {"a": 2})


def test_a_job_that_can_preempt_loses_its_gates_and_its_equal_does_not():
    config = sharing("proportion", actions="enqueue, allocate, preempt")
    world = GatedWorld(nodes(1), cpus("q", capability=2), gang("low", 2, 1, "q"), config=config).run()
    world.add(gated("equal", 1), gated("high", 1, group={"priorityClassName": "high"}))
    assert (world.gated(), len(world.evictions)) == ({"equal-w-0"}, 1)
    assert world.remove("Pod", *world.evictions).run().running() == {"low": 1, "high": 1}


def test_a_team_that_can_reclaim_in_its_full_department_loses_its_gates():
    config = sharing("capacity", tree=True, actions="enqueue, allocate, reclaim")
    tree = cpus("dept", deserved=2, capability=2), cpus("q", "dept", deserved=1), cpus("other", "dept", deserved=1)
    world = GatedWorld(nodes(1), *tree, gang("other", 2, 1, "other"), config=config).run()
    assert world.add(gated("a", 1), gated("b", 1)).gated() == {"b-w-0"}
    assert world.remove("Pod", *world.evictions).run().running() == {"other": 1, "a": 1}
