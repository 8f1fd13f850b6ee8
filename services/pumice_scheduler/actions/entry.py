"""What a job must pass before its first pod is bound, beside finding room."""

from dataclasses import replace

from pumice_scheduler.actions.enqueue import Enqueue
from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.network.parties import limit_refusal
from pumice_scheduler.engine.obstacles import trespass
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.task_states import ACTIVE

# Whoever gives the hold, or finds that the job fits after all, has it tried again.
_NO_HOLD = Wait("the job has to take its hold on its queue's quota again before it starts", Code.WAITING_FOR_QUEUE)
_NO_VICTIM_HELPS = Wait("its pods would not fit even if the nodes were empty")


def start_refusal(cycle: Cycle, job: Job, *, evicting: bool = False) -> Wait | None:
    """Ask outside of any trial. A hold that the job had lost is retaken by enqueue, which counts what it could evict.

    With `evicting` the job wants others' room, which one that already runs may not have past its queue's limits either.
    """
    if job.spec.topologies and (wait := limit_refusal(cycle.state.network, job)):
        return wait
    if job.mending or job.claiming:
        return None
    if job.count(ACTIVE):
        return trespass(job) if evicting else None
    if wait := queue_rule_refusal(cycle, job):
        return wait
    if not job.admitted or job.hold is Hold.HELD:
        return None
    if job.hold is Hold.SURPLUS and (wait := _enqueue(cycle).holds.misfits.wait(job)):
        return wait
    if job.hold in (Hold.MISFIT, Hold.SURPLUS):
        # Trying to place it cannot succeed, and finds out best what to tell its pods.
        return _NO_VICTIM_HELPS if evicting else None
    return _NO_HOLD


def queue_rule_refusal(cycle: Cycle, job: Job) -> Wait | None:
    """Why its queue's order or limits keep back a job that has no pod on a node, be it admitted or not."""
    rules = _enqueue(cycle).rules
    rules.catch_up()
    if job.behind:
        # So it is in line to follow within the very cycle in which the head finds room.
        return replace(job.behind, ends_on=Change.ROOM | Change.NODES)
    return rules.seat_refusal(job) or (None if job.started else trespass(job))


def _enqueue(cycle: Cycle) -> Enqueue:
    return next(action for action in cycle.actions if isinstance(action, Enqueue))
