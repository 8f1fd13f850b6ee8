"""The usage plugin, and the configuration's `metrics`."""

import asyncio
import random
from collections import Counter

import orjson
import pytest

from pumice.api import keys
from pumice_scheduler.engine.arguments import ConfigurationError
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.engine.loads import LIFETIME_SECONDS
from pumice_scheduler.engine.samples import Load, LoadSamples
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.extender.portraits import NodePortrait
from pumice_scheduler.shell.extender.bodies import Bodies
from pumice_scheduler.shell.load_settings import polling_of
from pumice_scheduler.shell.profile import Profile, encode
from tests.scheduler.world import World, configuration, gang, node, nodes


def usage(arguments=None, actions=None, **switches):
    plugin = {"name": "usage", "arguments": arguments or {}, **switches}
    return configuration(actions, [["priority", "gang"], ["predicates", plugin]])


def measure(world, age=0, **percents):
    loads = {name: Load({"cpu": cpu, "memory": memory}, world.now - age) for name, (cpu, memory) in percents.items()}
    return world.tell(LoadSamples(loads))


CHOICES = {
    "the idlest by the mean": ({}, {"n0": (10, 70), "n1": (30, 30), "n2": (60, 10)}, "n1"),
    "by CPU alone": ({"memory.weight": 0}, {"n0": (30, 30), "n1": (10, 70), "n2": (60, 10)}, "n1"),
    "by weights": ({"memory.weight": 3}, {"n0": (10, 70), "n1": (30, 30), "n2": (60, 10)}, "n2"),
    "a busy node beats one without a sample": ({}, {"n2": (79, 79)}, "n2"),
    "one without a sample passes": ({}, {"n0": (81, 0), "n1": (0, 81)}, "n2"),
    "at the threshold is not above it": ({}, {"n0": (80.01, 0), "n1": (80, 80), "n2": (0, 80.01)}, "n1"),
    "other thresholds": ({"thresholds": {"cpu": 95, "mem": 5}}, {"n0": (0, 6), "n1": (0, 6), "n2": (90, 5)}, "n2"),
    "without weights the name decides": ({"cpu.weight": 0, "memory.weight": 0}, {"n0": (70, 70), "n1": (0, 0)}, "n0"),
}


@pytest.mark.parametrize(("arguments", "percents", "chosen"), CHOICES.values(), ids=list(CHOICES))
def test_the_choice_of_a_node(arguments, percents, chosen):
    world = measure(World(nodes(3), gang("a", 1, cpu=1), config=usage(arguments)), **percents).run()
    assert world.placed() == {"a-w-0": chosen}


def test_the_score_is_volcanos():
    world = measure(World(nodes(2), gang("a", 1, cpu=99), config=usage({"cpu.weight": 3})), n0=(20, 60)).run()
    state = world.engine.state
    scores = world.engine.policy.score(world.objects["Pod", "a-w-0"].shape, state.nodes.view())
    assert scores[:2].tolist() == [5 * (3 * 80 + 40) / 4, 0]


def test_the_filter_can_be_switched_off():
    world = World(nodes(1), gang("a", 1, cpu=1), config=usage(enablePredicate=False))
    assert measure(world, n0=(99, 99)).run().running() == {"a": 1}


def waiting_for_hot_nodes():
    return measure(World(nodes(3), gang("a", 1, cpu=1), config=usage()), n0=(95, 0), n1=(91.5, 99), n2=(5, 85)).run()


def test_a_refused_job_says_why_and_wakes_only_when_a_node_has_cooled():
    world = waiting_for_hot_nodes()
    assert world.why("a-w-0") == (
        "Unschedulable: 0/3 nodes are unavailable: 1 the memory load of the node exceeds the upper limit., "
        "2 the CPU load of the node exceeds the upper limit. "
        "The busy nodes use at least 91.5% of their CPU, and the limit is 80%. "
        "The busy nodes use at least 85% of their memory, and the limit is 80%."
    )
    measure(world, n0=(90, 0)).step()
    assert "cycle" not in [lap[0] for lap in world.engine.stopwatch.laps]
    assert measure(world, n0=(70, 0)).run().placed() == {"a-w-0": "n0"}


def test_a_sample_outlasts_a_reload_and_polls_that_leave_it_out_and_then_expires():
    world = waiting_for_hot_nodes()
    world.engine.configure(usage())
    measure(world.run(100), n1=(99, 99), n2=(99, 99)).run(LIFETIME_SECONDS - 110)
    assert not world.placed()
    assert world.run(10).placed() == {"a-w-0": "n0"}
    assert world.run(LIFETIME_SECONDS).engine.next_deadline() is None


def test_samples_go_with_their_source_and_an_old_one_is_not_taken():
    assert waiting_for_hot_nodes().tell(LoadSamples(None)).run().placed()
    world = World(nodes(1), gang("a", 1, cpu=1), config=usage())
    assert measure(world, age=LIFETIME_SECONDS, n0=(99, 99)).run().placed()


@pytest.mark.parametrize("action", ["preempt", "gangpreempt"])
def test_nobody_is_preempted_on_a_hot_node(action):
    low = gang("low", 2, 1, cpu=4, group={"priorityClassName": "low"})
    world = World(nodes(1), low, config=usage(actions=f"enqueue, allocate, {action}")).run()
    measure(world, n0=(90, 0)).add(gang("high", 1, cpu=4, group={"priorityClassName": "high"})).run()
    assert not world.evictions
    assert measure(world, n0=(50, 0)).run().evictions


