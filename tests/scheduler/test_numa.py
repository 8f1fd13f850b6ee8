"""The numa-aware plugin."""

import random
from itertools import chain, combinations

import pytest

from pumice.api.objects import format_time
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.numa import NumaReport, parse_cpus
from pumice_scheduler.plugins.numa.cpus import assign, narrowest
from pumice_scheduler.plugins.numa.ledger import REPORT_LAG_SECONDS
from tests.scheduler.numa import SINGLE, numa_aware, pinned, report
from tests.scheduler.world import START, World, gang, node

REFUSED = "container main cannot be assigned by numa"


def world(*objects, actions=None):
    """The node has CPUs to spare, so that only the plugin refuses."""
    return World(node("n0", cpu=64), *objects, config=numa_aware(actions))


ASSIGNMENTS = {
    "a whole socket": ("best-effort", "0-7", (4,), "0-3"),
    "a whole core before threads": ("best-effort", "1-7", (2,), "2-3"),
    "the thread of a core in use": ("best-effort", "1-7", (1,), "1"),
    "the narrowest set": ("best-effort", "2-7", (3,), "4-6"),
    "best effort spans": ("best-effort", "2-5", (4,), "2-5"),
    "restricted spans only what it must": ("restricted", "2-5", (4,), None),
    "restricted spans for a large one": ("restricted", "0-7", (6,), "0-5"),
    "a single node never spans": (SINGLE, "0-7", (6,), None),
    "containers choose one by one": (SINGLE, "0-7", (3, 3), "0-2,4-6"),
    "too few": ("best-effort", "0-2", (4,), None),
}


@pytest.mark.parametrize(("policy", "free", "sizes", "want"), ASSIGNMENTS.values(), ids=list(ASSIGNMENTS))
def test_which_cpus_are_given(policy, free, sizes, want):
    got = assign(NumaReport.of(report("n0")).layout, policy, parse_cpus(free), sizes)
    assert (got.cpus if got.refused is None else None) == (want and parse_cpus(want))


def test_the_narrowest_set_is_that_of_a_search_through_all():
    dice, numa_nodes = random.Random(1), [0b1111 << 4 * index for index in range(5)]
    for _ in range(500):
        free, size = dice.getrandbits(20), dice.randint(1, 14)
        sets = (sum(each) for width in range(1, 6) for each in combinations(numa_nodes, width))
        feasible = [each for each in sets if (each & free).bit_count() >= size]
        want = min(feasible, key=lambda each: (each.bit_count(), each), default=0)
        assert sum(narrowest(numa_nodes, free, size) or ()) == want


@pytest.mark.parametrize("free", ["3-1", "x", "0-999999999", "1-2-3", "-1"])
def test_a_bad_list_of_cpus_is_named(free):
    with pytest.raises(ValueError, match="is not a CPU or a range"):
        NumaReport.of(report("n0", free=free))


def without_cpus(raw):
    return {**raw, "spec": {**raw["spec"], "numares": {}}}


REFUSALS = {
    "no report": ([], pinned("a", 2), "numa info is empty"),
    "not static": (report("n0", manager="none"), pinned("a", 2), "cpu manager policy isn't static"),
    "another policy": (
        report("n0", "restricted"),
        pinned("a", 2),
        "task topology policy[single-numa-node] is different with node[restricted]",
    ),
    "no CPUs": (without_cpus(report("n0")), pinned("a", 2), "cpu allocatable map is empty"),
    "too large": (report("n0"), pinned("a", 5), REFUSED),
    "reserved CPUs are rounded up": (report("n0", free="0-3", reserved="100m"), pinned("a", 4), REFUSED),
    "the node's policy binds a pod without one": (report("n0"), pinned("a", 5, policy=None), REFUSED),
    "no policy and no report": ([], pinned("a", 5, policy="none"), None),
    "no policy on either side": (report("n0", "none"), pinned("a", 5, policy=None), None),
    "part of a CPU": (report("n0"), pinned("a", "5500m"), None),
    "not Guaranteed": ([], gang("a", 1, cpu=5, annotations={"volcano.sh/numa-topology-policy": SINGLE}), None),
    "it fits": (report("n0"), pinned("a", 4), None),
}


@pytest.mark.parametrize(("reports", "job", "why"), REFUSALS.values(), ids=list(REFUSALS))
def test_what_a_node_refuses(reports, job, why):
    cluster = world(reports, job).run()
    if why:
        assert cluster.why("a-w-0") == f"Unschedulable: 0/1 nodes are unavailable: 1 {why}."
    else:
        assert cluster.placed() == {"a-w-0": "n0"}
        assert not cluster.objects["Pod", "a-w-0"].annotations.keys() - {"volcano.sh/numa-topology-policy"}


def test_the_node_on_which_the_pod_spans_least_wins():
    reports = report("n0", "best-effort", free="2-5"), report("n1", "best-effort", free="4-7")
    assert world(node("n1"), *reports, pinned("a", 4, "best-effort")).run().placed() == {"a-w-0": "n1"}


def test_a_gang_that_does_not_fit_keeps_no_cpus():
    cluster = world(report("n0"), pinned("a", 3, size=3), pinned("b", 3, size=2)).run()
    assert cluster.running() == {"b": 2}


def test_cpus_are_counted_once_before_and_after_the_report():
    cluster = world(report("n0"), pinned("a", 3), pinned("b", 3), pinned("c", 3)).run()
    assert cluster.running() == {"a": 1, "b": 1}
    assert cluster.add(report("n0", free="3-7")).run().running() == {"a": 1, "b": 1}  # b is not in it yet
    cluster.add(report("n0", free="3,7"), pinned("d", 1, size=2)).run()
    assert cluster.running() == {"a": 1, "b": 1, "d": 2}


