"""The values that reach the cgroups, and their undoing. Every write is held to the kernel's rules: see conftest."""

import errno
import json
import random

import pytest

from tests.agent.rig import GI, Rig, container, pod

BURST = {"volcano.sh/enable-quota-burst": "true"}
QOS = ("CPUQoS", "CPUBurst", "MemoryQoS", "MemoryQoSV2", "NetworkQoS", "Resources")


def batch(name="main", cpu=2000, memory=GI):
    return container(name, batch_cpu=(cpu, cpu), batch_memory=(memory, memory))


def ratios(**values):
    return {"volcano.sh/colocation-config": json.dumps({"memoryQos": values})}


def of_each(rig, raw, file):
    """The pod's, then its containers'."""
    return [rig.get(rig.of(raw, index), file) for index in (None, *range(len(raw["spec"]["containers"])))]


def test_batch_resources_are_enforced_on_containers_and_their_pod(rig):
    offline = rig.run(pod("offline", batch("a", 2000), batch("b", 5), level="BE"))
    partly = rig.run(pod("partly", batch("a"), container("b"), level="LS"))
    exempt = [rig.run(pod("lc", batch(), level="LC")), rig.run(pod("unready", batch(), level="BE", ready=False))]
    rig.settle("Resources")
    assert of_each(rig, offline, "cpu.weight") == {1: [2053, 2048, 5], 2: [200, 200, 1]}[rig.version]
    assert of_each(rig, offline, "cpu.max") == [200500, 200000, 1000]
    assert rig.text(rig.of(offline, 0), "cpu.max") == {1: "200000", 2: "200000 100000"}[rig.version]
    assert of_each(rig, offline, "memory.max") == [2 * GI, GI, GI]
    assert of_each(rig, partly, "cpu.max") == [None, 200000, None]
    assert of_each(rig, partly, "memory.max") == [None, GI, None]
    assert [of_each(rig, each, "cpu.max") for each in exempt] == [[None, None]] * 2
    assert rig.problems() == []


def test_nothing_is_written_before_the_node_holds_its_mark_or_when_it_is_unchanged(rig):
    offline = rig.run(pod("offline", batch(memory=1_000_000), level="BE", annotations=BURST))
    assert not rig.step(*QOS).writes
    assert rig.step(*QOS).writes
    rig.put(rig.of(offline), "memory.max", 999424)  # as the kernel rounds it
    assert not rig.step(*QOS).writes
    rig.put(rig.of(offline), "cpu.max", 900000)
    assert rig.step(*QOS).writes == {"Resources": 1}


@pytest.mark.parametrize(("time", "want"), [(None, [150000, 100000, 50000]), ("70000", [120000, 70000, 50000])])
def test_burst_is_at_most_the_quota(rig, time, want):
    containers = container("a", cpu=(1, 1)), container("b", cpu=("500m", "500m"))
    annotations = BURST | ({"volcano.sh/quota-burst-time": time} if time else {})
    bursting = rig.run(pod("web", *containers, qos="Guaranteed", annotations=annotations))
    odd = BURST | {"volcano.sh/quota-burst-time": "-5"}
    unlimited = rig.run(pod("open", containers[0], container("b"), qos="Burstable", annotations=odd))
    plain = rig.run(pod("plain", *containers, qos="Guaranteed"))
    rig.put(rig.of(plain), "cpu.max.burst", 7)
    rig.settle("CPUBurst")
    assert of_each(rig, bursting, "cpu.max.burst") == want
    assert of_each(rig, unlimited, "cpu.max.burst") == [0, 100000, 0]
    assert of_each(rig, plain, "cpu.max.burst") == [7, 0, 0]


def test_levels_go_to_the_files_of_openeuler_where_it_has_them(tmp_path, combination):
    rig = Rig(tmp_path, *combination, extra_files=("cpu.qos_level", "memory.qos_level"))
    pods = [rig.run(pod("p", level=level)) for level in ("LC", "HLS", "LS", None, "be", "BE")]
    assert rig.settle("CPUQoS", "MemoryQoS").unsupported == {}
    assert [of_each(rig, each, "cpu.qos_level") for each in pods] == [[level] * 2 for level in (2, 2, 1, 0, 0, -1)]
    assert [of_each(rig, each, "memory.qos_level") for each in pods] == [[0, 0]] * 5 + [[-1, -1]]
    assert of_each(rig, pods[-1], "cpu.idle") == [0, 0]


def test_offline_pods_are_idle_on_ordinary_kernels_and_get_their_weight_back(rig):
    offline, online = rig.run(pod("offline", batch(), level="BE")), rig.run(pod("online", level="LS"))
    native = rig.run(pod("native", container(cpu=1), qos="Burstable", level="BE"))
    rig.put(rig.of(native, 0), "cpu.weight", 77)  # a runtime with a formula of its own
    rig.settle("CPUQoS", "Resources")
    assert (of_each(rig, offline, "cpu.idle"), of_each(rig, online, "cpu.idle")) == ([1, 1], [0, 0])
    assert not rig.step("CPUQoS", "Resources").writes
    rig.settle("Resources")
    assert of_each(rig, offline, "cpu.idle") == [0, 0]
    assert of_each(rig, offline, "cpu.weight") == [{1: 2048, 2: 200}[rig.version]] * 2
    assert of_each(rig, native, "cpu.weight") == [{1: 1024, 2: 39}[rig.version], 77]


