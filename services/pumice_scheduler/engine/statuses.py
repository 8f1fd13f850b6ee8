"""Words a job's state as the status of its PodGroup and the conditions of its pods."""

from collections import Counter

from pumice.api.podgroup import PodGroupPhase
from pumice_scheduler.engine.charges import Hold
from pumice_scheduler.engine.decisions import GroupReport, PodReports
from pumice_scheduler.engine.group_info import LAPSE_NOTE
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import WAITING_FOR_ADMISSION, WAITING_FOR_PODS, Code, Verdict, Wait, tally
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import ACTIVE, READY, TaskState

ADMISSION = "enqueue"
"""The source of the verdicts on admission."""

# Binding is told as Bound and gated as Pending, so that the text does not depend on the instant of the report.
_STATE_NAMES = {state: state.name.capitalize() for state in TaskState if state is not TaskState.ABSENT} | {
    TaskState.BINDING: "Bound",
    TaskState.GATED: "Pending",
}
_NO_ACTION = Wait("no configured action places this pod: pods with requests need allocate, and others backfill")
_MISFIT_NOTE = "nothing is set aside for the group until there are nodes that its pods fit"
_HOLD_NOTES = {Hold.LAPSED: LAPSE_NOTE, Hold.MISFIT: _MISFIT_NOTE, Hold.SURPLUS: _MISFIT_NOTE}


class JobStatus:
    def __init__(self, state: State, policy: Policy, job: Job) -> None:
        self._job, self._policy, self._claims = job, policy, state.storage.claims
        self._obstacle = obstacle(state, job)
        self._ready = job.info is not None and bool(job.tasks) and policy.job_ready(job)
        self._verdicts = self._find_verdicts()
        self._code = self._verdicts[0].cause.code if self._verdicts else Code.UNSCHEDULABLE
        self._waits = {task: self._own_wait(task) for task in sorted(job.unplaced, key=policy.task_order)}
        self._summary = self._summarise() if job.info else ""

    @property
    def cause(self) -> Wait | None:
        """What holds the job as a whole."""
        return self._verdicts[0].cause if self._verdicts else None

    def of_pods(self) -> PodReports:
        # A pod that was not tried shares the fate of its gang.
        gangs = Wait(self._summary, self._code)
        return PodReports([(task.info, wait or gangs) for task, wait in self._waits.items()])

    def of_group(self, *, urgent: bool = False) -> GroupReport:
        job, phase, why_not = self._job, self._phase(), self._why_not()
        waits = phase not in (PodGroupPhase.RUNNING, PodGroupPhase.COMPLETED) and (why_not or not job.tasks)
        return GroupReport(
            group=job.spec,
            phase=phase,
            running=job.count(TaskState.RUNNING),
            succeeded=job.count(TaskState.SUCCEEDED),
            failed=job.count(TaskState.FAILED),
            has_pods=bool(job.tasks),
            ready=self._ready,
            lacking=0 if self._ready else self._lacking(),
            why_not=why_not,
            waiting_for=self._kind_of_wait() if waits else "",
            admission_refusal=self._verdicts[0].cause.message if self._verdicts and not job.admitted else None,
            samples=() if self._obstacle else self._policy.job_samples(job),
            urgent=urgent,
        )

    def _find_verdicts(self) -> list[Verdict]:
        job = self._job
        if self._obstacle:
            return [Verdict(self._obstacle)]
        if job.behind:
            return [Verdict(job.behind)]
        if ADMISSION in job.verdicts:
            return [job.verdicts[ADMISSION]]
        if verdicts := [verdict for verdict in job.verdicts.values() if not verdict.aside]:
            return verdicts
        invalid = self._policy.job_valid(job) if job.tasks else None
        return [Verdict(invalid or _NO_ACTION)] if invalid or job.unplaced else []

    def _own_wait(self, task: Task) -> Wait | None:
        if self._obstacle:
            return self._obstacle
        for verdict in self._verdicts:
            of_subgroup = verdict.by_subgroup.get(task.subgroup.key) if task.subgroup else None
            if wait := verdict.by_pod.get(task.info.uid) or of_subgroup or verdict.by_shape.get(task.shape):
                return wait
        return None

    def _phase(self) -> PodGroupPhase:
        job = self._job
        if job.count(TaskState.RUNNING) and not self._ready:
            return PodGroupPhase.UNKNOWN
        if job.has_its_minimum:
            return PodGroupPhase.RUNNING if job.count(ACTIVE) else PodGroupPhase.COMPLETED
        return PodGroupPhase.INQUEUE if job.admitted else PodGroupPhase.PENDING

    def _why_not(self) -> str | None:
        job = self._job
        note = _HOLD_NOTES.get(job.hold) if job.admitted and job.spec.min_resources else None
        if not job.tasks:
            return self._verdicts[0].cause.message if self._verdicts else note if job.hold is Hold.LAPSED else None
        # A group that needs no more pods than have finished is ready with nothing on a node, and must still say why.
        if self._ready and (job.count(ACTIVE) or not job.unplaced):
            return self._wait_for_claims()
        asides = "".join(
            f" {each.cause.message}" for each in job.verdicts.values() if each.aside and each.cause.message
        )
        asides += f" Meanwhile {note}." if note else ""
        summary = f"{self._summary.removesuffix('.')}.{asides}" if asides else self._summary
        return f"{self._lacking()}/{len(job.tasks)} tasks in gang unschedulable: {summary}"

    def _lacking(self) -> int:
        placeable = sum(1 for wait in self._waits.values() if wait and wait.code is Code.SCHEDULABLE)
        return max(1, self._job.spec.min_member - self._job.count(READY) - placeable)

    def _kind_of_wait(self) -> str:
        job = self._job
        if self._ready and self._wait_for_claims():
            return Code.WAITING_FOR_VOLUME
        if self._code is not Code.UNSCHEDULABLE:
            return self._code
        if not job.admitted:
            return WAITING_FOR_ADMISSION
        return self._code if job.unplaced and not self._policy.job_valid(job) else WAITING_FOR_PODS

    def _wait_for_claims(self) -> str | None:
        job = self._job
        tasks = job.tasks if self._claims.by_key and job.count(TaskState.BINDING) else ()
        if not (held := [choices[0] for task in tasks if (choices := self._claims.held_by(task))]):
            return None
        return f"{len(held)}/{len(job.tasks)} tasks in gang have their nodes, and wait until {min(held).outcome}"

    def _summarise(self) -> str:
        job = self._job
        states: Counter[str] = Counter({"minAvailable": job.spec.min_member})
        for state, name in _STATE_NAMES.items():
            states[name] += job.count(state)
        summary = f"pod group is {'ready' if self._ready else 'not ready'}, {tally(states)}"
        if self._waits:
            codes = Counter(str(wait.code if wait else self._code) for wait in self._waits.values())
            summary += f"; Pending: {tally(codes)}"
        if not self._verdicts:
            return summary
        cause = self._verdicts[0].cause
        origin = next(
            (task for task, wait in self._waits.items() if wait is cause and wait is not self._obstacle), None
        )
        if origin:
            return f"{summary}. Origin reason is {origin.info.key.name}: {cause.message}"
        return f"{summary}. Cause: {cause.message}"
