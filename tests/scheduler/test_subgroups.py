import pytest

from pumice.api import keys
from pumice_scheduler.actions.mending import VACANCY_SECONDS
from tests.scheduler.world import GPU, World, configuration, gang, member, node, nodes, partitioned, pod_group, policy


def indexes(world, job="j"):
    return sorted(int(name.rpartition("-")[2]) for name in world.placed(job))


# Three subgroups of two pods: cards, minSubGroups, minMember, and the commits that follow.
STARTS = {
    "all that is needed goes at once, then a subgroup a turn": (6, 2, 4, [[0, 1, 2, 3], [4, 5]]),
    "a further subgroup starts whole or not at all": (5, 2, 4, [[0, 1, 2, 3]]),
    "too few subgroups fit": (3, 2, 0, []),
    "minSubGroups binds without minMember": (4, 2, 1, [[0, 1, 2, 3]]),
    "minMember is made up of whole subgroups": (6, 0, 3, [[0, 1, 2, 3], [4, 5]]),
    "and half of one does not count": (3, 0, 3, []),
    "with no minimum at all they are still whole": (3, 0, 0, [[0, 1]]),
}


@pytest.mark.parametrize(("cards", "subgroups", "pods", "want"), STARTS.values(), ids=list(STARTS))
def test_what_starts(cards, subgroups, pods, want):
    world = World(nodes(cards, gpu=1), partitioned("j", 3, 2, subgroups, pods, gpu=1)).run()
    assert world.binds == [[f"j-w-{index}" for index in commit] for commit in want]


def test_the_messages_name_the_subgroup_and_more_room_starts_it():
    world = World(nodes(3, gpu=1), partitioned("j", 2, 2, 1, gpu=1)).run()
    want = (
        "Unschedulable: subgroup w/1 needs 2 more pods at once, and 1 can be placed: "
        f"0/3 nodes are unavailable: 3 Insufficient {GPU}"
    )
    assert world.why("j-w-2").startswith(want)
    assert world.why("j-w-3").startswith(want)
    assert world.phase("j") == "Running"
    assert indexes(world.add(node("more", gpu=1)).run()) == [0, 1, 2, 3]


def test_pods_of_different_subgroups_do_not_make_a_gang_valid():
    group, *pods = partitioned("j", 2, 2, 1)
    world = World(nodes(1), group, pods[0], pods[2]).run()
    assert 'the gang needs 1 subgroups of 2 pods for policy "w" and has 0 that can run' in world.groups["j"].why_not
    assert indexes(world.add(pods[3]).run()) == [2, 3]
    assert world.why("j-w-0") == "Unschedulable: subgroup w/0 needs 2 pods and has 1 that can run"


