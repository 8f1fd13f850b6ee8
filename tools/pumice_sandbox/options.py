"""What a sandbox is asked to be."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from pumice_sandbox.nodes import NodeShape

TIER_NAMES = "leaf", "spine", "core"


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

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**{**fields, "shape": NodeShape(**fields["shape"]), "switches": tuple(fields["switches"])})
