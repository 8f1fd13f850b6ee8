"""The states of a pod as the engine sees it."""

from enum import IntEnum, auto


class TaskState(IntEnum):
    ABSENT = 0
    """Counted nowhere: on its way in or out."""
    GATED = auto()
    PENDING = auto()
    ALLOCATED = auto()
    """Placed in a trial, on room that is free now."""
    PIPELINED = auto()
    """Placed in a trial, on room that is being released."""
    BINDING = auto()
    """Committed. It counts until the watch confirms it or the bind fails."""
    BOUND = auto()
    RUNNING = auto()
    RELEASING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    UNKNOWN = auto()


ACTIVE = frozenset((TaskState.BINDING, TaskState.BOUND, TaskState.RUNNING))
UNPLACED = frozenset((TaskState.PENDING, TaskState.ALLOCATED, TaskState.PIPELINED))
READY = ACTIVE | {TaskState.ALLOCATED, TaskState.SUCCEEDED}
READY_SOON = READY | {TaskState.PIPELINED}
VIABLE = READY | UNPLACED
