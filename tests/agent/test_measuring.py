"""From the counters in the cgroups to the offer, the throttle and the calls for eviction."""

import errno

import pytest

from pumice.api.colocation_blocks import Interference
from pumice_agent.decisions.interference import InterferenceGuard
from pumice_agent.measuring.sampler import Sample
from tests.agent.rig import GI, Rig, container, pod

MIRROR = {"kubernetes.io/config.mirror": "5f1c"}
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
        (1, "total_rss 2", 2),
        (2, "anon 1\nfile 2\nkernel 4\nshmem 8\nslab 16\nslab_reclaimable 9\npagetables 32", 63),
        (2, "anon 1\nkernel_stack 2\npercpu 4\nsock 8\nvmalloc 16\nfile_mapped 9", 31),
        (2, "anon what\nfile 2", None),
        (2, "pgfault 7", None),
    ],
)
def test_memory_is_summed_as_in_volcano(tmp_path, version, stat, want):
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
    rig.run(pod("pinned", container(cpu=(3, 3)), qos="Guaranteed"))
    rig.pods.append(pod("static", container(cpu=(1, 1)), qos="Guaranteed", annotations=MIRROR))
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

    def __init__(self, rig, *also):
        self.rig, self.on = rig, ("Interference", "Eviction", *also)
        self.web = rig.run(pod("web", container(cpu=(1, 4)), qos="Burstable"))
        self.offline = rig.run(pod("offline", level="BE"))
        self.native = rig.run(pod("native", container(cpu=1), qos="Burstable", level="BE"))
        rig.settle(*self.on)

    def tick(self, offline_cores=4):
        rig = self.rig
        cores = min(offline_cores, (self.quota() or 10**9) / 100000)
        return rig.tick({rig.root: 1, rig.of(self.offline): cores}, *self.on)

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


@pytest.mark.parametrize(("stall_after", "want"), [(40, [30, 60, 120, 30]), (0, [3, 60, 120, 3])])
def test_offline_pods_that_come_back_and_interfere_again_are_kept_away_for_longer(stall_after, want):
    guard = InterferenceGuard()

    def observe(stall, offline):
        sample = Sample({}, {}, offline={"job": {"cpu": offline}}, stalls={("web", "cpu"): stall})
        return guard.observe(sample, 8000, Interference())

    def samples_until_calm(after_quiet):
        assert not any(observe(0, 0) for _ in range(after_quiet))
        assert any(observe(40, 4000) for _ in range(6))
        return next(count for count in range(1, 400) if not observe(stall_after, 0) and guard.calm)

    assert [samples_until_calm(quiet) for quiet in (0, 0, 20, 360)] == want


@pytest.mark.parametrize("also", [(), ("CPUThrottle",)], ids=["alone", "with a budget"])
def test_a_restart_keeps_the_interference_limit_and_the_taint(v2, also):
    node = Neighbours(v2, *also)
    v2.stall(v2.of(node.web), 40)
    assert any(node.tick().signals for _ in range(6))
    v2.pods, v2.tainted = [node.web, node.native], True
    v2.restart()
    v2.step(*node.on)
    assert (node.quota(), v2.get(v2.of(node.native), "cpu.max")) == (10000, 10000)
    assert (node.tick(0).recovered, node.quota()) == (False, 10000)
    v2.stall(v2.of(node.web), 0)
    assert [node.tick(0).recovered for _ in range(10)][2:] == [True] * 8
    assert (node.quota(), v2.get(v2.of(node.native), "cpu.max")) == (540000 if also else None, None)


def test_a_restart_takes_neither_a_budget_nor_an_old_taint_for_interference(v2):
    node = Neighbours(v2, "CPUThrottle")
    node.tick(0)
    v2.tainted = True
    v2.restart()
    v2.step(*node.on)
    findings = node.tick(0)
    assert (findings.limits, findings.recovered) == ({"budget": 5400, "interference": None}, True)
    v2.restart()
    v2.step("Interference")
    assert node.quota() is None


