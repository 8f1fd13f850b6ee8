import json

import pytest

from pumice.api.kinds import CONFIG_MAP
from pumice_sandbox.builders import manifest
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.state import State
from tests.scheduler.ascend.npus import (
    CORES,
    MINDCLUSTER,
    arena,
    asking,
    confirm,
    device_list,
    health,
    inventory,
    mind_node,
    noted,
    slicing,
)
from tests.scheduler.eviction.arena import RECLAIM
from tests.scheduler.world import START, queue


def one_node(*objects, chips=2, **arguments):
    return arena(MINDCLUSTER, mind_node("n", chips), inventory(n=device_list(chips)), *objects, **arguments)


def one_by_one(world, *jobs):
    for each in jobs:
        confirm(world.add(each).run()).run()
    return noted(world, CORES)


@pytest.mark.parametrize(
    ("cores", "level", "dvpp", "want"),
    [
        (1, "high", "yes", "0-vir01"),
        (2, None, None, "0-vir02_1c"),
        (2, "high", "no", "0-vir02"),
        (4, "medium", None, "0-vir04_3c"),
        (4, "high", "null", "0-vir04"),
        (4, None, "yes", "0-vir04_4c_dvpp"),
        (4, "high", "no", "0-vir04_3c_ndvpp"),
        (8, None, "maybe", "0"),
        (16, None, None, "0,1"),
    ],
)
def test_cores_and_labels_give_the_template(cores, level, dvpp, want):
    (grant,) = one_node(slicing("a", cores, level, dvpp)).run().grants["a-w-0"]
    assert grant.annotations(START) == {CORES: want, "predicate-time": "1800000000000000000"}


@pytest.mark.parametrize(("cores", "dvpp"), [(3, None), (12, None), (2, "maybe")])
def test_a_request_without_a_template_waits(cores, dvpp):
    assert f"no vNPU template for {cores} core(s)" in one_node(slicing("a", cores, dvpp=dvpp)).run().why("a-w-0")


@pytest.mark.parametrize(("cores", "template", "fit"), [(12, "vir12_3c_32g", 2), (6, "vir06_1c_16g", 4)])
def test_an_atlas_a2_card_is_split_in_halves_or_quarters(cores, template, fit):
    chips = inventory(n=device_list(2, unhealthy=[0], kind="Ascend910"))
    world = arena(MINDCLUSTER, mind_node("n", a2=True), chips)
    placed = one_by_one(world, *(slicing(f"p{index}", cores, family="ascend-910b") for index in range(5)))
    assert list(placed.values()) == [f"1-{template}"] * fit
    assert "other NPUs than the label" in world.add(slicing("other", 4)).run().why("other-w-0")


SEQUENCES = {
    "the fullest chip that fits": ([(4,), (4, "high"), (2,), (1,)], "0-vir04_3c 0-vir04 1-vir02_1c 1-vir01"),
    "another chip beats a downgrade": ([(4, "high"), (4, "high")], "0-vir04 1-vir04"),
    "a downgrade beats waiting": ([(8,), (4, "high"), (4, "high")], "0 1-vir04 1-vir04_3c"),
    "all the DVPP needs it free": ([(1,), (4, None, "yes")], "0-vir01 1-vir04_4c_dvpp"),
    "it is shared with no slice that uses it": (
        [(4, None, "yes"), (1,), (4, None, "no")],
        "0-vir04_4c_dvpp 1-vir01 0-vir04_3c_ndvpp",
    ),
    "a whole chip has no slice": ([(1,), (8,)], "0-vir01 1"),
}


@pytest.mark.parametrize(("requests", "want"), SEQUENCES.values(), ids=list(SEQUENCES))
def test_the_choice_of_chip(requests, want):
    placed = one_by_one(one_node(), *(slicing(f"p{index}", *each) for index, each in enumerate(requests)))
    assert " ".join(placed.values()) == want


@pytest.mark.parametrize(("groups", "cores", "chip"), [(2, 4, "0"), (3, 4, "1"), (3, 2, "0"), (4, 2, "1"), (4, 1, "0")])
def test_groups_in_use_keep_large_slices_away(groups, cores, chip):
    world = one_node()
    for group in range(groups):
        confirm(world.add(slicing(f"p{group}", 1)).run(), group).run()
    assert one_by_one(world, slicing("new", cores))["new"][0] == chip


