"""What a pod asks of its node's CPUs."""

from typing import NamedTuple

from pumice.api.keys import NUMA_TOPOLOGY_POLICY
from pumice_scheduler.engine.facts.numa import NO_POLICY
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.resources import CPU


class Need(NamedTuple):
    policy: str
    """Empty if any will do."""
    names: tuple[str, ...]
    sizes: tuple[int, ...]
    """Of the containers that get CPUs of their own."""


def need_of(pod: PodInfo) -> Need | None:
    """None for a pod that is not examined."""
    if not all(each.is_guaranteed for each in pod.containers):
        return None
    policy = pod.annotations.get(NUMA_TOPOLOGY_POLICY, "")[:64]
    # An init container's CPUs pass on to the containers after it. A sidecar keeps its own.
    lasting = (each for each in pod.containers if each.is_sidecar or not each.is_init)
    whole = [each for each in lasting if each.limits[CPU] % 1000 == 0]
    names, sizes = tuple(each.name for each in whole), tuple(each.limits[CPU] // 1000 for each in whole)
    need = Need("" if policy == NO_POLICY else policy, names, sizes)
    return need if need.policy or sizes else None
