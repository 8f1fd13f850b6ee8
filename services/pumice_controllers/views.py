"""PodGroups, Queues and Commands, which several controllers read, cut down to what they read."""

from typing import NamedTuple

from pumice.api import keys
from pumice.api.command import Command
from pumice.api.eviction import LAST_EVICTION, EvictionNote
from pumice.api.kinds import JOB, QUEUE, Kind
from pumice.api.meta import OwnerReference, controller_of
from pumice.api.objects import JsonObject, Key
from pumice.api.podgroup import PodGroup, PodGroupPhase, PodGroupSpec
from pumice.api.queue import Queue
from pumice_controllers.hints import inherited_annotations

GROUP_JOB_VERSION = "pumice.io/job-version"
"""On a job's PodGroup: the job's `status.version` when the group was made. A teardown outdates the group."""


class GroupView(NamedTuple):
    key: Key
    uid: str
    owner: OwnerReference | None
    spec: PodGroupSpec
    phase: str
    unschedulable: tuple[str, str] | None
    """The scheduler's reason and message, while it cannot admit or place the group."""
    annotations: dict[str, str]
    """Only those that a group inherits."""
    job_version: int | None
    deleting: bool
    eviction_note: EvictionNote | None = None

    @property
    def admitted(self) -> bool:
        return self.phase != PodGroupPhase.PENDING

    def is_current(self, job_version: int) -> bool:
        """Whether it is still the group of a job at this version."""
        return not self.deleting and (self.job_version is None or self.job_version >= job_version)

    def belongs_to(self, uid: str) -> bool:
        return self.owner is not None and self.owner.uid == uid


def group_view(raw: JsonObject) -> GroupView:
    group = PodGroup.model_validate(raw)
    metadata = group.metadata
    holding = [condition for condition in reversed(group.status.conditions) if condition.status == "True"]
    newest = max(holding, key=lambda condition: condition.last_transition_time or "", default=None)
    version = metadata.annotations.get(GROUP_JOB_VERSION, "")
    return GroupView(
        key=group.key,
        uid=metadata.uid,
        owner=controller_of(metadata),
        spec=group.spec,
        phase=group.status.phase or PodGroupPhase.PENDING,
        unschedulable=(newest.reason or newest.type, newest.message) if newest and newest.type != "Scheduled" else None,
        annotations=inherited_annotations(metadata.annotations),
        job_version=int(version) if version.isdecimal() else None,
        deleting=metadata.deletion_timestamp is not None,
        eviction_note=EvictionNote.of(metadata.annotations.get(LAST_EVICTION, "")),
    )


class QueueView(NamedTuple):
    name: str
    parent: str = ""
    """As written: empty until the controller has set it."""
    state: str = ""
    closed_by_parent: bool = False
    forwards: bool = False
    counts: tuple[int, ...] = (0,) * len(PodGroupPhase)
    """The stored number of groups in each PodGroupPhase."""
    deleting: bool = False
    max_run_time: str | None = None
    """As written."""


def queue_view(raw: JsonObject) -> QueueView:
    queue = Queue.model_validate(raw)
    return QueueView(
        name=queue.metadata.name,
        parent=queue.spec.parent,
        state=queue.status.state,
        closed_by_parent=queue.metadata.annotations.get(keys.CLOSED_BY_PARENT) == "true",
        forwards=bool(queue.spec.extend_clusters),
        counts=tuple(getattr(queue.status, phase.lower()) for phase in PodGroupPhase),
        deleting=queue.metadata.deletion_timestamp is not None,
        max_run_time=queue.metadata.annotations.get(keys.MAX_RUN_TIME),
    )


class CommandView(NamedTuple):
    key: Key
    uid: str
    action: str
    target_kind: Kind
    target: Key
    order: tuple[str, int]
    """Creation times are whole seconds. The resource version of a Command, which nobody edits, breaks the tie."""


def command_view(raw: JsonObject) -> CommandView | None:
    """None for a Command that is aimed at anything but a Job or a Queue: it is someone else's."""
    command = Command.model_validate(raw)
    metadata, target = command.metadata, command.target
    if target is None or not target.name or metadata.deletion_timestamp:
        return None
    kind = next((k for k in (JOB, QUEUE) if (k.api_version, k.kind) == (target.api_version, target.kind)), None)
    if kind is None:
        return None
    version = raw["metadata"]["resourceVersion"]
    return CommandView(
        key=command.key,
        uid=metadata.uid,
        action=command.action,
        target_kind=kind,
        target=Key(metadata.namespace if kind.namespaced else "", target.name),
        order=(metadata.creation_timestamp or "", int(version) if version.isdecimal() else 0),
    )
