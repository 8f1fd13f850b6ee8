"""Admits Pending jobs to their queues, and gives admitted jobs that have lost their hold on quota a new one."""

from collections.abc import Hashable

from pumice_scheduler.actions.admission.demands import Demand, PodDemand, demand_of
from pumice_scheduler.actions.admission.holds import Holds
from pumice_scheduler.actions.admission.leeway import Leeway
from pumice_scheduler.actions.admission.queue_rules import QueueRules
from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.bids import NO_RELIEF, Relief
from pumice_scheduler.engine.bookings import standing
from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.line import Line
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Change, Code, Verdict
from pumice_scheduler.engine.resources import excess
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.statuses import ADMISSION

_PAST_THE_CLUSTER = Relief(past_cluster_limits=True)


class Enqueue(Action):
    """A job needs no pods to be admitted: many operators create them only afterwards."""

    def __init__(self, state: State, policy: Policy, arguments: Arguments) -> None:
        if (most_pods := arguments.integer("maxUnplaceablePods", 1000)) < 0:
            raise ConfigurationError("enqueue: maxUnplaceablePods must not be negative")
        self._state, self._policy = state, policy
        self.rules = QueueRules(state, policy)
        self.holds = Holds(state, policy, arguments.duration("holdTimeout", "10m"))
        self._leeway = Leeway(state, self.holds, most_pods)
        self._line = Line(ADMISSION, state, policy, self._likeness)
        self._holder: Job | None = None
        self._demands: dict[Job, Demand] = {}
        """Of the jobs that were filed in this run. One that changes is filed again before its turn."""

    def run(self, cycle: Cycle) -> None:
        if (holder := cycle.bookings.holder) is not self._holder:
            for job in filter(None, (self._holder, holder)):
                self._state.touch(job)
            self._holder = holder
        self.rules.catch_up()
        changed, inherited = self.holds.review(cycle)
        self._catch_up()
        if self._leeway.begin(cycle, changed):
            self._line.wake(Change.NODES)
        # What an earlier leader has admitted goes before all that it has not.
        for job in sorted((job for job in inherited if not obstacle(self._state, job)), key=self._policy.job_order):
            cycle.guarded(self._turn, job)
        self._line.serve(cycle, self._turn)
        self._demands.clear()
        self.holds.misfits.mark(self.rules.seats)

    def _catch_up(self) -> None:
        self.rules.catch_up()
        self._state.settle()

    def _likeness(self, job: Job) -> Hashable | None:
        if job.admitted and job.hold is not Hold.AWAITED:
            return None
        spec, hints = job.spec, frozenset([task.info.hints for task in job.unplaced])
        demand = self._demands[job] = demand_of(self._state, job, self._policy)
        size = spec.min_member, spec.quota_needs, _is_covered(job), demand
        return job.admitted, job.key.namespace, standing(job), hints, size

    def _turn(self, cycle: Cycle, job: Job) -> Verdict | None:
        if wait := self.rules.fifo.refusal(job):
            return Verdict(wait)
        demand = self._demands.get(job) or demand_of(self._state, job, self._policy)
        if self.rules.seat_refusal(job) and (
            wait := self.rules.seat_refusal(job, ignored=self._leeway.passable(cycle, job, demand).jobs)
        ):
            return Verdict(wait)
        fits = demand.fits(self.holds.empty_nodes)
        if verdict := self._refusal(cycle, job, demand, fits=fits):
            return verdict
        job.hold = Hold.HELD if fits else Hold.MISFIT
        if job.admitted:
            self._state.touch(job)
        else:
            cycle.admit(job)
        if not fits:
            self.holds.review_job(cycle, job)
            self._leeway.note_misfit(job)
        self._catch_up()
        return None

    def _refusal(self, cycle: Cycle, job: Job, demand: Demand, *, fits: bool) -> Verdict | None:
        if not job.admitted and (wait := self._leeway.pile_refusal(job, demand)):
            return Verdict(wait)
        if not job.spec.quota_needs:
            return None
        if fits and (wait := cycle.bookings.admission_refusal(job)):
            return Verdict(wait)
        # The cluster-wide limits keep pods from piling up, and room for those that are yet to come. So they are no
        # reason to hide a job from an autoscaler, or to stop one that is admitted and has all its pods.
        is_exempt = not fits or (job.admitted and isinstance(demand, PodDemand) and _is_covered(job))
        if not (wait := self._policy.admission_refusal(job, _PAST_THE_CLUSTER if is_exempt else NO_RELIEF)):
            return None
        if not fits or not job.queue.spec.is_open:
            return Verdict(wait)
        if not is_exempt and wait.code is Code.UNSCHEDULABLE and self._leeway.covers(cycle, job, demand):
            is_exempt = True
            if not (wait := self._policy.admission_refusal(job, _PAST_THE_CLUSTER)):
                return None
        if (relief := cycle.relief(job)) != NO_RELIEF:
            wait = self._policy.admission_refusal(job, relief | _PAST_THE_CLUSTER if is_exempt else relief)
        return Verdict(wait, ends_on=Change.VICTIMS) if wait else None


class AdmitAll(Enqueue):
    """Admits every job without a vote. It runs first when the configuration does not list enqueue."""

    def _refusal(self, cycle: Cycle, job: Job, demand: Demand, *, fits: bool) -> None:
        return None


def _is_covered(job: Job) -> bool:
    """Whether the pods that exist ask for all of `minResources`."""
    return not excess(job.spec.min_resources, job.request)
