"""Which features this node's kernel cannot support, judged by the files that its cgroups have."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pumice_agent.cgroups.knobs import Knob
from pumice_agent.cgroups.layout import ALL_PODS, Cgroup, CgroupError, Missing
from pumice_agent.cgroups.tree import Tree
from pumice_agent.features import Feature, Features
from pumice_agent.views import PodView

_NO_SHAPING = "Pumice shapes no traffic, which takes openEuler's bandwidth manager and a CNI plugin"


def unsupported(tree: Tree, on: Features, pods: Sequence[PodView]) -> dict[Feature, str]:
    """With the reason for each."""
    version = tree.layout.version
    burst = Knob.BURST.file(version)
    needs = {
        Feature.CPU_QOS: (("cpu.qos_level", "cpu.idle"), "neither cpu.qos_level nor cpu.idle (Linux 5.15)"),
        Feature.CPU_BURST: ((burst,), f"no {burst} (Linux 5.14)"),
        Feature.MEMORY_QOS: (("memory.qos_level",), "no memory.qos_level (openEuler)"),
        Feature.MEMORY_QOS_V2: (("memory.high",) if version == 2 else (), "no memory.high (cgroup v2)"),
        Feature.INTERFERENCE: (("cpu.pressure", "memory.pressure"), "no pressure-stall files (cgroup v2 with PSI)"),
    }
    reasons = {
        feature: f"the node's cgroups have {lack}"
        for feature, (files, lack) in needs.items()
        if feature in on and not any(_works(tree, cgroup, file) for cgroup in _cgroups(tree, pods) for file in files)
    }
    return reasons | ({Feature.NETWORK_QOS: _NO_SHAPING} if Feature.NETWORK_QOS in on else {})


def _works(tree: Tree, cgroup: Cgroup, file: str) -> bool:
    """One that is merely unusable counts, so that using it tells why."""
    try:
        tree.read(cgroup, file)
    except CgroupError as error:
        return not isinstance(error, Missing)
    return True


def _cgroups(tree: Tree, pods: Sequence[PodView]) -> Iterator[Cgroup]:
    """The root's files nearly always tell, but a controller may be enabled only below it."""
    yield ALL_PODS
    for pod in pods:
        with suppress(CgroupError):
            yield (own := tree.layout.of_pod(pod.qos_class, pod.uid))
            yield from (tree.find_container(own, container.id) for container in pod.containers if container.id)
