"""Lets an action from another package choose which job goes next. All else is as in allocate."""

from pumice_scheduler.actions.allocate import Allocate
from pumice_scheduler.actions.placement import Placement, likeness
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.reasons import Verdict


def place(cycle: Cycle, job: Job) -> bool:
    """Bind as many of the job's pods as may go now, or none if they do not make a gang. Says whether it bound any."""
    allocate = next((action for action in cycle.actions if isinstance(action, Allocate)), None)
    if allocate is None:
        raise RuntimeError("place needs allocate among the actions: it mends gangs, and says why jobs wait")
    if not (waiting := len(job.unplaced)) or obstacle(cycle.state, job):
        return False
    allocate.mend_before(cycle, job)
    held = len(cycle.holds)
    cycle.guarded(_take_turns, job)
    cycle.holds.undo(to=held)  # room that is still being released is for allocate to hold, in its own order
    return len(job.unplaced) < waiting


def _take_turns(cycle: Cycle, job: Job) -> Verdict | None:
    if likeness(job, cycle.policy) is None:
        return None
    placement = Placement(cycle, job, grows_by=lambda _: True)
    while not (verdict := placement.turn()):
        pass
    return verdict