def test_memory_ratios(v2):
    sized = container(memory=("1Gi", "2Gi"))
    web = v2.run(pod("web", sized, qos="Burstable", annotations=ratios(highRatio=75, lowRatio=50, minRatio=25)))
    offline = v2.run(pod("offline", batch(), level="BE", annotations=ratios(highRatio=50)))
    unlimited = v2.run(pod("open", container(memory="1Gi"), qos="Burstable", annotations=ratios(highRatio=50)))
    other = v2.run(pod("other", sized, qos="Burstable"))
    v2.put(v2.of(other, 0), "memory.min", GI)
    v2.settle("MemoryQoSV2")

    def values(raw):
        return [v2.get(v2.of(raw, 0), f"memory.{name}") for name in ("high", "low", "min")]

    assert values(web) == [GI * 3 // 2, GI // 2, GI // 4]
    assert [values(offline), values(unlimited), values(other)] == [[GI // 2, 0, 0], [None, 0, 0], [None, 0, GI]]
    for bad in ("{", '{"memoryQos":{"highRatio":101}}', "[]"):
        web["metadata"]["annotations"]["volcano.sh/colocation-config"] = bad
        assert [each.reason for each in v2.step("MemoryQoSV2").problems] == ["ColocationConfigParseFailed"]
        assert values(web)[0] == GI * 3 // 2
    web["metadata"]["annotations"]["volcano.sh/colocation-config"] = "{}"
    v2.step("MemoryQoSV2")
    assert values(web) == [None, 0, 0]


def test_network_classes_are_written_on_v1_and_shaping_is_never_supported(rig):
    offline = rig.run(pod("offline", level="BE"))
    shaped = rig.run(pod("shaped", level="BE", annotations={"kubernetes.io/egress-bandwidth": "1M"}))
    findings = rig.settle("NetworkQoS")
    assert list(findings.unsupported) == ["NetworkQoS"]
    assert [(each.pod.key.name, each.reason) for each in findings.problems] == [("shaped", "NetworkQoSSkipped")]
    if rig.version == 1:
        assert of_each(rig, offline, "net_cls.classid") == [4294967295] * 2
        assert of_each(rig, shaped, "net_cls.classid") == [0, 0]


def test_what_the_kernel_lacks_is_unsupported_and_no_file_is_created(rig):
    rig.run(pod("offline", batch(), level="BE", annotations=BURST | ratios(highRatio=50)))
    on = "CPUQoS", "CPUBurst", "MemoryQoS", "MemoryQoSV2", "Interference", "Resources"
    assert set(rig.step(*on).unsupported) == {"MemoryQoS", *(["MemoryQoSV2", "Interference"] * (rig.version == 1))}
    for path in list(rig.mount.rglob("*")):
        if path.name in ("cpu.idle", "cpu.max.burst", "cpu.cfs_burst_us", "memory.high") or path.suffix == ".pressure":
            path.unlink()
    files = set(rig.mount.rglob("*"))
    findings = rig.step(*on)
    assert set(findings.unsupported) == set(on) - {"Resources"}
    assert "Linux 5.14" in findings.unsupported["CPUBurst"]
    assert (rig.problems(), set(rig.mount.rglob("*")), list(findings.writes)) == ([], files, ["Resources"])


def crowd(rig):
    both = BURST | ratios(highRatio=80, lowRatio=10)
    mixed = container(cpu=("250m", 1), memory=("1Gi", "2Gi"), batch_cpu=(3000, 3000), batch_memory=(GI, GI))
    rig.run(pod("batch", batch("a"), batch("b", 500), level="BE", annotations=both))
    rig.run(pod("mixed", mixed, container("b", cpu=(1, 2)), qos="Burstable", level="BE", annotations=both))
    rig.run(pod("native", container(cpu=(1, 3)), qos="Burstable", level="BE", annotations=both))
    return rig.run(pod("web", container(cpu=(2, 2), memory=(GI, GI)), qos="Guaranteed", level="LS", annotations=both))


@pytest.mark.parametrize("restart", [False, True], ids=["running", "while down"])
def test_switching_off_restores_everything_and_nothing_outside_is_touched(rig, restart):
    crowd(rig)
    before, on = rig.settings(), (*QOS, "CPUThrottle")
    rig.settle(*on)
    rig.tick({rig.root: 6}, *on)
    changed = {path for path, value in rig.settings().items() if value != before[path]}
    assert len(changed) > 25
    assert all(rig.root in path.parent.parts[:-1] for path in changed)
    if restart:
        rig.restart()
    rig.step()
    assert (rig.settings(), rig.marks, rig.problems()) == (before, set(), [])
    assert rig.text(rig.of_class("BestEffort"), "cpu.max") == {1: "-1", 2: "max"}[rig.version]


def test_annotations_that_go_are_undone_and_pods_cost_no_write_of_the_node(rig):
    marks = rig.settle(*QOS).marks
    crowd(rig)
    before = rig.settings()
    assert "CPUBurst" in rig.step(*QOS).writes
    assert rig.marks == marks
    rig.restart()
    rig.step(*QOS)
    for each in rig.pods:
        each["metadata"]["annotations"] = {"volcano.sh/qos-level": "LC"}
    rig.step(*QOS)
    assert (rig.settings(), rig.marks) == (before, marks)


def test_a_burst_that_somebody_else_set_makes_way_for_a_lower_quota(rig):
    mixed = rig.run(pod("mixed", container(cpu=(1, 4), batch_cpu=(500, 500)), qos="Burstable"))
    rig.put(rig.of(mixed, 0), "cpu.max.burst", 400000)
    rig.settle("Resources")
    assert (of_each(rig, mixed, "cpu.max"), of_each(rig, mixed, "cpu.max.burst")) == ([50000] * 2, [0, 50000])


def test_a_pods_limits_leave_room_for_its_sandbox(rig):
    boxed = rig.run(pod("boxed", batch(), level="BE", overhead={"cpu": "250m", "memory": "1Gi"}))
    rig.settle("Resources")
    assert (of_each(rig, boxed, "cpu.max"), of_each(rig, boxed, "memory.max")) == ([225000, 200000], [2 * GI, GI])


def test_containers_whose_cpus_the_kubelet_moves_are_not_idle(rig):
    """The runtime writes their weight at each move, which an idle cgroup refuses."""
    (rig.folder / "cpu_manager_state").write_text('{"policyName":"static"}')
    offline = rig.run(pod("offline", level="BE"))
    rig.settle("CPUQoS")
    assert of_each(rig, offline, "cpu.idle") == [1, 0]


def test_a_cgroup_that_goes_during_a_write_is_no_fault(rig, failing):
    offline = rig.run(pod("offline", batch(), level="BE"))
    rig.settle("Resources")
    offline["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    failing("write", errno.ENODEV)
    assert (rig.step().marks, rig.problems()) == (set(), [])


def test_an_agent_that_changed_nothing_undoes_nothing(rig):
    offline = rig.run(pod("offline", batch(), level="BE", annotations=BURST))
    rig.put(rig.of(offline), "cpu.idle", 1)
    rig.put(rig.of_class("BestEffort"), "cpu.max", 5000)
    assert not rig.settle().writes
    assert not rig.settle("Eviction").writes


def test_any_history_keeps_to_the_kernels_rules_and_can_be_undone(rig):
    chance = random.Random(f"{rig.version}{rig.driver}")
    web, bystander = crowd(rig), rig.run(pod("kube-proxy"))
    for cgroup in (rig.root, rig.of(web)):  # some vendors' kernels have these files on v1 too
        rig.stall(cgroup, 0)
        rig.stall(cgroup, 0, "memory")
    before = rig.settings()
    for _ in range(12):
        on = [each for each in (*QOS, "CPUThrottle", "Interference") if chance.random() < 0.75]
        chance.choice(rig.pods)["status"]["conditions"][0]["status"] = str(chance.random() < 0.7)
        bystander["status"]["phase"] = chance.choice(["Running", "Succeeded"])
        rig.stall(rig.of(web), chance.choice([0, 50, 50]))
        if chance.random() < 0.2:
            rig.restart()
        for _ in range(2):
            rig.tick({rig.root: chance.choice([1, 6, 8]), rig.of(rig.pods[0]): 1}, *on)
        assert rig.problems() == []
    rig.step()
    assert (rig.settings(), rig.marks) == (before, set())


@pytest.mark.parametrize("file", ["cpu.max", "cpu.idle"])
def test_a_bad_file_is_reported_and_costs_only_itself(rig, spoil, file):
    unlucky, lucky = (rig.run(pod(name, batch(), level="BE")) for name in ("unlucky", "lucky"))
    word = spoil(rig.path(rig.of(unlucky, 0), file))
    rig.settle("Resources", "CPUQoS")
    [problem] = rig.problems()
    assert problem.startswith("pod default/unlucky: ")
    assert word in problem
    assert str(rig.path(rig.of(unlucky, 0), file)) in problem
    want = {"cpu.max": 200000, "memory.max": GI, "cpu.idle": 1}
    assert {name: rig.get(rig.of(lucky, 0), name) for name in want} == want
    assert all(rig.get(rig.of(unlucky, 0), name) == value for name, value in want.items() if name != file)


def test_an_undo_that_fails_keeps_its_mark_until_it_succeeds(rig):
    offline = rig.run(pod("offline", batch(), level="BE"))
    rig.settle("Resources")
    rig.put(rig.of(offline), "memory.max", "garbage")
    assert rig.step().marks == {"Resources"}
    rig.put(rig.of(offline), "memory.max", GI)
    assert rig.step().marks == set()
    assert rig.get(rig.of(offline), "memory.max") is None
