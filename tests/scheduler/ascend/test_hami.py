import pytest

from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.devices import DeviceConfigMap, LockNews
from pumice_scheduler.engine.state import State
from tests.scheduler.ascend.npus import (
    A2,
    HALF,
    HAMI,
    QUARTER,
    WHOLE,
    arena,
    asking,
    card,
    device_config,
    hami_node,
    limits,
    noted,
    with_resources,
)
from tests.scheduler.eviction.arena import RECLAIM, Arena
from tests.scheduler.world import START, node, queue

RECORD = f"hami.io/{A2}-devices-allocated"
OWN_CHIP = {
    "commonWord": "Mine",
    "resourceName": "huawei.com/AscendMine",
    "resourceMemoryName": "huawei.com/AscendMine-memory",
    "memoryAllocatable": 900,
    "memoryCapacity": 1000,
    "templates": [{"name": "large", "memory": 500}, {"name": "small", "memory": 200}],
}


def cards_by_pod(world):
    return {name: record.partition(",")[0] for name, record in noted(world, RECORD).items()}


def test_a_pod_gets_exactly_the_annotations_that_the_device_plugin_parses():
    cards = [card(f"u{index}") for index in range(3)]
    world = arena(HAMI, hami_node("n", *cards), asking("a", limits(20000), {}, limits(count=2))).run()
    record = f"u0,{A2},32768,0:;u1,{A2},65536,0:u2,{A2},65536,0:;"
    assert world.grants["a-w-0"][0].annotations(START + 0.7) == {
        f"hami.io/{A2}-devices-to-allocate": record,
        RECORD: record,
        f"huawei.com/{A2}": '[{"UUID":"u0","temp":"vir12_3c_32g"},{"UUID":"u1"},{"UUID":"u2"}]',
        "hami.io/vgpu-node": "n",
        "hami.io/bind-phase": "allocating",
        **dict.fromkeys(("predicate-time", "hami.io/vgpu-time", "hami.io/bind-time"), "1800000000"),
    }
    assert f"huawei.com/{A2}-memory" not in world.queues["default"].allocated


@pytest.mark.parametrize(
    ("word", "memory", "asked", "template", "fit"),
    [
        (A2, WHOLE, HALF, "vir12_3c_32g", 2),
        (A2, WHOLE, QUARTER, "vir06_1c_16g", 4),
        (A2, WHOLE, 1, "vir03_1c_8g", 4),  # the card takes four sharers
        (A2, WHOLE, HALF + 1, None, 1),
        ("Ascend310P", 21527, 4000, "vir02", 3),
        ("Ascend310P", 21527, 24576, None, 1),
    ],
)
def test_memory_is_rounded_up_to_a_built_in_template(word, memory, asked, template, fit):
    pods = asking("a", limits(asked, count=None, word=word), size=5, minimum=1)
    world = arena(HAMI, hami_node("n", card("u", memory), word=word), pods).run()
    entry = f'[{{"UUID":"u","temp":"{template}"}}]' if template else '[{"UUID":"u"}]'
    assert list(noted(world, f"huawei.com/{word}").values()) == [entry] * fit
    assert "1 no ascend device available (no room for" in world.why("a-w-4")


WAITS = {
    "more than a card has": (limits(WHOLE + 1), {}, "asks for 65537 MiB of huawei.com/Ascend910B2-memory, but a card"),
    "several slices": (limits(HALF, 2), {}, "only whole cards come several at a time"),
    "an unknown chip": (limits(1, None, "Ascend9"), {}, "no built-in chip has the resource huawei.com/Ascend9-memory"),
    "two kinds": (limits() | limits(word="Ascend310P"), {}, "may have one kind"),
    "an unhealthy card": (limits(count=2), {}, "too few healthy cards"),
    "a card that is ruled out": (limits(), {f"hami.io/no-use-{A2}-uuid": "x, good"}, "too few healthy cards"),
    "only a card that is not there": (limits(), {f"hami.io/use-{A2}-uuid": "x"}, "too few healthy cards"),
    "a chip that no node registers": (limits(1, None, "Ascend310P"), {}, "hami.io/node-register-Ascend310P"),
}


@pytest.mark.parametrize(("asked", "annotations", "reason"), WAITS.values(), ids=list(WAITS))
def test_a_pod_that_cannot_be_served_says_why(asked, annotations, reason):
    host = hami_node("n", card("good"), card("bad", health=False))
    world = arena(HAMI, host, asking("a", asked, annotations=annotations), asking("plain", {})).run()
    assert world.running() == {"plain": 1}
    assert reason in world.why("a-w-0")