@pytest.mark.parametrize(("most", "spread"), [(20, {"n0": 6, "n1": 4}), (None, {"n0": 10})])
def test_on_request_a_burst_is_shared_by_the_nodes_that_are_about_as_cold(most, spread):
    pods = gang("a", 10, cpu=1, memory="1Gi")
    world = World(nodes(3, cpu=50, memory="50Gi"), pods, config=usage(most and {"usage.maxPresumedLoad": most}))
    measure(world, n0=(10, 10), n1=(13, 13), n2=(50, 50)).run()
    assert Counter(world.placed().values()) == spread


def test_only_the_nodes_whose_sample_changed_are_ranked_again():
    world = measure(World(nodes(3), config=usage()), n0=(1, 1), n1=(2, 2), n2=(3, 3)).run()
    table = world.engine.state.nodes
    stamp = table.view().table.stamp
    measure(world, n0=(1, 1), n1=(9, 2), n2=(3, 3)).run()
    assert table.view().table.changed_since(stamp).tolist() == [table.by_name["n1"].row]
    assert table.scoring_stamp == 0


@pytest.mark.parametrize("seed", range(5))
def test_cached_ranks_follow_any_history_of_samples(seed):
    config = usage({"usage.maxPresumedLoad": 20})
    dice, world = random.Random(seed), World(nodes(5), gang("probe", 1, 2, cpu=1), config=config)
    for step in range(30):
        name = f"n{dice.randrange(5)}"
        measure(world, **{name: (dice.randrange(100), dice.randrange(100))})
        if dice.random() < 0.3:
            world.add(gang(f"j{step}", dice.randint(1, 3), cpu=1))
        if dice.random() < 0.2:
            world.remove("Node", name).step().add(node(name))
        world.run(dice.choice((1, 100)))
        state, shape = world.engine.state, world.objects["Pod", "probe-w-0"].shape
        fresh = assemble(config, state).policy
        for member in fresh.members:
            member.plugin.begin_cycle()
        rankings = world.engine._search.rankings
        plain = type(rankings)(state.nodes, fresh, world.engine.stopwatch)
        assert rankings.of(shape).ranks.tolist() == plain.of(shape).ranks.tolist()
    assert not world.faults


def test_an_extender_is_told_the_usage_and_the_state_of_colocation():
    class NoObjects:
        async def whole(self, *_):
            return None

    annotations = {keys.OVERSUBSCRIPTION_CPU: "1500", keys.OFFLINE_JOB_EVICTING: "true"}
    state = measure(World(node("n0", annotations=annotations)), n0=(12.5, 40)).run().engine.state
    told = asyncio.run(Bodies(NoObjects()).node(NodePortrait.of(state.nodes.by_name["n0"], state)))
    body = orjson.loads(orjson.dumps(told))
    figures = {"CPUUsageAvg": {"10m": 12.5}, "MEMUsageAvg": {"10m": 40}}
    assert body["ResourceUsage"] == {"MetricsTime": "2027-01-15T08:00:00Z", **figures}
    assert (body["OversubscriptionResource"]["MilliCPU"], body["OfflineJobEvicting"]) == (1500, True)


def with_metrics(metrics, plugin="usage"):
    return parse_configuration(
        f"actions: allocate\ntiers: [{{plugins: [name: {plugin}]}}]\nmetrics: {metrics}".encode()
    )


REMARKS = {
    "no source": ("", "plugin usage has no effect: metrics.type names no source"),
    "an unknown type": ("{type: graphite}", "metrics.type must be one of"),
    "no address": ("{type: prometheus}", "metrics.address is needed"),
    "a bad address": ("{type: prometheus, address: 'http://me:hunter2/x@host'}", "metrics.address must be a URL"),
    "a bad interval": ("{type: prometheus_adaptor, interval: 30}", "metrics.interval must be a duration"),
    "a long interval": ("{type: prometheus_adaptor, interval: 1h}", "expire between polls"),
    "another type's key": ("{type: prometheus_adaptor, elasticsearch.password: hunter2}", "password has no effect"),
}


@pytest.mark.parametrize(("metrics", "remark"), REMARKS.values(), ids=list(REMARKS))
def test_a_fault_in_metrics_is_remarked_on(metrics, remark):
    [only] = polling_of(with_metrics(metrics))[1]
    assert remark in only
    assert "hunter2" not in only


def test_nested_keys_are_read_and_the_password_is_shown_nowhere():
    login = "elasticsearch: {username: me, password: hunter2}, tls: {insecureSkipVerify: true}"
    parsed = with_metrics(f"{{type: elasticsearch, address: 'https://you:hunter2@logs', {login}}}")
    polling, remarks = polling_of(parsed)
    assert (polling.source.login, polling.source.verify, polling.interval, remarks) == (
        ("me", "hunter2"),
        False,
        30,
        [],
    )
    assert "hunter2" not in f"{parsed!r} {polling!r} {polling.source} {encode(Profile(), parsed)}"


@pytest.mark.parametrize(
    "password",
    ["[hunter2]", '"hunter2', "hunter2: b", "*hunter2", "!hunter2 ", "@hunter2"],
)
def test_an_invalid_file_does_not_give_the_password_away(password):
    with pytest.raises(ConfigurationError) as refusal:
        with_metrics(f"{{elasticsearch.password: {password}}}")
    assert "hunter2" not in str(refusal.value)


def test_rescheduling_says_that_it_needs_shuffle_and_a_simulation_that_it_has_no_samples():
    parsed = with_metrics("{type: prometheus_adaptor}", "rescheduling")
    assert polling_of(parsed)[1] == ["plugin rescheduling has no effect: shuffle is not among the actions"]
    [remark] = assemble(parsed, State(is_simulated=True)).remarks
    assert remark.startswith("plugin rescheduling has no effect in a simulation")
