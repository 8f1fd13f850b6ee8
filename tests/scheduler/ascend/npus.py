"""Nodes, pods and ConfigMaps as Ascend's device plugins know them."""

import json

import yaml

from pumice.api.kinds import CONFIG_MAP
from pumice_sandbox.builders import manifest
from tests.scheduler.eviction.arena import PREEMPT, Arena, job, tiers
from tests.scheduler.world import configuration, node

A2, CORES = "Ascend910B2", "huawei.com/npu-core"
HALF, QUARTER, WHOLE = 32768, 16384, 65536
HAMI, MINDCLUSTER = "AscendHAMiVNPUEnable", "AscendMindClusterVNPUEnable"


def plugin(mode, **arguments):
    return {"name": "deviceshare", "arguments": {f"deviceshare.{k}": v for k, v in {mode: True, **arguments}.items()}}


def arena(mode, *objects, actions=PREEMPT, params=None, **arguments):
    more = {"init-params": params} if params else {}
    return Arena(*objects, config=configuration(actions, tiers("proportion", plugin(mode, **arguments)), **more))


def card(name, memory=WHOLE, network=None, **fields):
    extra = {} if network is None else {"custominfo": {"NetworkID": network}}
    return {"id": name, "count": 4, "devmem": memory, "devcore": 24, "health": True, **extra, **fields}


def with_resources(raw, resources):
    for section in ("allocatable", "capacity"):
        raw["status"][section] = raw["status"].get(section, {}) | {k: str(v) for k, v in resources.items()}
    return raw


def hami_node(name, *cards, word=A2, build=node):
    raw = with_resources(build(name, cpu=64), {f"huawei.com/{word}": 64})
    register = {f"hami.io/node-register-{word}": json.dumps(cards)}
    raw["metadata"]["annotations"] = (raw["metadata"].get("annotations") or {}) | register
    return raw


def limits(memory=None, count=1, word=A2):
    amounts = {f"huawei.com/{word}": count, f"huawei.com/{word}-memory": memory}
    return {name: amount for name, amount in amounts.items() if amount}


def containers(*each_limits):
    def container(index, given):
        amounts = {"cpu": "1"} | {name: str(amount) for name, amount in given.items()}
        return {"name": f"c{index}", "image": "busybox", "resources": {"limits": amounts, "requests": amounts}}

    return [container(*each) for each in enumerate(each_limits)]


def asking(name, *each_limits, size=1, **fields):
    """A gang. Its pods are NAME-w-0 and so on."""
    return job(name, size, containers=containers(*each_limits), **fields)


def device_config(content, name="volcano-vgpu-device-config"):
    text = content if isinstance(content, str) else yaml.safe_dump(content)
    return manifest(CONFIG_MAP, name, namespace="kube-system", data={"device-config.yaml": text})


def mind_node(name, chips=2, a2=False, build=node):
    kind, server, chip, cores = ("Ascend910", "Ascend910B", "910B2", 24) if a2 else ("Ascend310P",) * 2 + ("310P3", 8)
    labels = {"accelerator": f"huawei-{kind}", "servertype": f"{server}-{cores}"}
    labels["node.kubernetes.io/npu.chip.name"] = chip
    return with_resources(build(name, cpu=64, labels=labels), {CORES: chips * cores})


def device_list(chips, unhealthy=(), kind="Ascend310P"):
    lists = {"": range(chips), "-Unhealthy": unhealthy}
    return {"DeviceList": {f"huawei.com/{kind}{end}": ",".join(f"{kind}-{n}" for n in ns) for end, ns in lists.items()}}


def _cluster_info(name, content):
    labels = {"mx-consumer-volcano": "true"}
    return manifest(CONFIG_MAP, name, namespace="mindx-dl", labels=labels, data={name: json.dumps(content)})


def inventory(**by_node):
    return _cluster_info("cluster-info-device-0", {f"mindx-dl-deviceinfo-{n}": each for n, each in by_node.items()})


def health(**by_node):
    statuses = {f"mindx-dl-nodeinfo-{name}": {"NodeStatus": status} for name, status in by_node.items()}
    return _cluster_info("cluster-info-node-cm", statuses)


def slicing(name, cores, level=None, dvpp=None, family="ascend-310P", **fields):
    labels = {"ring-controller.atlas": family, "vnpu-level": level, "vnpu-dvpp": dvpp}
    return asking(name, {CORES: cores}, labels={k: v for k, v in labels.items() if v}, **fields)


def noted(world, annotation):
    """By pod, less the ending of a gang's first."""
    pods = world.pods()
    return {name.removesuffix("-w-0"): pods[name].annotations.get(annotation) for name in world.placed()}


def confirm(world, group=None):
    """Do the device plugin's part for every pod that is bound."""
    for name in world.placed():
        annotations = world.pods()[name].annotations
        if "huawei.com/AscendReal" not in annotations:
            real = "Ascend310P-4c-100-0" + ("" if group is None else f"_{group}")
            world.change_pod(name, annotations={**annotations, "huawei.com/AscendReal": real})
    return world