def test_the_cpus_of_an_ended_pod_are_used_once_the_report_agrees():
    cluster = world(report("n0"), pinned("a", 4, size=2), pinned("b", 4)).run().add(report("n0", free="")).run()
    assert cluster.finish("a-w-0").run().running() == {"a": 1}
    assert cluster.add(report("n0", free="0-3")).run().running() == {"a": 1, "b": 1}


def test_a_pod_that_took_over_the_cpus_of_another_is_not_counted_twice_for_long():
    cluster = world(report("n0"), pinned("a", 4)).run().add(report("n0", free="4-7")).run()
    cluster.finish("a-w-0").add(pinned("b", 4), pinned("c", 4)).run(REPORT_LAG_SECONDS + 5)
    assert cluster.running() == {"b": 1, "c": 1}
    assert cluster.engine.next_deadline() is None


def bound(name, cpu, at):
    group, member = pinned(name, cpu, nodeName="n0")
    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": format_time(at)}
    return [group, {**member, "status": {"phase": "Running", "conditions": [scheduled]}}]


RESTARTS = {
    "the report has the pod": ("4-7", -10, 1),
    "the report is late": ("0-7", -10, 1),
    "the report is older than the pod, and shows other CPUs as taken": ("4-7", 10, 0),
}


@pytest.mark.parametrize(("free", "after", "started"), RESTARTS.values(), ids=list(RESTARTS))
def test_a_new_leader_works_out_who_holds_what(free, after, started):
    raw = report("n0", free=free)
    raw["metadata"]["managedFields"] = [{"time": format_time(START - 20)}]
    cluster = world(raw, bound("a", 4, START - 20 + after), pinned("b", 4), pinned("c", 4)).run()
    assert len(cluster.placed()) == 1 + started


def test_a_policy_waits_for_an_unreadable_kind():
    cluster = world(pinned("a", 2), pinned("b", 2, policy=None)).tell(Readability(NumaReport, False)).run()
    assert cluster.running() == {"b": 1}
    assert "cannot read Numatopologies" in cluster.why("a-w-0")
    assert cluster.tell(Readability(NumaReport, True)).add(report("n0")).run().running() == {"a": 1, "b": 1}


def test_preemption_clears_one_numa_node_and_waits_for_the_exporter():
    low = {"group": {"priorityClassName": "low"}}
    jobs = pinned("a", 2, **low), pinned("b", 2, **low), pinned("c", 3, **low)
    cluster = world(report("n0"), *jobs, actions="enqueue, allocate, preempt").run()
    cluster.add(report("n0", free="7"), pinned("urgent", 4, group={"priorityClassName": "high"})).run()
    assert cluster.evictions == ["c-w-0"]
    cluster.remove("Pod", "c-w-0").add(pinned("small", 1, **low)).run()
    assert cluster.running() == {"a": 1, "b": 1}
    assert cluster.add(report("n0", free="4-7")).run().running() == {"a": 1, "b": 1, "urgent": 1}
    assert cluster.evictions == ["c-w-0"]


def test_nobody_is_evicted_for_a_pod_that_no_numa_node_holds():
    cluster = world(report("n0"), pinned("a", 4), actions="enqueue, allocate, preempt").run()
    assert cluster.add(pinned("urgent", 5, group={"priorityClassName": "high"})).run().evictions == []


class Kubelet:
    """Gives each pod CPUs of the first NUMA node that has enough, and fails the test if it must reject one."""

    def __init__(self, policy):
        self.policy, self.given = policy, {}
        self.zones = [set(range(first, first + 4)) for first in (0, 4, 8)]

    def free(self):
        return set().union(*self.zones).difference(*self.given.values())

    def admit(self, name, size):
        zones = self.zones if self.policy == SINGLE else [*self.zones, self.free()]
        zone = next((cpus for zone in zones if len(cpus := sorted(zone & self.free())) >= size), None)
        assert zone, f"{name} is rejected: it needs {size}, and {self.given} are taken"
        self.given[name] = zone[:size]

    def report(self):
        return report("n0", self.policy, ",".join(map(str, self.free())), numa_nodes=3)


def restart(cluster):
    cluster.engine = Engine(numa_aware())
    for info in cluster.objects.values():
        cluster.tell(info)


@pytest.mark.parametrize("policy", [SINGLE, "best-effort"])
@pytest.mark.parametrize("seed", range(20))
def test_no_kubelet_rejects_a_pod_however_late_the_reports(seed, policy):
    """A new leader with a late report knows how many CPUs are taken, but can only guess on which NUMA nodes."""
    dice, kubelet = random.Random(seed), Kubelet(policy)
    cluster = world(kubelet.report())
    for step in range(30):
        match dice.choices(["arrive", "end", "export", "restart"], [4, 3, 2, 1])[0]:
            case "arrive":
                cluster.add(pinned(f"j{step}", dice.randint(1, 4), policy, size=dice.randint(1, 2)))
            case "end" if kubelet.given:
                del kubelet.given[name := dice.choice(sorted(kubelet.given))]
                cluster.finish(name)
            case "export":
                cluster.add(kubelet.report())
            case "restart":
                restart(cluster.add([kubelet.report()] if policy == SINGLE else []))
        cluster.binds.clear()
        for name in chain.from_iterable(cluster.run(dice.choice([0.5, 3])).binds):
            kubelet.admit(name, cluster.objects["Pod", name].shape.requests["cpu"] // 1000)
    # Nothing is lost either: once all have ended, the whole machine is free again.
    kubelet.given.clear()
    cluster.remove("Pod", *cluster.pods()).add(kubelet.report(), pinned("last", 4, policy, size=3))
    assert cluster.run().running() == {"last": 3}
    assert not cluster.faults
