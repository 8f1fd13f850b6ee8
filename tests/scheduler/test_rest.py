"""The engine does work only when something can come of it."""

import pytest

from pumice.api import keys
from pumice_scheduler.actions.placement import Placement
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.policy import Policy
from tests.scheduler.world import World, gang, node, nodes, pod, pod_group, queue


@pytest.fixture
def turns(monkeypatch):
    """The names of the jobs that were given a turn at the nodes."""
    names, turn = [], Placement.turn
    monkeypatch.setattr(Placement, "turn", lambda self: names.append(self._job.key.name) or turn(self))
    return names


def test_a_backlog_leaves_no_deadline():
    world = World(nodes(2), *(gang(f"j{index}", 2, cpu=9 + index) for index in range(20))).run()
    assert len(world.waits) == 40
    assert world.engine.next_deadline() is None


def test_only_one_of_many_twins_is_tried(turns):
    World(nodes(2, gpu=1), *(gang(f"j{index}", 2, gpu=1) for index in range(50))).run()
    assert turns == ["j0", "j1"]


def test_an_arrival_does_not_wake_the_backlog(turns):
    world = World(nodes(2), *(gang(f"j{index}", 1, gpu=1 + index) for index in range(20))).run()
    turns.clear()
    assert world.add(gang("new", 1)).run().running() == {"new": 1}
    assert turns == ["new"]


def test_freed_room_does_not_wake_a_job_that_needs_another_kind_of_node(turns):
    world = World(nodes(1), gang("busy", 1), gang("fussy", 1, nodeSelector={"disk": "ssd"})).run()
    turns.clear()
    world.finish("busy-w-0").run()
    assert not turns
    assert world.add(node("n0", labels={"disk": "ssd"})).run().running() == {"fussy": 1}


def test_a_new_node_does_not_wake_a_job_that_its_capability_holds(turns):
    world = World(nodes(1), queue("q", capability={"cpu": 1}), gang("j", 1, queue="q", cpu=2)).run()
    turns.clear()
    world.add(node("more")).run()
    assert not turns
    assert world.add(queue("q", capability={"cpu": 2})).run().running() == {"j": 1}


def calls(monkeypatch, owner, name):
    made, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: made.append(name) or method(*arguments))
    return made


def test_a_growing_job_does_not_count_all_its_roles_for_each_pod(monkeypatch):
    roles = [f"r{index}" for index in range(200)]
    members = [pod(f"j-{r}-{i}", "j", cpu="1m", annotations={keys.TASK_SPEC: r}) for r in roles for i in range(2)]
    counts = calls(monkeypatch, Job, "count")
    world = World(nodes(4), pod_group("j", 200, minTaskMember=dict.fromkeys(roles, 1)), members).run()
    assert world.running() == {"j": 400}
    assert len(counts) < 30 * 400


def test_pods_that_wait_for_deletions_are_not_all_sorted_again_for_each_one(monkeypatch):
    world = World(nodes(4, gpu=50), gang("old", 200, cpu=None, gpu=1)).run()
    for name in world.pods():
        world.change_pod(name, deleting=True)
    orders = calls(monkeypatch, Policy, "task_order")
    assert "once resource is released" in world.add(gang("j", 200, 0, cpu=None, gpu=1)).run().why("j-w-199")
    assert len(orders) < 30 * 200