@pytest.mark.parametrize("version", [1, 2])
def test_other_pods_of_the_besteffort_class_are_not_held_with_the_offline_ones(tmp_path, version):
    rig = Rig(tmp_path, version, "systemd")
    rig.stall(rig.root, 0)  # some vendors' kernels have these files on v1
    proxy, web = rig.run(pod("kube-proxy")), rig.run(pod("web", level="LS"))
    jobs = [rig.run(pod("job", container(batch_cpu=(cpu, cpu)), level="BE")) for cpu in (3000, 400, 0)]
    on = "Interference", "Resources"
    rig.stall(rig.of(web), 40)
    rig.settle(*on)

    def quotas():
        return [rig.get(each, "cpu.max") for each in (rig.of_class("BestEffort"), *map(rig.of, (proxy, web, *jobs)))]

    rig.tick({rig.of(jobs[0]): 3}, *on)
    assert quotas() == [None, None, None, 50000, 40000, 50000]
    rig.restart()
    assert rig.step(*on).limits["interference"] == 1500
    assert quotas() == [None, None, None, 50000, 40000, 50000]
    rig.restart()
    rig.step("Resources")
    assert quotas() == [None, None, None, 300000, 40000, None]


def test_a_hold_ends_even_if_the_node_cannot_take_the_mark_of_another_feature(v2):
    node = Neighbours(v2)
    mixed = v2.run(pod("mixed", container(cpu=1, batch_cpu=(3000, 3000)), qos="Burstable", level="BE"))
    v2.stall(v2.of(node.web), 40)
    node.tick()
    assert v2.get(v2.of(mixed), "cpu.max") == 200000
    v2.step("Resources")
    assert v2.get(v2.of(mixed), "cpu.max") is None


def test_a_hold_that_waits_for_its_mark_does_not_hold_up_the_budget(tmp_path):
    rig = Rig(tmp_path, 1, "systemd")
    rig.run(pod("kube-proxy"))
    web = rig.run(pod("web", container(cpu=1), qos="Burstable"))
    job = rig.run(pod("job", container(batch_cpu=(2000, 2000)), level="BE"))
    rig.stall(rig.of(web), 40)
    rig.settle("CPUThrottle", "Resources")
    rig.tick({rig.root: 8, rig.of(job): 1}, "CPUThrottle", "Resources", "Interference")
    assert (rig.findings.limits["interference"], rig.get(rig.of_class("BestEffort"), "cpu.max")) == (500, 1000)


def test_a_quota_that_no_hold_put_on_an_offline_pod_stays(v2):
    node = Neighbours(v2)
    v2.put(v2.of(node.native), "cpu.max", "70000 100000")
    node.tick()
    assert v2.get(v2.of(node.native), "cpu.max") == 70000


def test_a_pod_that_stops_being_offline_is_released(v2):
    node = Neighbours(v2)
    v2.stall(v2.of(node.web), 40)
    node.tick()
    assert v2.get(v2.of(node.native), "cpu.max") == 200000
    node.native["metadata"]["annotations"] = {}
    node.tick()
    assert v2.get(v2.of(node.native), "cpu.max") is None


def test_pressure_files_that_the_kernel_refuses_to_fill_count_as_absent(v2, failing):
    failing("read", errno.EOPNOTSUPP, ".pressure")  # booted with psi=0
    Neighbours(v2).tick()
    assert (list(v2.findings.unsupported), v2.problems()) == (["Interference"], [])


def test_a_throttle_that_cannot_be_written_is_one_lasting_fault(rig, failing):
    """Its text is in the Node's condition, where each change is a write."""
    failing("write", errno.EROFS)
    rig.settle("CPUThrottle")
    [[first], [second]] = [rig.tick({rig.root: cores}, "CPUThrottle").problems for cores in (2, 5)]
    assert (first, "Read-only" in first.message) == (second, True)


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
