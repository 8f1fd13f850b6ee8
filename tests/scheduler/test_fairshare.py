"""The fairshare plugin, in the real engine."""

import math
import random
from collections import Counter

import pytest

from pumice.api.objects import format_time
from pumice_scheduler.engine.arguments import ConfigurationError
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.usage import UsageRecord
from pumice_scheduler.plugins.fairshare import ledger
from pumice_scheduler.plugins.fairshare.recorder import REFRESH_SECONDS
from pumice_scheduler.shell.usage_format import decode, encode
from tests.scheduler.world import GPU, PRIORITIES, START, World, configuration, gang, node, pod, pod_group

HOUR = 3600
FIRST_TIER = ["priority", "gang", "conformance"]
SECOND_TIER = ["overcommit", "drf", "predicates", "proportion", "nodeorder", "binpack"]
WITHOUT = configuration(tiers=[FIRST_TIER, SECOND_TIER])


def fair(half_life="1h", before_drf=False, actions=None, **arguments):
    arguments = {f"fairshare.{name}": value for name, value in {"halfLife": half_life, **arguments}.items()}
    entry = {"name": "fairshare", "arguments": arguments}
    tiers = [[*FIRST_TIER, entry], SECOND_TIER] if before_drf else [FIRST_TIER, [*SECOND_TIER, entry]]
    return configuration(actions, tiers)


def job(name, size=1, minimum=None, group=None, **pod_fields):
    """Its namespace is the first letter of its name."""
    return gang(name, size, minimum, group={"namespace": name[0], **(group or {})}, namespace=name[0], **pod_fields)


def jobs(prefix, count, **fields):
    return [each for index in range(count) for each in job(f"{prefix}{index}", **fields)]


class Shared(World):
    def __init__(self, *objects, config=None):
        super().__init__(node("n0", cpu=8, gpu=4), *objects, config=config or fair())

    def _bind(self, info, node_name):
        super()._bind(info, node_name)
        self.change_pod(info.key.name, scheduled=self.now)

    def use(self, name, seconds, **pod_fields):
        """Run a job of one pod, and then delete it."""
        return self.add(job(name, **pod_fields)).run(seconds).end(name).run()

    def end(self, name):
        return self.remove("Pod", *self.pods(f"{name}-")).remove("PodGroup", name)

    def records(self):
        return [decision for decision in self.decisions if isinstance(decision, UsageRecord)]

    def restart(self, after=0):
        """A new process, which knows only what is stored."""
        self.now += after
        self.engine = Engine(self.engine.configuration)
        self._inbox = [PRIORITIES, *self.objects.values(), *(decode(encode(each)) for each in self.records()[-1:])]
        return self

    def cores_used(self, namespace):
        """Core-seconds, by the latest record."""
        return self.records()[-1].used.get(namespace, {}).get("cpu", 0) / 1000

    def held(self):
        return dict(Counter(name[0] for name in self.placed()))

    def winner(self):
        """Which of two jobs gets the whole node. That of namespace a is the older."""
        (namespace,) = self.add(job("a-rival", cpu=8), job("b-rival", cpu=8)).run().held()
        return namespace


def worth(seconds, half_life=HOUR):
    return half_life / math.log(2) * (1 - 0.5 ** (seconds / half_life))


HISTORIES = {
    "without history the older job goes first": ([], "a"),
    "a namespace that has used nothing goes first": ([("a", 5, {})], "b"),
    "longer use counts for more": ([("a", 60, {}), ("b", 50, {})], "b"),
    "larger use counts for more": ([("a", 50, {"cpu": 2}), ("b", 60, {})], "b"),
    "one of four GPUs is more than one of eight cores": ([("a", 50, {"gpu": 1}), ("b", 60, {})], "b"),
    "resources do not add up": ([("a", 50, {"cpu": 2, "gpu": 1}), ("b", 60, {"cpu": 2})], "a"),
    "twice the use is outweighed after a half-life": ([("a", 20, {}), ("c", HOUR + 60, {}), ("b", 10, {})], "a"),
    "but not before": ([("a", 20, {}), ("c", HOUR - 60, {}), ("b", 10, {})], "b"),
}


