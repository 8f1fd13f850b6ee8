"""Freed room goes to the job that it was freed for."""

from pumice_scheduler.engine.inputs import EvictionFailed
from tests.scheduler.eviction.arena import PREEMPT, RECLAIM, Arena, job, tiers
from tests.scheduler.world import GPU, configuration, node, nodes, pod, queue


def evicting(**options):
    """Two victims are terminating for the two pods of a claimant."""
    victims = [job(f"a{i}", 1, on=[f"n{i}"], gpu=1) for i in range(2)]
    arena = Arena(nodes(2, gpu=1), *victims, job("urgent", 2, "high", gpu=1), **options).run()
    assert sorted(arena.evictions) == ["a0-w-0", "a1-w-0"]
    return arena


def test_the_claimant_is_nominated_and_says_what_it_waits_for():
    arena = evicting()
    assert sorted(arena.nominations().values()) == ["n0", "n1"]
    assert "held for it: 2 pods have yet to terminate" in arena.groups["urgent"].why_not
    assert "once resource is released" in arena.why("urgent-w-0")
    assert arena.run(3600).engine.next_deadline() is None


def test_room_is_held_against_any_priority_while_other_victims_terminate():
    arena = evicting().terminate("a0-w-0").add(job("rival", 1, "top", gpu=1, preemptionPolicy="Never")).run(3600)
    assert arena.running() == {"a1": 1}
    assert arena.terminate().run().running() == {"urgent": 2}
    assert len(arena.evictions) == 2


def test_the_hold_outlasts_a_restart():
    arena = evicting().terminate("a0-w-0").add(job("rival", 1, "top", gpu=1, preemptionPolicy="Never")).restart().run()
    assert arena.terminate().restart().run().running() == {"urgent": 2}
    assert len(arena.evictions) == 2


def test_nominations_whose_evictions_were_never_sent_are_given_up():
    arena = evicting()
    for name in arena.evictions:
        arena.change_pod(name, deleting=False)
    assert arena.restart().play().running() == {"urgent": 2}


def test_the_hold_outranks_the_mending_of_the_victims_gang():
    queues = queue("a", deserved={GPU: "2"}), queue("b", deserved={GPU: "2"})
    borrower = job("borrower", 4, "top", queue="a", on=["n0"] * 4, gpu=1)
    config = configuration(RECLAIM, tiers("capacity"))
    arena = Arena(node("n0", gpu=4), *queues, borrower, job("c", 2, queue="b", gpu=1), config=config).run()
    arena.terminate(arena.evictions[0]).run()
    assert arena.play().running() == {"borrower": 2, "c": 2}
    assert len(arena.evictions) == 2


def test_freed_quota_is_held_too():
    objects = [job(name, 1, queue="q", on=["n0"], gpu=1) for name in "ab"]
    arena = Arena(
        node("n0", gpu=2), queue("q", capability={GPU: "2"}), *objects, job("urgent", 1, "high", queue="q", gpu=2)
    )
    arena.run().add(node("small", gpu=1)).terminate("a-w-0").run()
    assert "a" not in arena.running()
    assert arena.terminate().run().running() == {"urgent": 1}


def test_a_claimant_starts_at_once_on_room_that_comes_free_elsewhere():
    arena = evicting().add(node("new", gpu=2)).run()
    assert set(arena.placed("urgent").values()) == {"new"}


def test_a_claimant_whose_node_is_lost_looks_again():
    arena = evicting().add(node("n0", gpu=1, unschedulable=True)).run()
    assert not arena.nominations()
    arena.add(node("n2", gpu=1), job("a2", 1, on=["n2"], gpu=1)).play()
    assert sorted(arena.placed("urgent").values()) == ["n1", "n2"]


def test_room_that_another_scheduler_took_is_no_longer_held():
    arena = evicting().terminate().add(pod("foreign", gpu=1, nodeName="n0")).run()
    assert not arena.nominations()
    assert len(arena.placed("a")) == 1


def test_a_deleted_claimant_gives_the_room_up():
    arena = evicting().remove("Pod", "urgent-w-0", "urgent-w-1").remove("PodGroup", "urgent").terminate().run()
    assert arena.running() == {"a0": 1, "a1": 1}
    assert not arena.faults


def test_the_timeout_counts_from_when_the_last_victim_is_gone():
    config = configuration(PREEMPT, preempt={"holdTimeout": "30s"})
    arena = evicting(config=config, refuse=lambda name: name.startswith("urgent"))
    arena.run(3600).terminate().run(29)
    assert (arena.running(), len(arena.nominations())) == ({}, 2)
    assert arena.run(3600).running() == {"a0": 1, "a1": 1}
    assert not arena.nominations()
    assert len(arena.evictions) == 2


def test_after_a_failed_eviction_another_victim_is_chosen():
    victims = [job(f"a{i}", 1, on=[f"n{i}"], gpu=1) for i in range(2)]
    arena = Arena(nodes(2, gpu=1), *victims, job("urgent", 1, "high", gpu=1)).run()
    arena.change_pod("a1-w-0", deleting=False).tell(EvictionFailed(arena.objects["Pod", "a1-w-0"].uid)).play()
    assert (arena.evictions, arena.running()) == (["a1-w-0", "a0-w-0"], {"a1": 1, "urgent": 1})


def test_nobody_is_evicted_for_room_that_is_being_released_anyway():
    arena = Arena(nodes(2, gpu=1), job("a", 1, on=["n0"], gpu=1), job("b", 1, on=["n1"], gpu=1)).run()
    arena.change_pod("a-w-0", deleting=True).add(job("urgent", 1, "high", gpu=1)).play()
    assert (arena.evictions, arena.running()) == ([], {"b": 1, "urgent": 1})


def test_two_claimants_get_different_victims():
    victims = [job(f"a{i}", 1, on=["n0"], gpu=1) for i in range(3)]
    arena = Arena(node("n0", gpu=3), *victims, job("u", 1, "high", gpu=1), job("v", 1, "high", gpu=1)).play()
    assert (arena.running(), len(arena.evictions)) == ({"a0": 1, "u": 1, "v": 1}, 2)


def test_room_that_a_broken_gang_of_lower_priority_holds_is_taken_without_an_eviction():
    arena = Arena(nodes(2, gpu=1), job("broken", 3, on=["n0"], gpu=1)).run()
    assert arena.add(job("urgent", 1, "high", gpu=1)).play().running() == {"broken": 1, "urgent": 1}
    assert not arena.evictions


def test_a_job_that_found_no_victim_looks_again_when_one_appears():
    arena = Arena(node("n0", gpu=1), job("a", 1, "high", on=["n0"], gpu=1), job("urgent", 1, "high", gpu=1)).run(60)
    assert arena.add(job("a", 1, "low")[0]).play().running() == {"urgent": 1}
