"""What a sandbox is asked to be."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from pumice_sandbox.nodes import NodeShape

TIER_NAMES = "leaf", "spine", "core"
MAX_CLUSTERS = 4
MAX_NODES_WITH_CGROUPS = 16


@dataclass(frozen=True)
class SandboxOptions:
    nodes: int = 4
    shape: NodeShape = field(default_factory=NodeShape)
    bare: bool = False  # kube-scheduler, and nothing of Pumice
    service_accounts: bool = True  # a pod's ServiceAccount must exist, and its token is mounted
    default_run_time: float | None = None  # seconds, for pods that are meant to end but do not say when
    bubblewrap: str | None = None  # the program under which containers' commands run; without it none does
    switches: tuple[int, ...] = ()  # the members of one switch in each tier, lowest first
    scheduler_conf: str | None = None  # an absolute path
    colocation: bool = False  # an agent on each node
    cgroup_version: int = 2
    cgroup_driver: str = "systemd"
    prometheus_port: int | None = None
    members: tuple["SandboxOptions", ...] = ()  # further clusters, to which this one dispatches jobs

    @property
    def has_cgroups(self) -> bool:
        return self.colocation or self.prometheus_port is not None

    @property
    def clusters(self) -> dict[str, "SandboxOptions"]:
        """By name, this one first."""
        return {f"cluster-{number}": each for number, each in enumerate((self, *self.members), start=1)}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls._from_fields(json.loads(text))

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "shape": NodeShape(**fields["shape"]),
            "switches": tuple(fields["switches"]),
            "members": tuple(map(cls._from_fields, fields["members"])),
        }
        return cls(**fields | nested)
