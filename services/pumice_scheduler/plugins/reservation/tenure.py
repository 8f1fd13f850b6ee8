"""One job's time with the reservation: what is kept for it, worked out anew as the cluster changes."""

from dataclasses import replace

import numpy as np

from pumice_scheduler.actions.needs import may_hold_room
from pumice_scheduler.engine.bids import Relief
from pumice_scheduler.engine.bookings import Booking
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.network.parties import keeps_limits, limit_refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.resources import PODS, Resources, excess
from pumice_scheduler.engine.run_times import UNKNOWN
from pumice_scheduler.plugins.reservation import limits
from pumice_scheduler.plugins.reservation.forecast import NO_DELAY, Delay, Forecast
from pumice_scheduler.plugins.reservation.layouts import Layout, LayoutSearch
from pumice_scheduler.plugins.reservation.waitlist import gated_minimum

# An operator creates the pods of an admitted job within moments or not at all.
POD_GRACE_SECONDS = 30.0
MOVES_ROOM = Change.ROOM | Change.NODES | Change.QUEUES | Change.VOLUMES | Change.NEIGHBOURS | Change.QUOTAS


class HopelessError(Exception):
    """No draining would let the job start. The message says why."""


class Tenure:
    """Nodes are drained only once the job has its pods: until then, nobody knows where they may go."""

    def __init__(self, cycle: Cycle, job: Job, forecast: Forecast) -> None:
        """Raises HopelessError, as does `renew`."""
        self.job, self._forecast = job, forecast
        self.pods_due = UNKNOWN
        """When it stops waiting for the job's pods to be created."""
        self._layout: Layout | None = None
        self.booking = self._book(cycle, keeps_layout=False)

    @property
    def lapses_at(self) -> float:
        return self._forecast.lapses_at

    def renew(self, cycle: Cycle, changed: list[Job], changes: Change) -> None:
        job, last = self.job, self.booking
        self._forecast.refresh(changed)
        has_news = changes & MOVES_ROOM or job in changed or any(t.node in last.room for j in changed for t in j.tasks)
        if not has_news and cycle.state.now < self.pods_due:
            return
        self.booking = self._book(cycle, keeps_layout=job not in changed)
        # If the start could move back, each job that overran its estimate would let in others that may do the same.
        if bool(last.room) == bool(self.booking.room) and last.start < self.booking.start:
            self.booking = replace(self.booking, start=last.start)

    def _book(self, cycle: Cycle, *, keeps_layout: bool) -> Booking:
        job, state, forecast = self.job, cycle.state, self._forecast
        pods_due, self.pods_due = self.pods_due, UNKNOWN
        if job.unplaced and not cycle.policy.job_valid(job):
            layout, delay = self._lay_out(cycle, keeps_layout=keeps_layout)
            needs: Resources = layout.needs()
        else:
            layout, delay, needs = None, NO_DELAY, self._needs_without_pods(cycle, pods_due)
        ceilings, entry = limits.ceilings(cycle, job), self._full_at_entry(cycle)
        quota = limits.limited(needs, ceilings)
        start = _latest(
            delay,
            *(limits.delay_of_pods(cycle, forecast, queue, part, ceilings[queue]) for queue, part in quota.items()),
            *(limits.delay_of_entry(cycle, forecast, queue, part) for queue, part in entry.items()),
        )
        if layout:
            homes = layout.homes if delay == NO_DELAY else {}
            return Booking(state, job, ceilings, start, quota, entry, layout.room(), homes)
        waits_for_its_queue = entry or (start > state.now and gated_minimum(job))
        if not waits_for_its_queue:
            self.pods_due = min(pods_due, state.now + POD_GRACE_SECONDS)
        return Booking(state, job, ceilings, start, quota, entry)

    def _needs_without_pods(self, cycle: Cycle, pods_due: float) -> Resources:
        """A job is given time for its pods only if it is its queue that has kept them from coming."""
        job, gated = self.job, gated_minimum(self.job)
        if cycle.state.now >= pods_due or (job.tasks and not gated and job is not cycle.bookings.holder):
            raise HopelessError("it has too few pods that can run")
        needs = gated or job.spec.min_resources
        if excess(needs, self._forecast.cluster_room()).keys() - {PODS}:
            raise HopelessError(_even_then("the cluster would be too small"))
        return needs

    def _full_at_entry(self, cycle: Cycle) -> limits.ByQueue:
        """What it needs of the capabilities that keep it from being admitted."""
        job = self.job
        if job.holds_quota or not job.spec.quota_needs:
            return {}
        if not cycle.policy.admission_refusal(job, Relief(past_cluster_limits=True)):
            return {}
        parts = limits.limited(job.spec.min_resources, limits.capabilities(job))
        if not (full := {queue: part for queue, part in parts.items() if limits.shortfall_at_entry(queue, part)}):
            raise HopelessError("it is kept out by a limit that is not drained")
        return full

    def _lay_out(self, cycle: Cycle, *, keeps_layout: bool) -> tuple[Layout, Delay]:
        """It moves to other nodes only if they are free sooner, so no draining is lost."""
        if not all(map(may_hold_room, self.job.unplaced)):
            raise HopelessError("its binds keep being refused")
        if limit_refusal(cycle.state.network, self.job):
            raise HopelessError("no domain is known for its networkTopology")
        last = self._layout
        search = LayoutSearch(cycle, self._forecast, self.job, set(last.homes.values()) if last else ())
        options = [last] if last and keeps_layout and _still_stands(cycle, self.job, last) else []
        if (soonest := search.soonest()) and soonest not in options:
            options.append(soonest)
        viable = [(delays, each) for each in options if (delays := each.delays(self._forecast))]
        if not viable and (eventual := search.eventual()) and (delays := eventual.delays(self._forecast)):
            viable = [(delays, eventual)]
        if not viable:
            raise HopelessError(_even_then("its pods would not fit"))
        delays, self._layout = min(viable, key=lambda option: option[0])
        return self._layout, max(delays, key=lambda delay: delay.until)


def _still_stands(cycle: Cycle, job: Job, layout: Layout) -> bool:
    """Whether no node has gone, or refuses its pod for a cause that draining cannot lift."""
    table = cycle.state.nodes
    if not all(node.info for node in layout.homes.values()):
        return False
    if not keeps_limits(cycle.state, cycle.policy, job, layout.homes):
        return False
    for shape in {task.shape for task in layout.homes}:
        rows = np.array([node.row for task, node in layout.homes.items() if task.shape is shape], np.int64)
        local = cycle.policy.filter(shape.local or shape, table.view(rows))
        if any(not each.resolvable and each.refused.any() for each in local):
            return False
        spanning = cycle.policy.spanning_filter(shape, table.view())
        if any(not (each.resolvable or each.also_ends_on) and each.refused[rows].any() for each in spanning):
            return False
    return True


def _latest(*delays: Delay | None) -> float:
    if None in delays:
        raise HopelessError(_even_then("its queue could not take it"))
    return max(delay.until for delay in delays if delay)


def _even_then(what: str) -> str:
    return f"{what} even once every pod had ended that can"
