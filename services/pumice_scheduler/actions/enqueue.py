"""Admits Pending jobs to their queues."""

from collections.abc import Hashable

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.line import Line
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Verdict
from pumice_scheduler.engine.state import State


class Enqueue(Action):
    """A job needs no pods to be admitted: many operators create them only afterwards."""

    def __init__(self, state: State, policy: Policy, arguments: Arguments) -> None:
        self._line = Line("enqueue", state, policy, _likeness)

    def run(self, cycle: Cycle) -> None:
        self._line.serve(cycle, self._turn)

    def _turn(self, cycle: Cycle, job: Job) -> Verdict | None:
        if job.spec.min_resources and (refusal := cycle.policy.admission_refusal(job)):
            return Verdict(refusal)
        cycle.admit(job)
        return None


class AdmitAll(Enqueue):
    """Admits every job without a vote. It runs first when the configuration does not list enqueue."""

    def _turn(self, cycle: Cycle, job: Job) -> None:
        cycle.admit(job)


def _likeness(job: Job) -> Hashable | None:
    return None if job.admitted else tuple(job.spec.min_resources.items())
