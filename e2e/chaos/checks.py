"""What must hold. Each check is a pure function that returns its complaints, so an empty list means that it passed."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

MIB = 2**20

# These two are in calm seconds: time in which no fault is in force and all replicas are up.
MENDED_WITHIN = 45
STALLED_AFTER = 75

WARM_UP_SECONDS = 60
SHORTEST_COMPARISON_SECONDS = 60
_PARTS = 6
MOST_GROWTH = 2 * MIB
MOST_TIMES_FIRST_SIZE = 1.6

# Within its renew deadline a leader renews 7 times. One that rightly gave up can have been granted its last renewal,
# and two more whose answers came too late for it.
_ANSWERS_TO_A_LOSER = 3
_ENDS = ("Completed", "Failed", "Terminated")


class Broken(Exception):
    """A promise was not kept."""


def require(complaints):
    if complaints:
        raise Broken("\n".join(complaints))


def overbooked(node, allocatable, pods):
    """A pod takes up room from its bind until it has ended or gone, also while it is being deleted."""
    tenants = [pod for pod in pods if pod.node == node and pod.occupies]
    used = sum((Counter(pod.requests) for pod in tenants), Counter())
    return [
        f"node {node} is overbooked: {', '.join(pod.name for pod in tenants)} ask for {amount} {resource}, "
        f"and it has {allocatable.get(resource, 0)}"
        for resource, amount in used.items()
        if amount > allocatable.get(resource, 0)
    ]


def created_too_often(name, created, allowed):
    """`allowed` is 1 unless the plan of a job says more. A rerun of finished work is one creation too many."""
    return [f"{name} was created {created} times, and its plan calls for {allowed}"] if created > allowed else []


def partly_bound_gangs(pods):
    """The gangs that hold a node although too few of their pods have one or have finished."""
    gangs = defaultdict(list)
    for pod in pods:
        gangs[pod.gang].append(pod)
    return {
        gang
        for gang, members in gangs.items()
        if (holding := sum(pod.occupies and not pod.deleting for pod in members))
        and holding + sum(pod.finished for pod in members) < members[0].gang_size
    }


def unmended(partly_bound_since, now):
    return [
        f"the gang {gang} has been partly bound for {now - since:.0f} calm seconds"
        for gang, since in partly_bound_since.items()
        if now - since > MENDED_WITHIN
    ]


def wrong_end(name, phase, planned):
    if phase in _ENDS and phase != planned:
        return [f"job {name} is {phase}, and by its plan it would be {planned}"]
    return []


def stalled(awaited, last_progress, now):
    """`awaited` is what the unfinished jobs wait for. One job may queue for long, but not while nothing moves."""
    if awaited and now - last_progress > STALLED_AFTER:
        return [f"no job has moved for {now - last_progress:.0f} calm seconds. Still awaited:", *map(str, awaited)]
    return []


def writes_after_pause(name, requests, woken_at):
    """For a leader that slept past its lease. It may still try the Lease, where its version no longer matches."""
    return [
        f"{name} sent {request.method} {request.path} after it had slept past its lease"
        for request in requests
        if request.at >= woken_at and request.method != "GET" and "/leases" not in request.path
    ]


def unexpected_exit(name, code, last_line, *, asked_for, recent_renewals):
    """`asked_for` is the exit code that a signal of ours calls for, if we sent one.

    `recent_renewals` counts those that the API server granted within the renew deadline before the exit.
    """
    # A signal can reach a process that is already on its way out.
    lost_lease = "does not hold the lease" in last_line and (code == 1 or asked_for is not None)
    if code == asked_for or (lost_lease and recent_renewals <= _ANSWERS_TO_A_LOSER):
        return []
    why = f"although its lease had just been renewed {recent_renewals} times" if lost_lease else f"saying: {last_line}"
    return [f"{name} exited with code {code}, {why}"]


def tracebacks(name, log):
    return [f"{name} logged a traceback: {line}" for line in log.splitlines() if "Traceback (most recent call" in line]


class Life(NamedTuple):
    """Of one process, from when it was ready."""

    name: str
    sizes: list
    """Pairs of its age in seconds and its resident bytes."""


def growth(life):
    """Bytes gained after the warm-up, but for the largest single step; None for a life too short to tell.

    The first relist or the first review raises the size once, and can come at any time. A leak goes on raising it.
    """
    warm = [(age, size) for age, size in life.sizes if age >= WARM_UP_SECONDS]
    if len(warm) < _PARTS or warm[-1][0] - warm[0][0] < SHORTEST_COMPARISON_SECONDS:
        return None
    cuts = [len(warm) * part // _PARTS for part in range(_PARTS + 1)]
    levels = [median(size for _, size in warm[start:end]) for start, end in pairwise(cuts)]
    steps = [after - before for before, after in pairwise(levels)]
    return sum(steps) - max(0, *steps)


def growing_memory(life, *, must_tell=False):
    sizes, grown, complaints = [size for _, size in life.sizes], growth(life), []
    if sizes and max(sizes) > MOST_TIMES_FIRST_SIZE * sizes[0]:
        complaints.append(f"{life.name} grew from {sizes[0] / MIB:.0f} to {max(sizes) / MIB:.0f} MiB")
    if grown is None and must_tell:
        complaints.append(f"{life.name} did not live long enough to tell whether its memory is flat")
    if grown is not None and grown > MOST_GROWTH:
        complaints.append(f"{life.name} grew by {grown / MIB:.1f} MiB after its warm-up")
    return complaints


def leftovers(name, metrics, caches, *, prefix, kinds):
    """For when all work is deleted. The names of its objects began with `prefix`, and they were of these `kinds`."""
    series = [line for line in metrics.splitlines() if re.search(f'="{prefix}', line)]
    cached = {kind: caches[kind]["objects"] for kind in kinds if kind in caches and caches[kind]["objects"]}
    return [f"{name} still has the series {line}" for line in series] + [
        f"{name} still caches {count} {kind}" for kind, count in cached.items()
    ]


def never_hit(kinds, hits):
    return [f"the fault {kind!r} never hit" for kind in kinds if not hits.get(kind)]
