"""Each waiting group's place in its queue, in the order that the scheduler's own plugins give."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pumice.api.keys import FAIR_SHARE_USAGE, ROOT_QUEUE
from pumice.api.kinds import NODE, POD, POD_GROUP, PRIORITY_CLASS, QUEUE, Kind
from pumice.api.objects import JsonObject, Key
from pumice.api.queue import Queue
from pumice_insight.jobs import WAITING_GROUP_PHASES
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.engine.inputs import Priorities, Update
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.state import State
from pumice_scheduler.shell.profile import Profile
from pumice_scheduler.shell.usage_format import decode

KINDS = (QUEUE, PRIORITY_CLASS, NODE, POD_GROUP, POD)
"""What the order depends on."""


class Place(NamedTuple):
    position: int
    """From 1."""
    length: int


def why_no_line(snapshot: Snapshot) -> str | None:
    """A place among only some of the groups, or without their priorities, would mislead."""
    return next((snapshot.gaps[kind] for kind in (POD_GROUP, QUEUE, PRIORITY_CLASS) if kind in snapshot.gaps), None)


def places_in_line(snapshot: Snapshot) -> dict[Key, Place]:
    """By PodGroup. Empty if `why_no_line` has a reason."""
    if why_no_line(snapshot):
        return {}
    profile, state = snapshot.profile() or Profile(), State()
    state.now = snapshot.taken
    policy = assemble(parse_configuration(profile.configuration), state).policy
    for update in _updates(snapshot, profile):
        state.apply(update)
    state.settle()
    for member in policy.members:
        member.plugin.begin_cycle()
    lines: defaultdict[str, list[Job]] = defaultdict(list)
    for job in state.jobs.values():
        if job.info and job.queue.info and job.info.phase in WAITING_GROUP_PHASES and not job.has_its_minimum:
            lines[job.queue.name].append(job)
    return {
        job.key: Place(position, len(line))
        for line in lines.values()
        for position, job in enumerate(sorted(line, key=policy.job_order), start=1)
    }


def _updates(snapshot: Snapshot, profile: Profile) -> Iterator[Update]:
    classes = snapshot.of(PRIORITY_CLASS) if profile.priorities else ()
    defaults = (each.get("value", 0) for each in classes if each.get("globalDefault"))
    yield Priorities({each["metadata"]["name"]: each.get("value", 0) for each in classes}, min(defaults, default=0))
    with suppress(KeyError, TypeError, ValueError):
        yield decode((snapshot.get(QUEUE, Key("", ROOT_QUEUE)) or {})["metadata"]["annotations"][FAIR_SHARE_USAGE])
    readers: dict[Kind, Callable[[JsonObject], Update | None]] = {
        QUEUE: lambda raw: QueueInfo.of(Queue.model_validate(raw)),
        NODE: lambda raw: (view := profile.scope.node(raw)) and view.info,
        POD_GROUP: lambda raw: profile.scope.group(raw).info,
        POD: lambda raw: (view := profile.scope.pod(raw)) and view.info,
    }
    for kind, read in readers.items():
        for raw in snapshot.of(kind):
            with suppress(ValueError):  # the scheduler skips such an object too
                if update := read(raw):
                    yield update
