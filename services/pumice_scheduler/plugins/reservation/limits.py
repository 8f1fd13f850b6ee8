"""The limits of queues that even a job with a reservation stays within, and when they will have room for it."""

from collections.abc import Iterator, Mapping

from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.resources import PODS, Resources, excess
from pumice_scheduler.engine.run_times import UNKNOWN
from pumice_scheduler.plugins.ceilings import Ceilings
from pumice_scheduler.plugins.reservation.forecast import NO_DELAY, Delay, Forecast, delay_for

ByQueue = Mapping[Queue, Resources]


def ceilings(cycle: Cycle, job: Job) -> ByQueue:
    """Of its queue and the ancestors: capabilities, and what the guarantees of other queues leave."""
    if not any(cycle.policy.taking_part("headroom")):
        return {}
    total = cycle.state.nodes.total
    every = Ceilings(cycle.state.queues.existing(), total)
    limits = {
        queue: {name: limit for name, limit in every.of(queue).items() if name != PODS and limit < total.get(name, 0)}
        for queue in job.queue.lineage
    }
    return {queue: each for queue, each in limits.items() if each}


def capabilities(job: Job) -> ByQueue:
    return {queue: queue.spec.capability for queue in job.queue.lineage if queue.spec.capability}


def limited(needs: Resources, limits: ByQueue) -> ByQueue:
    """By queue, the part of `needs` that it limits."""
    parts = {queue: {n: needs[n] for n in each if n in needs and n != PODS} for queue, each in limits.items()}
    return {queue: part for queue, part in parts.items() if part}


def delay_of_pods(cycle: Cycle, forecast: Forecast, queue: Queue, needs: Resources, limit: Resources) -> Delay | None:
    """Until the pods under a queue leave room for `needs`."""
    if not (short := _short(needs, queue.subtree.allocated, limit)):
        return NO_DELAY
    return delay_for(short, forecast.endings(t for job in _jobs_under(cycle, queue) for t in job.tasks if t.node))


def shortfall_at_entry(queue: Queue, needs: Resources) -> Resources:
    return _short(needs, queue.subtree.claimed, queue.spec.capability)


def delay_of_entry(cycle: Cycle, forecast: Forecast, queue: Queue, needs: Resources) -> Delay | None:
    """Until the jobs that were admitted under a queue leave room for `needs`."""
    ends = []
    for job in _jobs_under(cycle, queue):
        if job.charge.claimed:
            members = [(task, forecast.end_of(task)) for task in job.tasks if task.node or task in job.unplaced]
            if all(end is not None for _, end in members):
                known = [end if end and task.node else UNKNOWN for task, end in members]
                ends.append((max(known, default=UNKNOWN), job.charge.claimed))
    return delay_for(shortfall_at_entry(queue, needs), forecast.in_order(ends))


def withdraw_holds(cycle: Cycle, queue: Queue) -> None:
    """From the jobs under a queue that have not started, and would not be admitted now. They may never start."""
    for job in _jobs_under(cycle, queue):
        has_a_hold = job.charge.inqueue and job.hold is Hold.HELD and not job.is_underway
        if has_a_hold and cycle.bookings.admission_refusal(job):
            job.hold = Hold.AWAITED
            cycle.state.touch(job)
    cycle.state.settle()


def _short(needs: Resources, held: Resources, limit: Resources) -> Resources:
    return excess({name: held.get(name, 0) + need for name, need in needs.items()}, limit)


def _jobs_under(cycle: Cycle, queue: Queue) -> Iterator[Job]:
    return (job for each in cycle.state.queues.existing() if queue in each.lineage for job in each.jobs)
