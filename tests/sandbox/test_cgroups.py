"""The simulated cgroups: their layout, the kubelet's first values, and how they answer what an agent writes."""

from dataclasses import replace
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.api import keys
from pumice.api.objects import Key
from pumice_sandbox.builders import pod
from pumice_sandbox.cgroups.machine import Machine
from pumice_sandbox.cgroups.machines import Machines
from pumice_sandbox.cgroups.sharing import Claim, share_cpu
from pumice_sandbox.cgroups.tree import ALL_PODS, BEST_EFFORT, BURSTABLE, GUARANTEED, Cgroup, CgroupTree
from pumice_sandbox.metering import series
from pumice_sandbox.nodes import NodeShape
from pumice_sandbox.pod_life import SimulatedPod, Stage, next_step
from pumice_sandbox.usage import Usage

LAYOUTS = {
    ("cgroupfs", GUARANTEED, "containerd"): "kubepods/poda-b/c",
    ("cgroupfs", BEST_EFFORT, "docker"): "kubepods/besteffort/poda-b/c",
    ("systemd", GUARANTEED, "cri-o"): "kubepods.slice/kubepods-poda_b.slice/crio-c.scope",
    ("systemd", BURSTABLE, "containerd"): (
        "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice/cri-containerd-c.scope"
    ),
}


class Node:
    """One machine of 8 CPUs, and the pods on it."""

    def __init__(self, folder, version=2):
        self.machine = Machine(folder, NodeShape("8", "32Gi"), version)
        self.machines = Machines({"n0": self.machine})
        self.tree = self.machine.tree

    def start(self, name, qos_class, usage="", level="", **fields):
        raw = pod(name, nodeName="n0", annotations={keys.SIMULATED_USAGE: usage, keys.QOS_LEVEL: level}, **fields)
        raw["metadata"]["uid"], raw["status"] = name, {"qosClass": qos_class, "phase": "Running"}
        self.last = SimulatedPod.of(raw, with_cgroups=True)
        self.machines.follow(Key("default", name), None, self.last)
        return self.last.cgroups.cgroup

    def cpu_seconds(self, cgroup):
        if self.tree.version == 1:
            return int(self.tree.read(cgroup, "cpuacct.usage")) / 1e9
        return self.figure(cgroup, "cpu.stat", "usage_usec") / 1e6

    def figure(self, cgroup, file, name):
        return int(dict(line.split() for line in self.tree.read(cgroup, file).splitlines())[name])

    def cores(self, *cgroups):
        before = [self.cpu_seconds(each) for each in cgroups]
        self.machine.advance(1)
        return [round(self.cpu_seconds(each) - then, 1) for each, then in zip(cgroups, before, strict=True)]

    def settled_stall(self, cgroup, resource="cpu"):
        self.machine.advance(200)
        return float(self.tree.read(cgroup, f"{resource}.pressure").split()[1].removeprefix("avg10="))


@pytest.mark.parametrize(("version", "controller"), [(1, "memory"), (2, "")])
def test_paths_are_the_kubelets(tmp_path, version, controller):
    for (driver, qos_class, runtime), want in LAYOUTS.items():
        path = CgroupTree(tmp_path, version, driver).path(Cgroup(qos_class, "a-b", f"{runtime}://c"), "memory.stat")
        assert path == tmp_path / "cgroup" / controller / want / "memory.stat"


@pytest.mark.parametrize(
    ("version", "want"),
    [
        (1, {"cpu.shares": "2048", "cpu.cfs_quota_us": "200000", "memory.limit_in_bytes": "1073741824"}),
        (2, {"cpu.weight": "79", "cpu.max": "200000 100000", "memory.max": "1073741824"}),
    ],
)
def test_cgroups_come_with_the_kubelets_values_and_go_with_the_pod(tmp_path, version, want):
    node = Node(tmp_path, version)
    empty = sorted(tmp_path.rglob("*"))
    cgroup = node.start("web", GUARANTEED, cpu=2, memory="1Gi")
    [reported] = next_step(replace(node.last, stage=Stage.NEW), 0, 0).status["containerStatuses"]
    for each in cgroup, cgroup.container(reported["containerID"]):
        assert {file: node.tree.read(each, file) for file in want} == want

    backing_off = replace(node.last, stage=Stage.BACKING_OFF)
    node.machines.follow(Key("default", "web"), node.last, backing_off)
    [restarted] = next_step(backing_off, 60, 0).status["containerStatuses"]
    runs = [node.tree.path(cgroup.container(each["containerID"]), "cpu.stat") for each in (reported, restarted)]
    assert [path.exists() for path in runs] == [False, True]

    node.machines.follow(Key("default", "web"), backing_off, replace(node.last, stage=Stage.ENDED))
    node.machines.follow(Key("default", "web"), node.last, None)
    assert sorted(tmp_path.rglob("*")) == empty