def test_an_unconfirmed_pod_blocks_its_chip_and_other_templates_but_is_not_evicted_for_that():
    world = one_node(slicing("a", 1)).run().add(slicing("b", 1), slicing("c", 1), slicing("d", 2, rank="high")).run()
    assert noted(world, CORES) == {"a": "0-vir01", "b": "1-vir01"}
    assert all("has not confirmed with huawei.com/AscendReal" in world.why(f"{name}-w-0") for name in "cd")
    assert noted(confirm(confirm(world).run()).run(), CORES).keys() == set("abcd")
    assert not world.evictions


def test_a_confirmation_that_comes_with_the_echo_of_the_bind_wakes_those_who_wait():
    world = one_node(slicing("a", 1, annotations={"huawei.com/AscendReal": "x"}), slicing("b", 2))
    assert world.run().running() == {"a": 1, "b": 1}


def test_a_gang_shares_a_chip_only_when_it_must():
    placed = noted(one_node(slicing("g", 2, size=3)).run(), CORES)
    assert sorted(placed.values()) == ["0-vir02_1c", "0-vir02_1c", "1-vir02_1c"]


def test_preemption_frees_a_chip_though_enough_cores_are_idle():
    world = one_node(slicing("a", 1), slicing("b", 1, rank="mid")).run()
    confirm(world).restart()
    world.add(slicing("high", 8, rank="high")).play()
    assert (world.evictions, noted(world, CORES)["high"]) == (["a-w-0"], "1")


def test_reclaim_frees_a_chip_and_leaves_the_lender_its_share():
    world = one_node(queue("other"), chips=2, actions=RECLAIM)
    one_by_one(world, *(slicing(f"p{index}", 4) for index in range(4)))
    world.restart().add(slicing("claimant", 8, queue="other")).play()
    placed = noted(world, CORES)
    assert len(world.evictions) == 2
    assert sorted(placed.values()) in (["0", "1-vir04_3c", "1-vir04_3c"], ["0-vir04_3c", "0-vir04_3c", "1"])


def test_the_inventory_and_the_node_status_are_followed():
    world = arena(MINDCLUSTER, mind_node("n"), slicing("a", 8), asking("unlabelled", {CORES: 1})).run()
    assert noted(world, CORES) == {"unlabelled": None}
    garbled = health()
    garbled["data"] = {"cluster-info-node-cm": "{"}
    for change, reason in (
        (inventory(n="garbled"), "no readable inventory"),
        (inventory(n=device_list(2, unhealthy=[0, 1])), "too few available and healthy NPUs"),
        ([inventory(n=device_list(2, unhealthy=[0])), health(n="PreSeparate")], "preCheckNodePredicate failure"),
        (garbled, "no readable inventory"),
    ):
        assert reason in world.add(change).run().why("a-w-0")
    assert noted(world.add(health(n="Healthy")).run(), CORES)["a"] == "1"


def test_without_the_cluster_info_manager_each_node_has_config_maps_of_its_own():
    def own(name, namespace, key, content):
        labels = {"mx-consumer-cim": "true"}
        return manifest(CONFIG_MAP, name, namespace=namespace, labels=labels, data={key: json.dumps(content)})

    chips = [
        own(f"mindx-dl-deviceinfo-{n}", "kube-system", "DeviceInfoCfg", {"DeviceInfo": device_list(1)}) for n in "ab"
    ]
    status = own("mindx-dl-nodeinfo-a", "mindx-dl", "NodeInfo", {"NodeInfo": {"NodeStatus": "PreSeparate"}})
    params = {"useClusterInfoManager": "false", "presetVirtualDevice": "false"}
    world = arena(MINDCLUSTER, mind_node("a"), mind_node("b"), chips, status, slicing("x", 2), params=params)
    assert world.run().placed() == {"x-w-0": "b"}
    (remark,) = assemble(world.engine.configuration, State()).remarks
    assert "init-params.presetVirtualDevice has no effect" in remark


@pytest.mark.parametrize(("level", "want"), [("low", "tight"), ("high", "snug")])
def test_the_score_favours_the_fullest_node_that_needs_no_downgrade(level, want):
    def held(name, cores, template):
        return slicing(name, cores, on=[name], annotations={CORES: f"0-{template}", "huawei.com/AscendReal": "x"})

    names = "empty", "snug", "tight"
    hosts = [mind_node(name, 1) for name in names], inventory(**dict.fromkeys(names, device_list(1)))
    world = arena(MINDCLUSTER, *hosts, held("tight", 4, "vir04"), held("snug", 1, "vir01"), ScheduleWeight=100)
    assert world.add(slicing("x", 4, level)).run().placed("x") == {"x-w-0": want}
