"""The marks by which a Job asks to be dispatched to a member cluster, and the record of where it went."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from pumice.api.duration import parse_duration
from pumice.api.keys import parse_bool
from pumice.api.meta import Model, ObjectMeta
from pumice.api.selector_text import parse_selector
from pumice.api.selectors import LabelSelector

# Annotations that users put on Jobs. The first may also be on a Queue, for all the Jobs that are created in it.
DISPATCH = "pumice.io/dispatch"
CLUSTERS = "pumice.io/dispatch-clusters"
CLUSTER_SELECTOR = "pumice.io/dispatch-cluster-selector"
AGAIN_AFTER = "pumice.io/dispatch-again-after"
GROUP = "pumice.io/dispatch-group"
GROUP_MINIMUM = "pumice.io/dispatch-group-minimum"
GROUP_MAX_CLUSTERS = "pumice.io/dispatch-group-max-clusters"

# On the hub's Job: an annotation that only the dispatcher may write, and its finalizer.
PLACEMENT = "pumice.io/dispatch-placement"
FINALIZER = "pumice.io/dispatch"

# Labels of what is copied to a member: the ID of the hub, and the UID that the original has there.
HUB = "pumice.io/hub"
HUB_UID = "pumice.io/hub-uid"

# Annotations of a Job's copy: the placement that it was made for, a hold on its start, and the hub's latest Command.
ATTEMPT = "pumice.io/dispatch-attempt"
HELD = "pumice.io/dispatch-held"
COMMAND = "pumice.io/dispatch-command"

WAITING_FOR_DISPATCHER = "WaitingForDispatcher"

_LONGEST_MARK = 4096


class Placement(Model):
    job_uid: str = ""
    """A placement that came along with a saved manifest is another job's, and does not count."""
    attempt: int = 0
    member: str = ""
    """Empty once the choice has been withdrawn."""
    cluster_id: str = ""
    in_place: bool = False
    """The member is the hub, where the job runs without a copy."""
    copy_uid: str = ""
    """The only copy that is ever let start. Until there is one, the choice can be withdrawn at no risk."""
    resumes: int | None = None
    """The `status.version` at which the queue has room for the suspended job again."""
    replicas: tuple[int, ...] = ()
    """Of each task, as many as the queue has room for. The job runs no more than these, whatever its spec says."""

    def may_follow(self, old: Self) -> bool:
        """A record only moves on. An earlier one comes from a saved manifest, and would start the job a second time."""
        if self.attempt != old.attempt:
            return self.attempt > old.attempt
        return not self.member or (self.member == old.member and old.copy_uid in ("", self.copy_uid))

    def encode(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


class Group(NamedTuple):
    """Jobs of one namespace that start together, or stay within so many clusters. 0 is no limit."""

    name: str
    minimum: int = 0
    max_clusters: int = 0


class Wishes(NamedTuple):
    """What a job's annotations ask of the dispatcher."""

    clusters: frozenset[str] = frozenset()
    """Empty for any."""
    selector: LabelSelector | None = None
    again_after: float | None = None
    group: Group | None = None

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> Self:
        """Raises WishError."""
        name, wishes = "", {}
        try:
            for name, parse in _PARSERS.items():
                if len(text := annotations.get(name, "").strip()) > _LONGEST_MARK:
                    raise ValueError(f"it may have at most {_LONGEST_MARK} characters")
                if text:
                    wishes[name] = parse(text)
            for name in (GROUP_MINIMUM, GROUP_MAX_CLUSTERS):
                if name in wishes and GROUP not in wishes:
                    raise ValueError(f"it needs {GROUP}")
        except ValueError as error:
            raise WishError(name, str(error)) from None
        limits = wishes.get(GROUP_MINIMUM, 0), wishes.get(GROUP_MAX_CLUSTERS, 0)
        group = Group(wishes[GROUP], *limits) if GROUP in wishes else None
        return cls(wishes.get(CLUSTERS, frozenset()), wishes.get(CLUSTER_SELECTOR), wishes.get(AGAIN_AFTER), group)


class WishError(ValueError):
    def __init__(self, annotation: str, why: str) -> None:
        super().__init__(f"the annotation {annotation} is not valid: {why}")
        self.annotation = annotation


def asks_for_dispatch(metadata: ObjectMeta) -> bool:
    """Of a Job or a Queue."""
    return DISPATCH in metadata.annotations and parse_bool(metadata.annotations[DISPATCH]) is True


def is_copy(metadata: ObjectMeta) -> bool:
    return HUB_UID in metadata.labels


def is_dispatched(metadata: ObjectMeta) -> bool:
    """Whether it is for the dispatcher to say where this Job runs."""
    return asks_for_dispatch(metadata) and not is_copy(metadata)


def is_own_mark(key: str) -> bool:
    """Whether a label or an annotation is one of those above, which are never handed on to another object."""
    return key.startswith(DISPATCH) or key in (HUB, HUB_UID)


def placement_of(metadata: ObjectMeta) -> Placement:
    """One without a member, if the Job has not been placed."""
    try:
        if PLACEMENT in metadata.annotations and is_dispatched(metadata):
            placement = Placement.model_validate_json(metadata.annotations[PLACEMENT])
            if placement.job_uid == metadata.uid:
                return placement
    except ValidationError:
        pass
    return Placement(job_uid=metadata.uid)


def member_of(metadata: ObjectMeta) -> str:
    """The name of the MemberCluster that a Job went to, or nothing."""
    return placement_of(metadata).member if PLACEMENT in metadata.annotations else ""


def runs_here(metadata: ObjectMeta) -> bool:
    """Whether this cluster's job controller is to run the Job now."""
    if is_copy(metadata):
        return HELD not in metadata.annotations
    return not asks_for_dispatch(metadata) or placement_of(metadata).in_place


def _names(text: str) -> frozenset[str]:
    if names := frozenset(filter(None, map(str.strip, text.split(",")))):
        return names
    raise ValueError("it names no cluster")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise ValueError("it must be a whole number of at most 9 digits")
    return int(text)


def _delay(text: str) -> float:
    if (seconds := parse_duration(text)) < 0:
        raise ValueError("it may not be negative")
    return seconds


_PARSERS: dict[str, Callable[[str], Any]] = {
    CLUSTERS: _names,
    CLUSTER_SELECTOR: parse_selector,
    AGAIN_AFTER: _delay,
    GROUP: str,
    GROUP_MINIMUM: _count,
    GROUP_MAX_CLUSTERS: _count,
}