def test_a_pod_has_no_limit_unless_every_container_has(tmp_path):
    containers = [{"name": "a", "image": "i", "resources": {"limits": {"cpu": "1"}}}, {"name": "b", "image": "i"}]
    node = Node(tmp_path)
    cgroup = node.start("web", BURSTABLE, "cpu=4", containers=containers)
    assert node.tree.read(cgroup, "cpu.max") == "max 100000"
    assert node.tree.read(Cgroup(BURSTABLE), "cpu.weight") == "39"
    assert node.cores(cgroup) == [3]


@pytest.mark.parametrize(
    ("version", "file", "limited", "unlimited"),
    [(1, "cpu.cfs_quota_us", "150000", "-1"), (2, "cpu.max", "150000 100000", "max")],
)
def test_a_quota_on_a_class_holds_back_its_pods(tmp_path, version, file, limited, unlimited):
    node, offline = Node(tmp_path, version), Cgroup(BEST_EFFORT)
    cgroups = node.start("web", BURSTABLE, "cpu=6", cpu=7), node.start("job", BEST_EFFORT, "cpu=3", cpu=0), ALL_PODS
    assert node.cores(*cgroups) == [6, 2, 8]
    for written in limited, "", "garbled":
        node.tree.write(offline, {file: written})
        assert node.cores(*cgroups) == [6, 1.5, 7.5]
    assert node.figure(offline, "cpu.stat", "nr_throttled") == 30
    node.tree.write(offline, {file: unlimited})
    assert node.cores(*cgroups) == [6, 2, 8]


def test_an_idle_cgroup_gets_only_what_others_leave(tmp_path):
    node = Node(tmp_path)
    cgroups = [node.start(name, GUARANTEED, "cpu=6", cpu=6) for name in "ab"]
    assert node.cores(*cgroups) == [4, 4]
    node.tree.write(cgroups[1], {"cpu.idle": "1"})
    assert node.cores(*cgroups) == [6, 2]


def test_interference_shrinks_with_offline_work_and_a_stall_does_not(tmp_path):
    node = Node(tmp_path)
    web = node.start("web", BURSTABLE, "cpu=1,interference=60,stall=5")
    assert node.settled_stall(web) == 5
    node.start("job", BEST_EFFORT, "cpu=4", level="BE", cpu=0)
    assert node.settled_stall(web) == 65
    node.tree.write(Cgroup(BEST_EFFORT), {"cpu.max": "100000 100000"})
    assert node.settled_stall(web) == 20


def test_memory_stops_at_its_limit_and_shows_everywhere(tmp_path):
    node = Node(tmp_path)
    web = node.start("web", GUARANTEED, "cpu=1,memory=4Gi", memory="3Gi")
    assert node.settled_stall(web, "memory") == 25
    assert node.figure(ALL_PODS, "memory.stat", "anon") == 3 * 2**30
    assert f"MemAvailable: {29 * 2**20} kB" in (tmp_path / "proc/meminfo").read_text()
    assert {
        'node_cpu_seconds_total{instance="n0",cpu="0",mode="idle"} 175.0',
        'container_cpu_usage_seconds_total{instance="n0",namespace="default",pod="web"} 200.0',
    } <= set(series(node.machines))


def test_a_reader_keeps_the_whole_file_that_it_opened(tmp_path):
    node = Node(tmp_path)
    web = node.start("web", BURSTABLE, "cpu=1")
    before = node.tree.read(web, "cpu.stat")
    with node.tree.path(web, "cpu.stat").open() as opened:
        assert node.cores(web) == [1]
        assert opened.read().strip() == before


CORES = st.floats(0, 16)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(CORES, CORES | st.just(inf), st.floats(0.3, 10000)), max_size=6), CORES)
def test_no_cpu_is_made_up_or_left_idle(pods, cores):
    children = [
        Claim(Cgroup(GUARANTEED, str(n)), own, (), quota, weight) for n, (own, quota, weight) in enumerate(pods)
    ]
    shares = share_cpu(Claim(ALL_PODS, children=children), cores)
    assert all(-1e-6 <= shares[child.cgroup] <= child.allowed for child in children)
    wanted = sum(child.allowed for child in children)
    assert sum(shares[child.cgroup] for child in children) == pytest.approx(min(cores, wanted), abs=1e-6)


def test_usage_is_read_as_quantities():
    assert Usage.parse(" cpu=500m, memory=1Ki,") == Usage(cpu=0.5, memory=1024)


@pytest.mark.parametrize("text", ["cpu", "gpu=1", "cpu=lots", "cpu=-1", "stall=101", "memory=1e64", "cpu=1," * 100])
def test_a_pod_whose_usage_cannot_be_read_fails_and_says_why(text):
    status = next_step(SimulatedPod.of(pod("p", nodeName="n0", annotations={keys.SIMULATED_USAGE: text})), 0, 0).status
    assert status["reason"] == "InvalidSimulation"
    assert status["message"].startswith(f"{keys.SIMULATED_USAGE}: ")