@pytest.mark.parametrize("interruption", ["none", "restart", "reload"])
@pytest.mark.parametrize(("history", "first"), HISTORIES.values(), ids=list(HISTORIES))
def test_who_goes_first(history, first, interruption):
    world = Shared()
    for namespace, seconds, asked in history:
        world.use(f"{namespace}-past", seconds, **asked)
    if interruption == "restart":
        world.restart(after=30)
    elif interruption == "reload":
        world.engine.configure(fair())
    assert world.winner() == first


def test_a_priority_listed_earlier_outranks_usage():
    world = Shared().use("a-past", 60)
    world.add(job("b1", cpu=8), job("a1", cpu=8, group={"priorityClassName": "high"}))
    assert world.run().held() == {"a": 1}


def test_a_backlog_that_was_filed_long_ago_is_served_by_the_usage_of_now():
    world = Shared(jobs("a", 3, cpu=8), jobs("b", 3, cpu=8)).run()
    for seconds in (100, 10, 10, 10, 10):
        (name,) = world.run(seconds).running()
        world.end(name).run(0)
    assert [names[0][:2] for names in world.binds] == ["a0", "b0", "b1", "b2", "a1", "a2"]


@pytest.mark.parametrize("actions", ["enqueue, allocate", "allocate"])
@pytest.mark.parametrize("group", [{}, {"minResources": {"cpu": "1"}}], ids=["without minResources", "with them"])
def test_namespaces_without_history_split_an_empty_cluster(actions, group):
    world = Shared(jobs("a", 20, group=group), jobs("b", 8, group=group), config=fair(actions=actions))
    assert world.step().run().held() == {"a": 4, "b": 4}


def test_admission_is_split_before_any_pod_exists():
    groups = [pod_group(f"{ns}{i}", 1, namespace=ns, minResources={"cpu": "1"}) for ns in "ab" for i in range(10)]
    world = Shared(groups).run()
    assert Counter(name[0] for name in world.groups if world.phase(name) == "Inqueue") == {"a": 4, "b": 4}


@pytest.mark.parametrize(("lookahead", "held"), [("1s", {"b": 8}), ("10s", {"a": 2, "b": 6}), ("1h", {"a": 4, "b": 4})])
def test_the_lookahead_weighs_what_is_held_against_the_past(lookahead, held):
    world = Shared(config=fair(lookahead=lookahead)).use("a-past", 35)
    assert world.add(jobs("a", 8), jobs("b", 8)).run().held() == held


@pytest.mark.parametrize(("before_drf", "held"), [(False, {"a": 4, "b": 4}), (True, {"a": 1, "b": 7})])
def test_its_place_beside_drf_decides_how_elastic_jobs_grow(before_drf, held):
    world = Shared(config=fair(before_drf=before_drf)).use("a-past", 60)
    assert world.add(job("a1", 8, minimum=1), job("b1", 8, minimum=1)).run().held() == held


@pytest.mark.parametrize("name", ["halfLife", "lookahead"])
@pytest.mark.parametrize("value", ["0s", "-1h", "1d", 5])
def test_a_bad_duration_is_named(name, value):
    with pytest.raises(ConfigurationError, match=f"fairshare.{name} must be"):
        Engine(fair(**{name: value}))


def test_at_rest_there_is_only_an_occasional_record_and_none_once_nothing_runs():
    world = Shared(job("a1", cpu=8), jobs("b", 5, cpu=16)).run(10)
    cycles, decisions = world.cycles, len(world.decisions)
    world.run(10 * REFRESH_SECONDS)
    assert world.cycles - cycles == 10
    assert [type(decision) for decision in world.decisions[decisions:]] == [UsageRecord] * 10
    assert world.end("a1").run(REFRESH_SECONDS).engine.next_deadline() is None


def test_a_change_is_recorded_within_seconds_and_a_burst_shares_its_records():
    world = Shared()
    for index in range(100):
        world.add(job(f"a{index}")).run(0.05).end(f"a{index}").run(0.05)
    assert len(world.run(1.1).records()) <= 11
    assert world.records()[-1].held == {}
    assert world.cores_used("a") == pytest.approx(5, rel=0.01)


