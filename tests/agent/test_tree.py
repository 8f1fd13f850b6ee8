"""Finding the pods' cgroups, and never leaving them."""

import os
import shutil

import pytest

from pumice_agent.cgroups.layout import CgroupError, Driver, Hints, Layout, detect, parse_cgroup_root
from pumice_agent.cgroups.tree import Tree
from tests.agent.rig import GI, container, pod

LIMITED = container(batch_memory=(GI, GI))
TREE_WRITE = Tree.write


def test_version_and_driver_are_detected_even_beside_a_stale_root(rig):
    rig.run(pod("any"))
    rig.make({"systemd": "kubepods", "cgroupfs": "kubepods.slice"}[rig.driver])
    assert detect(Hints(rig.mount)) == Layout(rig.mount, rig.version, Driver(rig.driver))


@pytest.mark.parametrize(
    ("driver", "root", "qos", "want"),
    [
        ("cgroupfs", "", "Guaranteed", "kubepods/poda-b"),
        ("cgroupfs", "/", "Burstable", "kubepods/burstable/poda-b"),
        ("cgroupfs", "/edge/k8s", "BestEffort", "edge/k8s/kubepods/besteffort/poda-b"),
        ("systemd", "", "Guaranteed", "kubepods.slice/kubepods-poda_b.slice"),
        ("systemd", "", "Burstable", "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice"),
        ("systemd", "/kubelet", "Guaranteed", "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-poda_b.slice"),
        (
            "systemd",
            "a.slice/a-b.slice",
            "Guaranteed",
            "a.slice/a-b.slice/a-b-kubepods.slice/a-b-kubepods-poda_b.slice",
        ),
    ],
)
def test_paths(tmp_path, driver, root, qos, want):
    layout = Layout(tmp_path, 2, Driver(driver), parse_cgroup_root(root))
    assert "/".join((*layout.root, *layout.of_pod(qos, "a-b"))) == want


@pytest.mark.parametrize(
    ("runtime", "scope"), [("containerd", "cri-containerd"), ("docker", "docker"), ("cri-o", "crio")]
)
def test_each_runtimes_containers_are_found(rig, runtime, scope):
    raw = rig.run(pod("p", LIMITED))
    raw["status"]["containerStatuses"][0]["containerID"] = f"{runtime}://abc"
    folder = f"{scope}-abc.scope" if rig.driver == "systemd" else "crio-abc" if scope == "crio" else "abc"
    rig.make(cgroup := f"{rig.of(raw)}/{folder}")
    rig.settle("Resources")
    assert rig.get(cgroup, "memory.max") == GI


def test_cgroups_that_come_late_are_reported_and_then_used(rig):
    raw = rig.run(pod("p", LIMITED))
    rig.mount.rename(aside := rig.folder / "aside")
    findings = rig.settle("Resources", "OverSubscription")
    assert rig.problems()[0].startswith(f"there are no pods' cgroups at {rig.mount}")
    assert findings.advertised == {"cpu": 0, "memory": 0}
    aside.rename(rig.mount)
    rig.settle("Resources", "OverSubscription")
    assert (rig.problems(), rig.get(rig.of(raw), "memory.max")) == ([], GI)


def test_odd_names_and_links_lead_nowhere(rig):
    odd_uid, odd_id, linked_folder, linked, hard, pipe, gone, good = (
        rig.run(pod(name, LIMITED)) for name in "abcdefgh"
    )
    static = rig.run(pod("static", LIMITED))
    static["metadata"]["annotations"]["kubernetes.io/config.mirror"] = good["metadata"]["uid"]
    outside = rig.path("system.slice", "memory.max")
    own = {each["metadata"]["name"]: rig.path(rig.of(each), "memory.max") for each in rig.pods}
    odd_uid["metadata"]["uid"] += "/../../../system.slice"
    odd_id["status"]["containerStatuses"][0]["containerID"] = "containerd://../../../../system.slice"
    for each in (linked_folder, gone):
        shutil.rmtree(own[each["metadata"]["name"]].parent)
    own["c"].parent.symlink_to(outside.parent)
    for each in (linked, hard, pipe):
        own[each["metadata"]["name"]].unlink()
    own["d"].symlink_to(outside)
    own["e"].hardlink_to(outside)
    os.mkfifo(own["f"])
    findings = rig.settle("Resources")
    assert {problem.pod.key.name for problem in findings.problems} == set("abcdefg")
    assert [rig.get(each, "memory.max") for each in ("system.slice", rig.of(static), rig.of(good))] == [None, None, GI]


@pytest.mark.parametrize(
    ("cgroup", "file"),
    [((), "memory.max"), (("..", "system.slice"), "memory.max"), (("../system.slice",), "memory.max")],
)
def test_the_writer_itself_refuses_what_is_not_below_the_root_of_pods(v2, cgroup, file):
    before = v2.settings()
    with pytest.raises(CgroupError):
        TREE_WRITE(Tree(detect(Hints(v2.mount))), cgroup, file, "1")
    assert v2.settings() == before
