"""The engine does work only when something can come of it."""

import pytest

from pumice_scheduler.actions.placement import Placement
from tests.scheduler.world import World, gang, node, nodes, queue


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