def test_a_new_order_is_announced_only_when_a_namespace_overtakes_another():
    world = Shared().use("a-past", 2.5 * REFRESH_SECONDS).add(job("b1")).run()
    tracker, announced = world.engine.state.track(), []
    for _ in range(4):
        world.run(REFRESH_SECONDS)
        announced.append(Change.ORDER in tracker.changes)
        tracker.changes = Change.NONE
    assert announced == [False, False, True, False]


def test_a_pod_that_ran_through_an_outage_is_charged_for_all_of_it():
    world = Shared(job("a1", cpu=2)).run(400).restart(after=HOUR).run()
    assert world.cores_used("a") == pytest.approx(2 * worth(HOUR + 400), rel=1e-5)


@pytest.mark.parametrize(("gap", "charged"), [(60, 30), (HOUR, ledger.LONGEST_GUESS_SECONDS)])
def test_a_pod_that_ended_in_an_outage_is_charged_for_half_of_it_up_to_a_limit(gap, charged):
    world = Shared(job("a1")).run(10).end("a1").restart(after=gap - 10).run()
    assert world.cores_used("a") == pytest.approx(worth(charged) * 0.5 ** ((gap - charged) / HOUR), rel=1e-5)
    assert world.records()[-1].held == {}


def test_when_it_is_switched_on_running_pods_are_charged_since_their_bind():
    unknown = pod("b1-w-0", "b1", namespace="b", nodeName="n0")
    world = Shared(job("a1"), pod_group("b1", 1, namespace="b"), unknown, config=WITHOUT).run(HOUR)
    assert not world.records()
    world.engine.configure(fair())
    assert (world.run().cores_used("a"), world.cores_used("b")) == (pytest.approx(worth(HOUR)), 0)


def test_a_record_from_a_clock_that_is_ahead_counts_as_of_now():
    ahead = UsageRecord(START + 10**9, {"a": {"cpu": 5000.0, "pods": 5.0}})
    world = Shared().tell(ahead).add(job("b1")).run()
    assert world.cores_used("a") == 5


def test_pods_of_other_schedulers_are_not_charged():
    scheduled = {"conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": format_time(1)}]}
    world = Shared(pod("a-other", namespace="a", nodeName="n0", cpu=None, gpu=4) | {"status": scheduled})
    assert list(world.use("b1", 5).records()[-1].used) == ["b"]


def test_faded_usage_is_forgotten_and_idle_namespaces_are_limited(monkeypatch):
    monkeypatch.setattr(ledger, "MOST_IDLE_NAMESPACES", 2)
    world = Shared().use("a1", 30).use("b1", 10).use("c1", 20).add(job("d1")).run()
    assert list(world.records()[-1].used) == ["a", "c", "d"]
    assert list(world.end("d1").run(20 * HOUR).use("e1", 5).records()[-1].used) == ["e"]


@pytest.mark.parametrize("seed", range(20))
def test_usage_equals_a_plain_sum_over_pods_whatever_interrupts_the_scheduler(seed):
    chance, world = random.Random(seed), Shared(node("n1", cpu=1000, gpu=1000))
    spans = {}
    for index in range(25):
        running = [name for name, (_, _, end) in spans.items() if end is None]
        event = chance.choice(["start", "start", "end", "restart", "reload"])
        if event == "start":
            name, size, gpus = f"{chance.choice('abc')}{index}", chance.randint(1, 3), chance.randint(1, 4)
            world.add(job(name, size, gpu=gpus))
            spans[name] = size * gpus, world.now, None
        elif event == "end" and running:
            name = chance.choice(running)
            world.finish(*world.pods(f"{name}-")) if chance.random() < 0.5 else world.end(name)
            spans[name] = *spans[name][:2], world.now
        elif event == "restart":
            world.restart(after=chance.uniform(0, 2000))
        else:
            world.engine.configure(fair())
        world.run(chance.uniform(2, 1000))
    record = world.add(job("z1")).run().records()[-1]
    plain = Counter()
    for name, (gpus, start, end) in spans.items():
        plain[name[0]] += gpus * (worth(record.time - start) - worth(record.time - (end or record.time)))
    assert {name: record.used[name][GPU] for name in plain} == pytest.approx(plain, rel=1e-4)
    assert not world.faults
