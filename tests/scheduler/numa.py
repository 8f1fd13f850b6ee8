"""Builders for nodes with NUMA reports, and for the pods that care."""

from pumice.api import keys, kinds
from pumice_sandbox.builders import manifest
from tests.scheduler.world import configuration, gang

SINGLE = "single-numa-node"


def report(name, policy=SINGLE, free=None, numa_nodes=2, each=4, reserved="0", manager="static"):
    """A socket to each NUMA node, and two threads to a core."""
    count = numa_nodes * each
    spec = {
        "policies": {"CPUManagerPolicy": manager, "TopologyManagerPolicy": policy},
        "resReserved": {"cpu": reserved},
        "numares": {"cpu": {"allocatable": f"0-{count - 1}" if free is None else free, "capacity": count}},
        "cpuDetail": {str(n): {"numa": n // each, "socket": n // each, "core": n % each // 2} for n in range(count)},
    }
    return manifest(kinds.NUMATOPOLOGY, name, spec=spec)


def pinned(name, cpu, policy=SINGLE, size=1, **fields):
    annotations = {keys.NUMA_TOPOLOGY_POLICY: policy} if policy else {}
    return gang(name, size, cpu=cpu, memory="1Gi", annotations=annotations, **fields)


def numa_aware(actions=None):
    gangs = {"name": "gang", "enablePreemptable": False}
    return configuration(actions, [["priority", gangs], ["predicates", "numa-aware"]])
