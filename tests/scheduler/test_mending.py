from pumice.api import keys
from pumice_scheduler.actions.mending import VACANCY_SECONDS
from tests.scheduler.world import GPU, World, configuration, gang, node, nodes, pod, pod_group, queue


def full_cluster(size=2, config=None, **old_fields):
    """`old` fills the cluster, and `new` waits for one card."""
    return World(nodes(size, gpu=1), gang("old", size, gpu=1, **old_fields), config=config).run()


def owned(world):
    for name in world.pods():
        world.change_pod(name, controller="Job")
    return world


def test_room_is_kept_until_the_replacement_has_been_created():
    world = full_cluster().add(gang("new", 1, gpu=1)).run()
    world.change_pod("old-w-1", deleting=True).run(60).remove("Pod", "old-w-1").run()
    assert world.running() == {"old": 1}
    assert world.add(pod("old-w-1", "old", gpu=1)).run().running() == {"old": 2}


def test_room_is_let_go_if_no_replacement_comes():
    world = full_cluster().add(gang("new", 1, gpu=1)).run().finish("old-w-1", phase="Failed")
    assert world.run(VACANCY_SECONDS - 1).running() == {"old": 1}
    assert world.run(2).running() == {"old": 1, "new": 1}


def test_a_member_that_succeeds_leaves_no_vacancy():
    world = full_cluster().add(gang("new", 1, gpu=1)).run()
    assert world.finish("old-w-1").run(0).running() == {"old": 1, "new": 1}


def test_a_gang_that_goes_whole_keeps_nothing():
    world = full_cluster().add(gang("new", 2, gpu=1)).run()
    assert world.remove("Pod", "old-w-0").run(0).remove("Pod", "old-w-1").run(0).running() == {"new": 2}


def test_a_higher_priority_newcomer_goes_first():
    world = full_cluster().add(gang("new", 1, gpu=1, group={"priorityClassName": "high"})).run()
    assert world.remove("Pod", "old-w-1").add(pod("old-w-1", "old", gpu=1)).run().running() == {"old": 1, "new": 1}


def test_mending_outranks_the_order_and_the_shares_of_queues():
    world = full_cluster().add(queue("other", 100, priority=9), gang("new", 1, queue="other", gpu=1)).run()
    assert world.remove("Pod", "old-w-1").add(pod("old-w-1", "old", gpu=1)).run().running() == {"old": 2}


def test_mending_needs_no_new_admission_even_in_a_closed_queue():
    world = full_cluster(group={"minResources": {GPU: 2}})
    world.add(queue("default") | {"status": {"state": "Closing"}}).remove("Pod", "old-w-1").run()
    assert world.phase("old") == "Unknown"
    assert world.add(pod("old-w-1", "old", gpu=1)).run().phase("old") == "Running"


def test_mending_never_passes_a_capability():
    world = full_cluster().add(queue("default", capability={GPU: 1})).remove("Pod", "old-w-1")
    assert world.add(pod("old-w-1", "old", gpu=1)).run().running() == {"old": 1}


def test_a_gang_found_half_bound_at_start_is_mended_first():
    half = [pod_group("half", 2), pod("half-0", "half", gpu=1, nodeName="n0"), pod("half-1", "half", gpu=1)]
    assert World(nodes(2, gpu=1), gang("older", 1, gpu=1), half).run().running() == {"half": 2}


def lose_two_with_room_for_one(world):
    world.remove("Pod", "old-w-1", "old-w-2").remove("Node", "n2")
    return world.add(pod("old-w-1", "old", gpu=1), pod("old-w-2", "old", gpu=1), gang("new", 1, gpu=1))


def test_part_of_the_room_is_kept_until_the_rest_comes():
    world = lose_two_with_room_for_one(full_cluster(3)).run(200)
    assert world.running() == {"old": 1}
    assert world.add(node("n2", gpu=1)).run().running() == {"old": 3}


def test_a_gang_that_is_not_mended_in_time_says_so_and_stops_holding_room():
    world = lose_two_with_room_for_one(owned(full_cluster(3))).run(310)
    assert world.running() == {"old": 1, "new": 1}
    assert "was not mended within 5m0s" in world.groups["old"].why_not
    assert not world.evictions


def test_it_says_so_too_when_it_waits_for_a_deletion_that_never_ends():
    world = full_cluster().change_pod("old-w-1", deleting=True).add(pod("replacement", "old", gpu=1)).run(310)
    assert "was not mended within 5m0s: the room that it needs is still being released" in world.groups["old"].why_not


RELEASING = configuration(allocate={"mendTimeout": "30s", "releaseUnmended": True})


def test_it_can_be_set_to_give_its_nodes_back():
    world = lose_two_with_room_for_one(owned(full_cluster(3, RELEASING)))
    assert not world.run(29).evictions
    assert world.run(2).evictions == ["old-w-0"]


def test_pods_that_nobody_would_create_again_are_not_given_back():
    assert not lose_two_with_room_for_one(full_cluster(3, RELEASING)).run(60).evictions


def test_critical_pods_are_not_given_back():
    world = owned(full_cluster(3, RELEASING, priorityClassName="system-node-critical"))
    assert not lose_two_with_room_for_one(world).run(60).evictions


def test_a_bind_that_is_refused_once_keeps_its_room():
    refusals = ["old-w-1"]
    refuse = lambda name: name in refusals and not refusals.clear()  # noqa: E731
    world = World(nodes(2, gpu=1), gang("old", 2, gpu=1), gang("new", 1, gpu=1), refuse=refuse)
    assert world.run().running() == {"old": 2}


def test_a_pod_that_keeps_being_refused_backs_off_says_why_and_hogs_no_room():
    world = World(nodes(2, gpu=1), gang("old", 2, gpu=1), gang("new", 1, gpu=1), refuse=lambda name: name == "old-w-1")
    assert world.run(5).running() == {"old": 1, "new": 1}
    assert world.why("old-w-1") == "SchedulerError: failed to bind to node n1: denied by a webhook"


def test_binds_that_fail_do_not_start_the_timeout_anew():
    world = World(nodes(2, gpu=1), gang("old", 2, gpu=1), config=RELEASING, refuse=lambda name: name == "old-w-1")
    assert not owned(world).run(29).evictions
    assert world.run(5).evictions == ["old-w-0"]


def test_the_wait_between_refused_binds_doubles():
    world = World(nodes(1), gang("a", 1), refuse=lambda _: True).run(62)
    assert len(world.binds) == 6  # at 0, 1, 3, 7, 15 and 31 s


def test_a_gang_that_stops_being_mended_is_seen_by_an_action_that_comes_earlier():
    config = configuration("enqueue, backfill, allocate")
    world = World(nodes(1, pods=2), gang("j", 2, cpu=None), config=config).run().remove("Pod", "j-w-1").run()
    world.remove("Pod", "j-w-0").add(gang("j", 2, cpu=None))
    assert world.run().running() == {"j": 2}


def test_a_new_pod_fills_a_vacancy_of_its_own_role():
    def member(role):
        return pod(role, "j", gpu=1, annotations={keys.TASK_SPEC: role})

    world = World(nodes(3, gpu=1), pod_group("j", 3), member("a"), member("b"), member("c")).run()
    world.remove("Pod", "a", "b").add(member("b")).run(0)
    (job,) = world.engine.state.jobs.values()
    assert [vacancy.stand_in.info.role for vacancy in job.vacancies.values()] == ["a"]