@pytest.mark.parametrize("register", ["{", "{}", "[1]", '[{"id":"a,b"}]', '[{"id":"a","count":"4"}]'])
def test_a_garbled_register_costs_only_its_node(register):
    bad = hami_node("bad")
    bad["metadata"]["annotations"][f"hami.io/node-register-{A2}"] = register
    world = arena(HAMI, bad, hami_node("good", card("u")), asking("a", limits(), size=2, minimum=1)).run()
    assert world.placed() == {"a-w-0": "good"}
    assert "a valid annotation" in world.why("a-w-1")


@pytest.mark.parametrize(("policy", "want"), [("binpack", "b1 b1 b1"), ("defrag", "b1 b1 b1"), ("spread", "a0 b0 a0")])
def test_the_policy_chooses_node_and_card(policy, want):
    held = asking("held", limits(QUARTER), on="b", annotations={RECORD: f"b1,{A2},{QUARTER},0:;"})
    hosts = hami_node("a", card("a0")), hami_node("b", card("b0"), card("b1"))
    world = arena(HAMI, *hosts, held, asking("x", limits(QUARTER), size=3), SchedulePolicy=policy, ScheduleWeight=10)
    assert " ".join(name for pod, name in cards_by_pod(world.run()).items() if pod != "held") == want
    remarks = assemble(world.engine.configuration, State()).remarks
    assert any("acts as binpack" in remark for remark in remarks) == (policy == "defrag")


def test_cards_come_from_the_network_with_the_most_room():
    cards = [card(f"u{index}", network=network) for index, network in enumerate((0, 1, 0, 1, 1))]
    world = arena(HAMI, hami_node("n", *cards), asking("a", limits(count=2))).run()
    assert noted(world, f"huawei.com/{A2}") == {"a": '[{"UUID":"u1"},{"UUID":"u3"}]'}


def test_a_small_container_leaves_a_large_one_its_only_card():
    host = hami_node("n", card("large"), card("small", HALF))
    world = arena(HAMI, host, asking("a", limits(QUARTER), limits(WHOLE))).run()
    assert noted(world, RECORD) == {"a": f"small,{A2},{QUARTER},0:;large,{A2},{WHOLE},0:;"}


def test_every_container_is_counted_after_a_restart_and_a_leaving_pod_keeps_its_cards():
    world = arena(HAMI, hami_node("n", card("u0"), card("u1")), asking("a", limits(HALF), limits(HALF))).run()
    world.restart()
    assert world.add(asking("b", limits())).run().running() == {"a": 1}
    assert world.change_pod("a-w-0", deleting=True).run().running() == {"a": 1}
    assert cards_by_pod(world.terminate(recreate=False).run()) == {"b": "u0"}


def test_a_grant_knows_the_latest_time_that_another_process_wrote_on_its_node():
    def held(name, time):
        return asking(name, limits(QUARTER), on="n", annotations={RECORD: "u,,1,0:;", "hami.io/vgpu-time": time})

    times = held("a", "1800000020"), held("b", str(2**64 - 1)), held("c", "soon")
    (grant,) = arena(HAMI, hami_node("n", card("u")), *times, asking("x", limits(QUARTER))).run().grants["x-w-0"]
    assert grant.latest_time == 1800000020


def test_preemption_frees_the_card_that_costs_the_fewest_pods():
    def on(name, where, memory):
        return asking(name, limits(memory), on="n", annotations={RECORD: f"{where},{A2},{memory},0:;"})

    small = [on(f"s{index}", "u0", QUARTER) for index in range(3)]
    world = arena(HAMI, hami_node("n", card("u0"), card("u1")), *small, on("half", "u1", HALF))
    world.add(asking("high", limits(), rank="high")).run()
    assert (world.evictions, world.placed("high")) == (["half-w-0"], {})
    assert cards_by_pod(world.play())["high"] == "u1"


def test_reclaim_frees_a_card():
    host = with_resources(hami_node("n", card("u")), {f"huawei.com/{A2}": 4, "cpu": 2})
    world = arena(HAMI, host, queue("other"), asking("a", limits(HALF), size=2, minimum=1), actions=RECLAIM).run()
    assert world.add(asking("b", limits(HALF), queue="other")).play().running() == {"a": 1, "b": 1}


