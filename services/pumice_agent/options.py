"""What the flags and the environment say, checked."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pumice.api import keys
from pumice.api.colocation_merge import honoured_namespaces
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address, listen_host, parse_address
from pumice_agent.cgroups.layout import Driver, Hints, parse_cgroup_root
from pumice_agent.features import Features, parse_features
from pumice_agent.measuring.host import HostFiles

SHORTEST_PERIOD_SECONDS = 0.05
_VERSIONS = {"": None, "1": 1, "v1": 1, "2": 2, "v2": 2}


@dataclass(frozen=True)
class Options:
    node: str
    namespace: str
    namespaces: frozenset[str]
    """Those whose ColocationConfigurations count."""
    features: Features
    ratio: int
    include_system_usage: bool
    batch_names: Mapping[str, str]
    """The extended resources that `cpu` and `memory` are offered as."""
    period: float
    cgroups: Hints
    host: HostFiles

    @classmethod
    def of(cls, flags: Namespace, environment: Mapping[str, str]) -> Self:
        if not (node := flags.kube_node_name or environment.get("KUBE_NODE_NAME")):
            raise StartupError("which node is this? Set --kube-node-name or KUBE_NODE_NAME")
        if flags.sample_period < SHORTEST_PERIOD_SECONDS:
            raise StartupError(f"--sample-period must be at least {SHORTEST_PERIOD_SECONDS:g}s")
        try:
            features = parse_features(flags.supported_features)
        except ValueError as error:
            raise StartupError(f"--supported-features: {error}") from None
        namespace = flags.kube_pod_namespace or environment.get("KUBE_POD_NAMESPACE") or "volcano-system"
        return cls(
            node,
            namespace,
            honoured_namespaces(flags.colocation_namespaces, namespace),
            features,
            flags.oversubscription_ratio,
            flags.include_system_usage,
            _batch_names(flags),
            flags.sample_period,
            _hints(flags, environment),
            HostFiles(
                Path(environment.get("PROC_STAT_PATH") or "/proc/stat"),
                Path(environment.get("MEM_INFO_PATH_ENV") or "/proc/meminfo"),
                Path(environment.get("KUBELET_ROOT_DIR") or "/var/lib/kubelet", "cpu_manager_state"),
            ),
        )


def health_address(host: str, port: int) -> Address:
    """Volcano's agent takes a host here, and the other services a host with a port."""
    has_port = "]:" in host or host.count(":") == 1
    try:
        return parse_address(host if has_port else str(Address(listen_host(host), port)))
    except ValueError as error:
        raise StartupError(f"--healthz-address and --healthz-port: {error}") from None


def _batch_names(flags: Namespace) -> dict[str, str]:
    names = {
        "cpu": flags.extend_resource_cpu_name or keys.BATCH_CPU,
        "memory": flags.extend_resource_memory_name or keys.BATCH_MEMORY,
    }
    for resource, name in names.items():
        if "/" not in name:  # or the agent would overwrite, and later remove, a resource of the kubelet's
            raise StartupError(f"--extend-resource-{resource}-name: {name!r} needs a domain, as in example.com/batch")
    if names["cpu"] == names["memory"]:
        raise StartupError("--extend-resource-cpu-name and --extend-resource-memory-name must differ")
    return names


def _hints(flags: Namespace, environment: Mapping[str, str]) -> Hints:
    version, driver = environment.get("VOLCANO_TEST_CGROUP_VERSION", ""), environment.get("CGROUP_DRIVER", "")
    if version not in _VERSIONS:
        raise StartupError(f"VOLCANO_TEST_CGROUP_VERSION is {version!r}, not v1 or v2")
    if driver and driver not in list(Driver):
        raise StartupError(f"CGROUP_DRIVER is {driver!r}, not systemd or cgroupfs")
    try:
        parents = parse_cgroup_root(flags.kube_cgroup_root)
    except ValueError as error:
        raise StartupError(f"--kube-cgroup-root: {error}") from None
    mount = Path(environment.get("SYS_FS_PATH") or "/sys/fs", "cgroup")
    return Hints(mount, parents, _VERSIONS[version], Driver(driver) if driver else None)
