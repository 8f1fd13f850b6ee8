import json
import random
from collections import Counter

import pytest

from pumice_controllers.nodes import NodeView
from pumice_controllers.sharding.assignment import assign, settle, writes
from pumice_controllers.sharding.settings import DEFAULT_SCHEDULERS, Settings, parse_file, parse_flag

FLAGS = Settings(parse_flag(DEFAULT_SCHEDULERS), 60, True)
USE = {"idle": 0, "warm": 100, "half": 500, "edge": 604, "past": 605, "full": 900}
NODES = [NodeView(name, {"node.volcano.sh/warmup": "true"} if name == "warm" else {}, 1000) for name in USE]


def parse(*schedulers, **more):
    return parse_file(json.dumps({"schedulerConfigs": schedulers, **more}), FLAGS)


def scheduler(name, *policies, **older):
    return {"name": name, "policies": policies, **older}


def policy(name, weight=None, **arguments):
    return {"name": name, "weight": weight, "arguments": arguments}


RATE = policy("allocation-rate", maxCPUUtil=0.6)
CASES = {
    "the range is closed, to two decimals, fullest first": ([scheduler("a", RATE)], {"a": "edge half warm idle"}),
    "the default range is idle nodes": ([scheduler("a", policy("allocation-rate"))], {"a": "idle"}),
    "weights decide": (
        [scheduler("a", RATE | {"weight": 3}, policy("warmup"), policy("node-limit", maxNodes=3))],
        {"a": "edge half warm"},
    ),
    "the next chooses among the rest": (
        [scheduler("a", policy("warmup", warmupLabelValue=True), policy("node-limit", maxNodes=2)), scheduler("b")],
        {"a": "warm edge", "b": "full half idle past"},
    ),
    "older keys": (
        [scheduler("a", cpuUtilizationMin=0.1, cpuUtilizationMax=0.8, preferWarmupNodes=True, maxNodes=2)],
        {"a": "warm past"},
    ),
    "minNodes is not enforced": ([scheduler("a", cpuUtilizationMin=1, cpuUtilizationMax=1, minNodes=2)], {"a": ""}),
}


@pytest.mark.parametrize(("schedulers", "want"), CASES.values(), ids=list(CASES))
def test_assignment(schedulers, want):
    settings, notes = parse(*schedulers)
    assert ({name: " ".join(got) for name, got in assign(settings.schedulers, NODES, USE).items()}, notes) == (want, [])


def test_the_default_limit_is_of_the_whole_cluster():
    shards = assign(FLAGS.schedulers, [NodeView(f"n{i}", {}, 1) for i in range(260)], {"n0": 1})
    assert (len(shards["volcano"]), shards["agent-scheduler"]) == (100, ["n0"])


REFUSED = {
    "no scheduler": ([], "schedulerConfigs: must not be empty"),
    "a name twice": ([scheduler("a"), scheduler("a")], "listed 2 times"),
    "a bad name": ([scheduler("Big One")], "cannot name a NodeShard"),
    "an unknown policy": ([scheduler("a", policy("zone"))], "there is no policy 'zone'"),
    "percent": ([scheduler("a", policy("allocation-rate", maxCPUUtil=60))], "a.allocation-rate.maxCPUUtil: Input"),
    "an empty range": ([scheduler("a", cpuUtilizationMin=0.5)], "0.5, is above the most, 0"),
    "a negative weight": ([scheduler("a", policy("warmup", -1))], r"policies\[0\].weight"),
}


@pytest.mark.parametrize(("schedulers", "cause"), REFUSED.values(), ids=list(REFUSED))
def test_invalid_settings(schedulers, cause):
    with pytest.raises(ValueError, match=cause):
        parse(*schedulers)


def test_the_file_overrides_the_flags_and_names_what_has_no_effect():
    entry = scheduler("a", policy("node-limit", maxnodes=1), maxNodes=2)
    settings, notes = parse(entry, shardSyncPeriod="2m", enableNodeEventTrigger=False)

    assert (settings.period, settings.follow_nodes, parse(entry)[0][1:]) == (120, False, (60, True))
    assert notes == [
        "a has the policy node-limit, so the older keys for it have no effect",
        "a.node-limit.maxnodes is unknown and has no effect",
    ]
    with pytest.raises(ValueError, match="is not name:type"):
        parse_flag("volcano:0.6")


def test_a_small_change_is_not_written_unless_the_node_is_gone_or_needed():
    old, nodes = [f"n{i}" for i in range(20)], {f"n{i}" for i in range(22)}
    one_new, two_new = [*old[1:], "n20"], [*old[2:], "n20", "n21"]

    assert settle({"a": one_new}, {"a": old}, nodes) == {"a": old}
    assert settle({"a": two_new}, {"a": old}, nodes) == {"a": two_new}
    assert settle({"a": one_new}, {"a": old}, nodes - {"n0"}) == {"a": one_new}
    assert settle({"a": one_new, "b": ["n0"]}, {"a": old}, nodes) == {"a": one_new, "b": ["n0"]}


def test_no_node_is_in_two_shards_after_any_write_of_a_random_history():
    for seed in range(30):
        dice, stored = random.Random(seed), {}
        nodes = [NodeView(f"n{i}", {}, 100) for i in range(70)]
        use = {node.name: dice.randrange(100) for node in nodes}
        for step in range(20):
            if step % 7 == 0:
                entries = (scheduler(n, cpuUtilizationMax=1, maxNodes=20) for n in dice.sample("abcd", 3))
                schedulers = parse(*entries)[0].schedulers
            use[dice.choice(nodes).name] = dice.randrange(100)
            shards = settle(assign(schedulers, nodes, use), stored, use)
            for name, members in writes(shards, stored):
                stored = {key: value for key, value in (stored | {name: members}).items() if value is not None}
                assert set(Counter(node for held in stored.values() for node in held).values()) <= {1}, seed
            assert (stored.keys(), writes(shards, stored)) == (shards.keys(), []), seed
