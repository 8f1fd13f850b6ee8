"""The node lock and the device ConfigMaps on a real API server. The tests play the device plugins."""

import asyncio
import time
from dataclasses import dataclass

import pytest
import yaml

from e2e.support import eventually, manifest, node, pod
from e2e.test_scheduler import faults, gang, says
from pumice.api.kinds import CONFIG_MAP, NAMESPACE, NODE, POD
from pumice.api.objects import format_time, parse_time
from pumice_scheduler.engine.configuration import DEFAULT
from pumice_scheduler.engine.facts.devices import LockNews
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.plugins.deviceshare.grants import DeviceGrant, NodeLock
from pumice_scheduler.shell.devices import turns
from pumice_scheduler.shell.devices.node_lock import AnnotationLock, Locked
from pumice_scheduler.shell.grant_gate import BindRefused
from tests.scheduler.ascend import npus
from tests.scheduler.ascend.npus import A2, CORES, HALF

LOCK = "hamivgpu"
RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True, slots=True, kw_only=True)
class Timed(DeviceGrant):
    def annotations(self, now):
        return {"time": str(int(now))}


async def notes(cluster, kind, name):
    return (await cluster.get(kind, name))["metadata"].get("annotations", {})


async def set_lock(cluster, name, value, annotation=LOCK):
    await cluster.patch(NODE, name, {"metadata": {"annotations": {annotation: value}}})


async def test_pods_take_a_nodes_lock_in_turn_and_never_from_another_holder(cluster, client, monkeypatch):
    await cluster.create(node("a"), node("b"))
    news = []
    line, grant = turns.Turns(client, news.append), Timed(lock=NodeLock(LOCK, released_by_node=True), in_order=True)
    pods = [PodInfo.of(await cluster.create(pod(f"p{index}"))) for index in range(5)]

    async def bind(info, where):
        async with line.prepare(info, where, grant) as prepared:
            await client.bind(info.key, info.uid, where, prepared.annotations)

    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 60)
    await set_lock(cluster, "a", format_time(time.time() - 310))
    first, second, elsewhere = (asyncio.create_task(bind(*each)) for each in zip(pods, "aab", strict=False))
    await asyncio.gather(first, elsewhere)
    assert await cluster.placements() == {"p0": "a", "p2": "b"}
    assert time.time() - parse_time((await notes(cluster, NODE, "a"))[LOCK]) < 300
    await set_lock(cluster, "a", None)
    await second
    assert int((await notes(cluster, POD, "p0"))["time"]) < int((await notes(cluster, POD, "p1"))["time"])

    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0)
    for value, reason in ((format_time(time.time() - 200), "expires 5 minutes after"), ("2020-01-01", "no RFC 3339")):
        await set_lock(cluster, "a", value)
        with pytest.raises(BindRefused, match=reason):
            await bind(pods[3], "a")
        assert (await notes(cluster, NODE, "a"))[LOCK] == value
    assert news[-1] == LockNews("a", LOCK, is_held=True)
    await set_lock(cluster, "a", None)
    await eventually(lambda: news[-1], equals=LockNews("a", LOCK, is_held=False))

    # No device plugin releases the lock of a pod that was refused, or that has gone.
    with pytest.raises(BindRefused, match="denied"):
        async with line.prepare(pods[3], "a", grant):
            raise BindRefused("denied")
    async with line.prepare(pods[4], "a", grant):
        await cluster.delete(POD, "p4")
    assert LOCK not in await notes(cluster, NODE, "a")

    rivals = await asyncio.gather(*(AnnotationLock(client, "a", LOCK).take() for _ in range(4)), return_exceptions=True)
    assert sorted(isinstance(each, Locked) for each in rivals) == [False, True, True, True]
    # The times of another process's pods are overtaken, unless they are far ahead.
    for name, ahead, is_overtaken in (("c", 20, True), ("d", 3600, False)):
        latest = int(time.time()) + ahead
        async with line.prepare(pods[3], name, Timed(in_order=True, latest_time=latest)) as prepared:
            assert (int(prepared.annotations["time"]) > latest) == is_overtaken
    line.stop()


def role(name, *resources):
    common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name}}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "limited"}],
    }
    rules = [{"apiGroups": ["*"], "resources": list(resources), "verbs": ["*"]}]
    return common | {"kind": "ClusterRole", "rules": rules}, common | {"kind": "ClusterRoleBinding", **binding}


def configured(*plugins):
    content = yaml.safe_load(DEFAULT)
    content["tiers"][-1]["plugins"] += plugins
    return yaml.safe_dump(content)


async def test_npus_are_handed_out_only_once_their_config_maps_are_read_and_sound(cluster, tmp_path):
    async def is_reported(text):
        return text in await faults(cluster)

    usual = "pods", "pods/binding", "pods/status", "nodes", "events", "podgroups", "queues", "queues/status"
    await cluster.create(
        manifest(NAMESPACE, "mindx-dl"),
        *role("usual", *usual),
        npus.hami_node("a2", npus.card("u"), build=node),
        npus.mind_node("edge", build=node),
        npus.device_config("vnpus: [3]", name="npus"),
        npus.inventory(edge=npus.device_list(2, unhealthy=[0])),
        *gang("half", 2, containers=npus.containers(npus.limits(HALF))),
    )
    await set_lock(cluster, "a2", format_time(time.time() - 310), A2)
    (conf := tmp_path / "scheduler.conf").write_text(configured())
    await cluster.scheduler.start(
        f"--scheduler-conf={conf}", kubeconfig=cluster.control_plane.kubeconfig_for("limited")
    )
    assert not await is_reported("ConfigMap")

    both = {npus.MINDCLUSTER: True, "NodeLockEnable": True, "KnownGeometriesCMName": "npus"}
    conf.write_text(configured(npus.plugin(npus.HAMI, **both)))
    await eventually(lambda: is_reported("no right to read the ConfigMap kube-system/npus"))
    await says(cluster, "half-0", "has not read the ConfigMap kube-system/npus")
    await cluster.create(*role("config-maps", "configmaps"))
    await says(cluster, "half-0", "is malformed: vnpus must be a list")
    assert await is_reported("device-config.yaml in the ConfigMap kube-system/npus is malformed")

    await cluster.delete(CONFIG_MAP, "npus", "kube-system")
    labels = {"ring-controller.atlas": "ascend-310P"}
    await cluster.create(*gang("slice", 1, labels=labels, containers=npus.containers({CORES: 4})))
    await eventually(cluster.placements, equals={"half-0": "a2", "half-1": "a2", "slice-0": "edge"})
    halves = [await notes(cluster, POD, f"half-{index}") for index in range(2)]
    assert {each[f"huawei.com/{A2}"] for each in halves} == {'[{"UUID":"u","temp":"vir12_3c_32g"}]'}
    assert len({each["predicate-time"] for each in halves}) == 2
    assert (await notes(cluster, POD, "slice-0"))[CORES] == "1-vir04_3c"
    assert not await is_reported("ConfigMap")

    async def is_unlocked():
        return A2 not in await notes(cluster, NODE, "a2")

    await eventually(is_unlocked)
    await cluster.create(npus.device_config("vnpus: [", name="npus"))
    await eventually(lambda: is_reported("is malformed: line"))
    conf.write_text(configured())
    await eventually(lambda: is_reported("ConfigMap"), equals=False)
