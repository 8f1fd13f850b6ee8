"""What a kubelet needs to know of a pod to make its cgroups."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from pumice.api.keys import QOS_LEVEL
from pumice.api.objects import JsonObject
from pumice.api.quantity import NANOS_PER_MILLI, NANOS_PER_UNIT
from pumice.api.resources import pod_limits, pod_requests
from pumice_sandbox.cgroups.files import Limits
from pumice_sandbox.cgroups.tree import Cgroup


@dataclass(frozen=True)
class PodCgroups:
    cgroup: Cgroup
    limits: Limits
    containers: tuple[tuple[str, Limits], ...]
    offline: bool

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, spec = raw["metadata"], raw["spec"]
        return cls(
            cgroup=Cgroup(raw["status"]["qosClass"], metadata["uid"]),
            limits=_limits(spec),
            containers=tuple((each["name"], _limits({"containers": [each]})) for each in spec["containers"]),
            offline=metadata.get("annotations", {}).get(QOS_LEVEL) == "BE",
        )

    def container_id(self, name: str, restarts: int) -> str:
        """Each run of a container has its own."""
        return "containerd://" + sha256(f"{self.cgroup.pod_uid}/{name}/{restarts}".encode()).hexdigest()


def _limits(spec: JsonObject) -> Limits:
    """A pod has a limit only if it states one, or every container does."""
    limits = pod_limits(spec)

    def limit(resource: str) -> int:
        stated = [resource in each.get("resources", {}).get("limits", {}) for each in (spec, *spec["containers"])]
        return limits[resource] if stated[0] or all(stated[1:]) else 0

    cpu_request = pod_requests(spec).get("cpu", 0)
    return Limits(cpu_request // NANOS_PER_MILLI, limit("cpu") // NANOS_PER_MILLI, limit("memory") // NANOS_PER_UNIT)