@pytest.mark.parametrize("vnpus", [[OWN_CHIP], {"hamiVnpuCore": False, "configs": [OWN_CHIP]}])
def test_the_config_map_replaces_the_built_in_chips_and_is_followed(vnpus):
    host = with_resources(hami_node("mine", card("m", 900), word="Mine"), {"huawei.com/AscendMine": 4})
    world = arena(HAMI, host, hami_node("n", card("u")), asking("own", limits(100, word="AscendMine"))).run()
    assert not world.placed()
    world.add(device_config({"vnpus": vnpus}), asking("usual", limits(HALF))).run()
    assert noted(world, "huawei.com/Mine") == {"own": '[{"UUID":"m","temp":"small"}]'}
    assert "no chip under vnpus in the ConfigMap kube-system/volcano-vgpu-device-config" in world.why("usual-w-0")
    assert world.remove("ConfigMap", "volcano-vgpu-device-config").run().running() == {"own": 1, "usual": 1}


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("vnpus: 3", "vnpus must be a list"),
        ({"vnpus": [OWN_CHIP, OWN_CHIP | {"commonWord": "Other"}]}, "vnpus names huawei.com/AscendMine more than once"),
        ({"vnpus": [OWN_CHIP | {"commonWord": "a b"}]}, "vnpus[0].commonWord"),
        ({"vnpus": [OWN_CHIP | {"templates": [{"name": "t", "memory": "lots"}]}]}, "vnpus[0].templates[0].memory"),
    ],
)
def test_a_malformed_config_map_stops_only_the_pods_that_need_it(content, fault):
    others = node("gpus", gpu=1), asking("gpu", {"nvidia.com/gpu": 1})
    world = arena(HAMI, hami_node("n", card("u")), device_config(content), *others, asking("a", limits())).run()
    assert world.running() == {"gpu": 1}
    assert f"is malformed: {fault}" in world.why("a-w-0")


@pytest.mark.parametrize(
    ("form", "fault"), [("vnpus: [{}", "line "), ("- {}", "it must be one YAML mapping"), ("\ta: {}", "line ")]
)
def test_text_that_does_not_parse_gives_the_built_in_chips_and_stops_the_pods_that_only_it_describes(form, fault):
    config = device_config(form.format(f"example.com/npu huawei.com/{A2}"))
    host = with_resources(hami_node("n", card("u")), {"example.com/npu": 1, "example.com/other": 1})
    jobs = asking("a", limits(HALF)), asking("own", {"example.com/npu": 1}), asking("other", {"example.com/other": 1})
    world = arena(HAMI, host, config, *jobs).run()
    assert noted(world, RECORD) == {"a": f"u,{A2},{HALF},0:;", "other": None}
    assert f"is malformed: {fault}" in world.why("own-w-0")


def test_no_card_is_given_while_the_config_map_is_unread_or_the_node_is_locked():
    world = arena(HAMI, hami_node("a", card("a0")), asking("x", limits()), asking("plain", {}))
    assert world.tell(Readability(DeviceConfigMap, False)).run().running() == {"plain": 1}
    assert "has not read the ConfigMap kube-system/volcano-vgpu-device-config" in world.why("x-w-0")
    world.tell(Readability(DeviceConfigMap, True)).tell(LockNews("a", A2, is_held=True)).run()
    assert f"1 node(s) were locked by the annotation {A2}" in world.why("x-w-0")
    assert world.tell(LockNews("a", A2, is_held=False)).run().placed("x") == {"x-w-0": "a"}


def test_a_locked_node_is_avoided_whatever_the_cards_are_called():
    config = device_config({"vnpus": [OWN_CHIP | {"resourceName": "example.com/npu"}]})
    hosts = [with_resources(hami_node(name, card(name), word="Mine"), {"example.com/npu": 4}) for name in "ab"]
    for locked, other in ("ab", "ba"):
        world = arena(HAMI, config, hosts).tell(LockNews(locked, "Mine", is_held=True))
        assert world.add(asking("x", {"example.com/npu": 1})).run().placed() == {"x-w-0": other}


@pytest.mark.parametrize("counts", [(1, 1), (0, 0), (1, 0)])
def test_a_card_quota_counts_each_slice_however_it_is_asked_for(counts):
    limited = queue("q", annotations={"volcano.sh/card.quota": f'{{"huawei.com/{A2}": 3}}'})
    jobs = [asking(name, *(limits(QUARTER, count) for count in counts), queue="q") for name in "ab"]
    world = arena(HAMI, hami_node("n", card("u0"), card("u1")), limited, *jobs).run()
    assert world.running() == {"a": 1}
    assert f"2 of 3 huawei.com/{A2} used" in world.why("b-w-0")


@pytest.mark.parametrize("resource", ["huawei.com/Ascend910-12c.3cpu.32g", "huawei.com/ascend-910"])
def test_without_the_plugin_static_slices_are_counted_and_dynamic_ones_wait(resource):
    static = {resource: 1}
    host = with_resources(hami_node("n", card("u")), dict.fromkeys(static, 2))
    world = Arena(host, asking("static", static, size=3, minimum=1), asking("dynamic", limits(HALF))).run()
    assert world.running() == {"static": 2}
    assert "deviceshare.AscendHAMiVNPUEnable" in world.why("dynamic-w-0")
