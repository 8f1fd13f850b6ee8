"""From the counters in the cgroups to the offer, the throttle and the calls for eviction."""

import pytest

from tests.agent.rig import GI, Rig, container, pod

ALL = ("OverSubscription", "CPUThrottle", "Eviction")


def test_the_idle_share_is_offered(rig):
    rig.hold(rig.root, 12 * GI)
    assert rig.settle("OverSubscription").advertised is None
    assert rig.tick({rig.root: 3}, "OverSubscription").advertised == {"cpu": 3000, "memory": 12 * GI}
    only = {"overSubscriptionTypes": "memory"}
    assert rig.tick({rig.root: 3}, "OverSubscription", overSubscriptionConfig=only).advertised["cpu"] == 0


@pytest.mark.parametrize(
    ("version", "stat", "want"),
    [
        (1, "cache 9\ntotal_cache 1\ntotal_rss 2\ntotal_swap 4", 7),
        (1, "total_cache 1\ntotal_rss 2\nvendor_histogram 1 -2 3", 3),
        (2, "anon 1\nfile 2\nshmem 1\nkernel 4\nslab 2\npagetables 1\nkernel_stack 1\nsock 8", 15),
        (2, "anon 1\nfile 2\nshmem 1\nslab 4\nslab_reclaimable 3\npagetables 8\nkernel_stack 16\npercpu 32", 63),
    ],
)
def test_no_memory_is_counted_twice(tmp_path, version, stat, want):
    rig = Rig(tmp_path, version, "systemd")
    rig.put(rig.root, "memory.stat", stat)
    rig.settle("Eviction")
    assert rig.tick({}, "Eviction").sample.used["memory"] == want


def test_the_system_counts_if_asked(rig):
    rig.restart("--include-system-usage", "--oversubscription-ratio=50")
    (rig.folder / "meminfo").write_text("MemTotal:  33554432 kB\nMemFree: 1 kB\nMemAvailable:  25165824 kB\n")
    (rig.folder / "stat").write_text("cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 1 1 1 1\n")
    rig.settle(*ALL)
    (rig.folder / "stat").write_text("cpu  3000 0 1000 3500 500 0 0 0 700 0\n")
    assert rig.tick({rig.root: 3}, *ALL).advertised == {"cpu": 2000, "memory": 12 * GI}
    (rig.folder / "stat").write_text("cpu what\n")
    (rig.folder / "meminfo").unlink()
    assert rig.tick({rig.root: 3}, *ALL).percent == {"cpu": None, "memory": None}
    assert len(rig.problems()) == 2


@pytest.mark.parametrize(
    ("state", "want"), [('{"policyName":"static"}', 1200), ('{"policyName":"none"}', 3000), ("garbage", 1200)]
)
def test_pinned_cpus_are_not_offered(rig, state, want):
    (rig.folder / "cpu_manager_state").write_text(state)
    rig.run(pod("pinned", container(cpu=(4, 4)), qos="Guaranteed"))
    rig.run(pod("offline", container(cpu=(1, 1)), qos="Guaranteed", level="BE"))
    rig.settle("OverSubscription")
    cores = {rig.root: 3, rig.of_class("Burstable"): 1.5, rig.of_class("BestEffort"): 0.5}
    assert rig.tick(cores, "OverSubscription").advertised["cpu"] == want
    assert bool(rig.problems()) == (state == "garbage")


def test_the_throttle_leaves_the_besteffort_class_what_online_pods_do_not_use(rig):
    best_effort = rig.of_class("BestEffort")
    offline = rig.run(pod("offline", container(batch_cpu=(2000, 2000)), level="BE"))
    on = "CPUThrottle", "Resources"
    rig.settle(*on)

    def quota_at(online):
        rig.tick({rig.root: online + 1, rig.of_class("Burstable"): online, best_effort: 1}, *on)
        return rig.get(best_effort, "cpu.max")

    assert [quota_at(online) for online in (2, 5.4, 2, 2, 7)] == [440000, 100000, 110000, 121000, 1000]
    assert rig.get(rig.of(offline, 0), "cpu.max") == {1: 1000, 2: 200000}[rig.version]
    rig.restart()
    rig.settle(*on)
    assert rig.get(best_effort, "cpu.max") == 1000, "a restart lifts no throttle"
    assert (quota_at(2), rig.get(rig.of(offline, 0), "cpu.max")) == (440000, 200000)


@pytest.mark.parametrize("resource", ["cpu", "memory"])
def test_a_bad_counter_is_reported_and_never_reads_as_idle(rig, spoil, resource):
    rig.settle(*ALL)
    busy = rig.tick({rig.root: 2}, *ALL)
    assert busy.recovered
    word = spoil(rig.path(rig.root, rig.cpu_file() if resource == "cpu" else "memory.stat"))
    for _ in range(10):
        findings = rig.tick({} if resource == "cpu" else {rig.root: 2}, *ALL)
        assert findings.offer[resource] < busy.offer[resource]
        assert (findings.signals, findings.recovered, findings.limits["budget"]) == ([], False, 4400)
    assert findings.offer == busy.offer | {resource: 0}
    [problem] = findings.problems
    assert (problem.pod, word in problem.message) == (None, True)