def test_a_subgroup_that_does_not_fit_leaves_the_room_to_a_later_one():
    pods = [member("j", index, index // 2, gpu=2 if index < 2 else 1) for index in range(4)]
    assert indexes(World(node("a", gpu=3), pod_group("j", 2, subGroupPolicy=[policy(2, 1)]), pods).run()) == [2, 3]


def test_each_policy_gets_its_minimum_before_any_gets_more():
    group = pod_group("j", 0, subGroupPolicy=[policy(2, 1, "a"), policy(2, 1, "b")])
    pods = [member("j", index, index // 2, role, gpu=1) for role in "ab" for index in range(4)]
    assert sorted(World(nodes(5, gpu=1), group, pods).run().placed()) == ["j-a-0", "j-a-1", "j-b-0", "j-b-1"]


COVERAGE = {
    "a selector alone makes one subgroup": ({"labelSelector": {"matchLabels": {keys.TASK_SPEC: "w"}}}, 0),
    "keys alone cover every pod that has them": ({"matchLabelKeys": [keys.PARTITION_ID]}, 0),
    "a pod without the key is on its own": ({"matchLabelKeys": ["other"]}, 1),
    "and so is one that is not selected": ({"labelSelector": {"matchLabels": {keys.TASK_SPEC: "x"}}}, 1),
    "a soft topology holds nothing up": ({"subGroupSize": 1, "networkTopology": {"mode": "soft"}}, 1),
}


@pytest.mark.parametrize(("fields", "want"), COVERAGE.values(), ids=list(COVERAGE))
def test_which_pods_a_policy_covers(fields, want):
    group = pod_group("j", 1, subGroupPolicy=[{"name": "p", "subGroupSize": 2} | fields])
    assert (
        len(World(node("a", gpu=1), group, [member("j", index, 0, gpu=1) for index in (0, 1)]).run().placed()) == want
    )


def test_pods_are_sorted_anew_when_the_policy_or_a_label_changes():
    world = World(nodes(1), partitioned("j", 1, 2, 0, 1)[1:], pod_group("j", 1, subGroupPolicy=[policy(3, 0)])).run()
    assert not world.add(member("j", 2, 7)).run().placed()
    assert indexes(world.add(pod_group("j", 1, subGroupPolicy=[policy(2, 0)])).run()) == [0, 1]
    assert indexes(world.add(member("j", 2, 0)).run()) == [0, 1, 2]


def test_a_lower_minimum_lets_the_gang_start():
    world = World(nodes(2, gpu=1), partitioned("j", 2, 2, 2, 2, gpu=1)).run()
    assert not world.placed()
    assert indexes(world.add(pod_group("j", 2, subGroupPolicy=[policy(2, 1)])).run()) == [0, 1]


def test_a_subgroup_waits_whole_for_room_that_is_being_released():
    world = World(nodes(4, gpu=1), gang("old", 1, gpu=1)).run().change_pod("old-w-0", deleting=True)
    world.add(partitioned("j", 2, 2, 1, gpu=1)).run()
    assert indexes(world) == [0, 1]
    assert "once resource is released" in world.why("j-w-2")
    assert world.remove("Pod", "old-w-0").run().binds[-1] == ["j-w-2", "j-w-3"]


def test_without_the_gang_plugin_or_its_switch_subgroups_mean_nothing():
    for first in ("priority", {"name": "gang", "enabledSubJobReady": False}):
        world = World(nodes(3, gpu=1), partitioned("j", 2, 2, 1, gpu=1), config=configuration(tiers=[[first]]))
        assert indexes(world.run()) == [0, 1, 2]


def running_with_a_rival(minimum, config=None):
    world = World(nodes(4, gpu=1), partitioned("j", 2, 2, minimum, gpu=1), config=config).run()
    return world.add(gang("rival", 1, gpu=1)).run()


def test_a_needed_subgroup_that_is_restarted_gets_its_room_back_and_starts_whole():
    world = running_with_a_rival(2).remove("Pod", "j-w-2", "j-w-3").run(1).add(member("j", 2, 1, gpu=1)).run(1)
    assert world.running() == {"j": 2}
    assert world.add(member("j", 3, 1, gpu=1)).run().running() == {"j": 4}


def test_a_torn_subgroup_is_mended_even_beyond_the_minimum():
    world = running_with_a_rival(1).remove("Pod", "j-w-3").run(1)
    assert world.running() == {"j": 3}
    assert world.add(member("j", 3, 1, gpu=1)).run().running() == {"j": 4}


def test_a_subgroup_beyond_the_minimum_that_goes_whole_keeps_nothing():
    assert running_with_a_rival(1).remove("Pod", "j-w-2", "j-w-3").run(0).running() == {"j": 2, "rival": 1}


def test_a_subgroup_that_lost_a_pod_for_good_gets_its_other_pod_back():
    world = running_with_a_rival(1).finish("j-w-2", phase="Failed").run(VACANCY_SECONDS + 1)
    assert indexes(world.remove("Pod", "j-w-3").add(member("j", 3, 1, gpu=1)).run()) == [0, 1, 3]


def test_only_the_unmended_subgroup_gives_its_nodes_back():
    world = running_with_a_rival(1, configuration(allocate={"mendTimeout": "1m", "releaseUnmended": True}))
    for name in world.pods():
        world.change_pod(name, controller="Job")
    world.remove("Node", world.placed()["j-w-3"]).remove("Pod", "j-w-3").add(member("j", 3, 1, gpu=1))
    assert not world.run(59).evictions
    assert world.run(2).evictions == ["j-w-2"]


def test_mending_holds_room_for_the_role_that_is_short():
    group = pod_group("j", 2, minTaskMember={"master": 1, "w": 1})
    master, workers = member("j", 0, 0, "master", gpu=1), [member("j", index, 0, cpu=4) for index in range(2)]
    world = World(node("a", cpu=5, gpu=1), group, master, workers).run()
    world.add(node("b", cpu=4), gang("rival", 1, gpu=1)).remove("Pod", "j-master-0").run(1)
    assert not world.placed("rival")
    assert world.add(master).run().running() == {"j": 3}
