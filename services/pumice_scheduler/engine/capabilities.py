"""The explicit capabilities of a queue and its ancestors, which bind under every plugin that shares the cluster."""

from collections.abc import Iterator, Mapping

from pumice_scheduler.engine.bids import Headroom, Relief
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.resources import PODS, Resources, Tally, add, excess, quantity

Limits = Mapping[str, float]
"""Only the resources that are limited."""

ANY_RELIEF = Change.QUEUES | Change.NODES


def short(needs: Resources, held: Resources, limits: Limits) -> dict[str, float]:
    """The limits that taking `needs` would pass. The number of pods is never limited."""
    return {
        name: limits[name]
        for name, need in needs.items()
        if name in limits and name != PODS and held.get(name, 0) + need > limits[name]
    }


def figures(needs: Resources, held: Resources, limits: Limits) -> str:
    return "; ".join(
        f"it has {quantity(name, held.get(name, 0))} of {quantity(name, int(limit))} {name}"
        f" and this needs {quantity(name, needs[name])} more"
        for name, limit in limits.items()
    )


def left(queue: Queue, held: Resources, limits: Limits) -> Headroom:
    return Headroom(queue, {name: limit - held.get(name, 0) for name, limit in limits.items() if name != PODS})


def not_open(queue: Queue) -> Wait | None:
    if queue.spec.is_open:
        return None
    return Wait(f"queue {queue.name} is {queue.spec.state}, not Open", Code.WAITING_FOR_QUEUE, Change.QUEUES)


def taken(queue: Queue, job: Job) -> Resources:
    """What a job finds taken in a subtree. Promises to pods whose gates were lifted do not bind higher priorities."""
    if not queue.promised or job.has_right_of_way:
        return queue.subtree.allocated
    held = dict(queue.subtree.allocated)
    for priority, amounts in queue.promised.items():
        if priority >= job.priority:
            add(held, amounts)
    return held


def taken_for(queue: Queue, task: Task) -> Resources:
    """A pod that has a promise is not bound by others', so promises beyond a lowered limit cannot block each other."""
    return queue.subtree.allocated if task in task.job.queue.promises else taken(queue, task.job)


def claimed(queue: Queue, relief: Relief) -> Resources:
    """What counts against admitting a job to a subtree."""
    if not relief.quota:
        return queue.subtree.claimed
    relieved: Tally = {}
    for holder, amounts in relief.quota.items():
        if queue in holder.lineage:
            add(relieved, amounts)
    return excess(queue.subtree.claimed, relieved)


def no_quota(queue: Queue, needs: Resources, held: Resources, passed: Limits, limit: str, code: Code) -> Wait:
    insufficient = ", ".join(f"insufficient {name}" for name in passed)
    why = f"Queue {queue.name} is limited by {limit}: {figures(needs, held, passed)}."
    return Wait(f"queue resource quota insufficient: {insufficient}. {why}", code, ANY_RELIEF)


def admission_refusal(job: Job, relief: Relief) -> Wait | None:
    if wait := not_open(job.queue):
        return wait
    needs = job.spec.min_resources
    for queue in job.queue.lineage:
        if queue.spec.capability and (passed := short(needs, held := claimed(queue, relief), queue.spec.capability)):
            return no_quota(queue, needs, held, passed, "its capability", Code.WAITING_FOR_QUEUE)
    return None


def room_refusal(task: Task) -> Wait | None:
    own, needs = task.job.queue, task.shape.requests
    if not own.spec.is_open and not task.job.has_right_of_way:
        return not_open(own)
    for queue in own.lineage:
        if queue.spec.capability and (passed := short(needs, held := taken_for(queue, task), queue.spec.capability)):
            whose = f"queue {queue.name}" if queue is own else f"queue {queue.name}, which {own.name} is part of,"
            message = f"{whose} is at its capability: {figures(needs, held, passed)}"
            if held != queue.subtree.allocated:
                message += ". That includes room kept for pods whose scheduling gates were lifted"
            return Wait(message, Code.WAITING_FOR_QUEUE, Change.QUEUES)
    return None


def taken_by_others(queue: Queue, job: Job) -> Resources:
    """As `taken_for`, for all the waiting pods of a job."""
    has_promise = job.queue.promises and any(task in job.queue.promises for task in job.unplaced)
    return queue.subtree.allocated if has_promise else taken(queue, job)


def headroom(job: Job) -> Iterator[Headroom]:
    for queue in job.queue.lineage:
        if queue.spec.capability:
            yield left(queue, taken_by_others(queue, job), queue.spec.capability)