def test_a_counter_that_starts_again_is_not_idleness(rig):
    rig.settle(*ALL)
    rig.tick({rig.root: 8}, *ALL)
    findings = rig.tick({rig.root: -7}, *ALL)
    assert (findings.offer["cpu"], findings.recovered) == (0, False)


def test_a_change_of_configuration_restarts_the_count(rig):
    rig.settle("Eviction")
    assert not any(rig.tick({rig.root: 7}, "Eviction").signals for _ in range(5))
    other = {"evictingCPUHighWatermark": 70}
    signalled = [bool(rig.tick({rig.root: 7}, "Eviction", evictingConfig=other).signals) for _ in range(7)]
    assert signalled == [False] * 5 + [True] * 2


class Neighbours:
    """An online pod beside two offline ones, of which one is in the besteffort class."""

    def __init__(self, rig):
        self.rig = rig
        self.web = rig.run(pod("web", container(cpu=(1, 4)), qos="Burstable"))
        self.offline = rig.run(pod("offline", level="BE"))
        self.native = rig.run(pod("native", container(cpu=1), qos="Burstable", level="BE"))
        rig.settle("Interference", "Eviction")

    def tick(self, offline_cores=4):
        rig = self.rig
        cores = min(offline_cores, (self.quota() or 10**9) / 100000)
        return rig.tick({rig.root: 1, rig.of(self.offline): cores}, "Interference", "Eviction")

    def quota(self):
        return self.rig.get(self.rig.of_class("BestEffort"), "cpu.max")


@pytest.mark.parametrize("resource", ["cpu", "memory"])
def test_interference_is_throttled_first_then_evicted_and_then_forgotten(v2, resource):
    node = Neighbours(v2)
    untouched = v2.settings()
    v2.stall(v2.of(node.web), 40, resource)
    history = [(node.tick().signals, node.quota()) for _ in range(9)]
    assert [quota for _, quota in history] == [200000, 100000, 50000, 25000, 12500, 10000, 10000, 10000, 10000]
    assert [index for index, (signals, _) in enumerate(history) if signals] == [5, 8]
    [signal] = history[5][0]
    assert (signal.resource, signal.interference, v2.findings.recovered) == (resource, True, False)
    assert [v2.get(v2.of(each), "cpu.max") for each in (node.native, node.web)] == [10000, 400000]
    v2.stall(v2.of(node.web), 5, resource)
    assert [(node.tick(), node.quota())[1] for _ in range(9)][1:] == [10000 * 2**step for step in range(7)] + [None]
    assert (v2.settings(), v2.findings.recovered) == (untouched, True)


def test_a_stall_that_outlasts_an_eviction_keeps_offline_pods_away_for_longer_each_time(v2):
    node = Neighbours(v2)
    v2.stall(v2.of(node.web), 40)

    def samples_until_recovery(stall):
        v2.pods = [node.web, node.offline]
        assert any(node.tick().signals for _ in range(8))
        v2.pods = [node.web]
        v2.stall(v2.of(node.web), stall)
        return next(count for count in range(1, 100) if node.tick().recovered)

    assert [samples_until_recovery(stall) for stall in (40, 40, 0)] == [30, 60, 3]


def test_a_throttle_that_helps_evicts_nobody(v2):
    node = Neighbours(v2)
    for _ in range(30):
        v2.stall(v2.of(node.web), 40 if (node.quota() or 10**9) > 100000 else 0)
        assert not node.tick().signals
    assert node.quota() <= 200000


@pytest.mark.parametrize(
    "excuse", ["idle offline work", "own CPU limit", "own memory limit", "own cores", "promised nothing"]
)
def test_a_stall_that_offline_work_does_not_cause_is_left_alone(v2, excuse):
    node = Neighbours(v2)
    stalled = v2.run(pod("scrap")) if excuse == "promised nothing" else node.web
    if excuse == "own cores":
        (v2.folder / "cpu_manager_state").write_text('{"policyName":"static"}')
        stalled = v2.run(pod("pinned", container(cpu=(2, 2)), qos="Guaranteed"))
    v2.stall(v2.of(stalled), 60, "memory" if excuse == "own memory limit" else "cpu")
    for step in range(1, 10):
        if excuse == "own CPU limit":
            v2.spend(v2.of(node.web, 0), 40, periods=100 * step, throttled=70 * step)
        v2.put(v2.of(node.web), "memory.events", f"high 0\nmax {step * (excuse == 'own memory limit')}")
        findings = node.tick(0.01 if excuse == "idle offline work" else 4)
        assert (findings.signals, node.quota(), findings.problems) == ([], None, [])


def test_a_bad_pressure_file_neither_lifts_the_throttle_nor_evicts(v2, spoil):
    node = Neighbours(v2)
    v2.stall(v2.of(node.web), 40)
    node.tick()
    word = spoil(v2.path(v2.of(node.web), "cpu.pressure"))
    assert [(node.tick().signals, node.quota()) for _ in range(7)] == [([], 200000)] * 7
    [problem] = v2.problems()
    assert word in problem
