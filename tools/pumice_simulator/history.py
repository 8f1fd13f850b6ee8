"""What happened in one run. Times are Unix seconds, and amounts are in the engine's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pumice.api.objects import JsonObject, Key
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.resources import Resources


@dataclass(slots=True)
class PodRecord:
    """One life of a pod. Its replacement has a record of its own, often under the same name."""

    key: Key
    job: "JobRecord | None"
    """None for a pod of another scheduler."""
    requests: Resources
    annotations: Mapping[str, str]
    created: float
    node: str | None = None
    started: float | None = None
    ended: float | None = None
    outcome: str = ""
    """Succeeded, Failed, Evicted or Deleted, once it has ended."""


@dataclass(eq=False, slots=True)
class JobRecord:
    """A vcjob through all its restarts, or the PodGroup of any other workload."""

    key: Key
    kind: str
    """Job or PodGroup."""
    queue: str
    min_available: int
    requests: Resources
    """What its minimum of pods asks for."""
    arrived: float
    started: float | None = None
    """When it first had its minimum on nodes."""
    ended: float | None = None
    phase: str = "Pending"
    reason: str = ""
    """Why it still waited, or had failed, when the run ended."""
    owner: str = ""
    """For a PodGroup that was made automatically, and is named after a UID: whose it is, such as `Pod web-0`."""


@dataclass(frozen=True, slots=True)
class EvictionRecord:
    at: float
    pod: PodRecord
    beneficiary: JobRecord | None
    why: str
    detail: str


@dataclass(frozen=True, slots=True)
class NodeRecord:
    name: str
    allocatable: Resources
    arrived: float
    info: NodeInfo | None = None


@dataclass(slots=True)
class History:
    start: float
    end: float
    nodes: list[NodeRecord] = field(default_factory=list)
    queue_weights: dict[str, int] = field(default_factory=dict)
    deserved: dict[str, list[tuple[float, Resources]]] = field(default_factory=dict)
    """By queue, each time that the scheduler gave it another share. Empty under a configuration that gives none."""
    jobs: list[JobRecord] = field(default_factory=list)
    pods: list[PodRecord] = field(default_factory=list)
    evictions: list[EvictionRecord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was refused or left out, each with its cause."""
    hyper_nodes: dict[str, JsonObject] = field(default_factory=dict)
