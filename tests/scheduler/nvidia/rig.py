"""Nodes with cards, pods that want them, and a world that shares them."""

import yaml

from tests.scheduler.eviction.arena import Arena, job, tiers
from tests.scheduler.world import configuration, node

IDS, INDEX = "volcano.sh/vgpu-ids-new", "volcano.sh/gpu-index"
REGISTER = "volcano.sh/node-vgpu-register"
NUMBER, MEMORY, CORES = (f"volcano.sh/vgpu-{name}" for name in ("number", "memory", "cores"))
PERCENTAGE = "volcano.sh/vgpu-memory-percentage"
GPU_MEMORY, GPU_NUMBER = "volcano.sh/gpu-memory", "volcano.sh/gpu-number"
A100 = "NVIDIA-A100-SXM4-80GB"
GEOMETRIES = {
    "group1": [("1g.10gb", 10240, 7)],
    "group2": [("2g.20gb", 20480, 3), ("1g.10gb", 10240, 1)],
    "group3": [("3g.40gb", 40960, 2)],
}


def card(name, memory=1000, sharers=10, type="NVIDIA-Tesla T4", healthy="true", mode="hami-core"):
    return f"{name},{sharers},{memory},{type},{healthy},{mode}:"


def mig_card(name, memory=81920):
    return card(name, memory, type=A100, mode="mig")


def vgpu_node(name, *cards, **fields):
    """It offers so much of each resource that only its cards decide."""
    made = node(name, annotations={REGISTER: "".join(cards)}, **fields)
    made["status"]["allocatable"] |= dict.fromkeys((NUMBER, MEMORY, CORES), "1000000")
    return made


def numbered_node(name, count, memory, unhealthy=None):
    made = node(name, annotations=unhealthy and {"volcano.sh/gpu-unhealthy-ids": unhealthy})
    made["status"]["allocatable"] |= {GPU_NUMBER: str(count), GPU_MEMORY: str(memory)}
    made["status"]["capacity"] = made["status"]["allocatable"]
    return made


def want(number=None, memory=None, cores=None, percentage=None):
    amounts = {NUMBER: number, MEMORY: memory, CORES: cores, PERCENTAGE: percentage}
    return {name: amount for name, amount in amounts.items() if amount is not None}


def asking(name, *limits, size=1, cpu="100m", init=(), holds=None, annotations=None, **fields):
    """A gang whose pods have one container for each of `limits`. With `holds` they run on n0 and have that record."""

    def containers(prefix, amounts):
        texts = [{resource: str(amount) for resource, amount in each.items()} for each in amounts]
        return [{"name": f"{prefix}{n}", "resources": {"limits": each}} for n, each in enumerate(texts)]

    main = containers("c", limits)
    main[0]["resources"]["limits"]["cpu"] = str(cpu)
    if holds:
        fields.setdefault("on", ["n0"] * size)
        annotations = {IDS if ":" in holds else INDEX: holds, **(annotations or {})}
    return job(name, size, containers=main, initContainers=containers("i", init), annotations=annotations, **fields)


def device_config(**nvidia):
    metadata = {"name": "volcano-vgpu-device-config", "namespace": "kube-system"}
    text = yaml.safe_dump({"nvidia": nvidia})
    return {"kind": "ConfigMap", "metadata": metadata, "data": {"device-config.yaml": text}}


def mig_config(**more):
    allowed = [
        {"group": group, "geometries": [dict(zip(("name", "memory", "count"), each, strict=True)) for each in kinds]}
        for group, kinds in GEOMETRIES.items()
    ]
    return device_config(knownMigGeometries=[{"models": ["A100-SXM4-80GB"], "allowedGeometries": allowed}], **more)


def sharing(mode="VGPU", policy=None, actions="enqueue, allocate, preempt, backfill", queues="proportion", **more):
    arguments = {f"{mode}Enable": True} if mode else {}
    arguments |= ({"SchedulePolicy": policy, "ScheduleWeight": 10} if policy else {}) | more
    plugin = {"name": "deviceshare", "arguments": {f"deviceshare.{name}": value for name, value in arguments.items()}}
    return configuration(actions, tiers(queues, plugin))


class Rig(Arena):
    def __init__(self, *objects, **settings):
        super().__init__(*objects, config=sharing(**settings))

    def run(self, *seconds):
        super().run(*seconds)
        assert not self.faults
        return self

    def cards(self, job_name, index=0):
        """The pod's record of its cards, or why it waits."""
        info = self.objects["Pod", name := f"{job_name}-w-{index}"]
        return (info.annotations.get(IDS) or info.annotations.get(INDEX)) if info.node else self.why(name)
