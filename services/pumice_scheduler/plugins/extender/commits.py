"""jobReadyVerb, allocateFuncVerb, deallocateFuncVerb and bindVerb: all that happens once pods have their nodes.

The pods keep their room while the shell asks. If the extender refuses, their binds fail, and they back off.
"""

from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.task_states import READY, TaskState
from pumice_scheduler.plugins.extender.desk import Desk, Part
from pumice_scheduler.plugins.extender.portraits import JobPortrait, TaskPortrait
from pumice_scheduler.plugins.extender.questions import Clearance, Committing, Releasing


class Commits(Part):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._placed: dict[Task, None] = {}
        self._evicted: list[TaskPortrait] = []
        self._has_managed: dict[Job, bool] = {}

    def grant(self, task: Task, node: Node, state: TaskState) -> Grant | None:
        settings, job = self.desk.settings, task.job
        if job not in self._has_managed:
            self._has_managed[job] = any(settings.manages(each.info) for each in job.unplaced)
        # The pods that it does not manage wait too, or a refusal would leave half a gang.
        awaits_consent = bool(settings.verbs.ready or (settings.verbs.allocate and self._has_managed[job]))
        is_managed = settings.manages(task.info)
        if awaits_consent:
            self._placed[task] = None
        elif not (is_managed and (settings.verbs.bind or settings.verbs.deallocate)):
            return None
        return Clearance(settings, awaits_consent, is_managed)

    def note_eviction(self, task: Task) -> None:
        if self.desk.settings.verbs.deallocate and self.desk.settings.manages(task.info):
            self._evicted.append(TaskPortrait.of(task))

    def prepare(self) -> None:
        for portrait in self._evicted:
            self.desk.send(Releasing(portrait))
        by_job: dict[Job, dict[Task, Clearance]] = {}
        for task in self._placed:
            for grant in task.grants if task.state is TaskState.BINDING else ():
                if isinstance(grant, Clearance) and grant.settings is self.desk.settings:
                    by_job.setdefault(task.job, {})[task] = grant
        for job, cleared in by_job.items():
            pods = {clearance: TaskPortrait.of(task, TaskState.ALLOCATED) for task, clearance in cleared.items()}
            self.desk.send(Committing(JobPortrait.of(job, cleared), pods, _spare(job, len(pods))))
        self._placed, self._evicted, self._has_managed = {}, [], {}


def _spare(job: Job, placed: int) -> int:
    if job.subgroups:
        return 0
    surplus = job.count(READY) - job.spec.min_member
    return min([placed, surplus, *(job.count(READY, role) - least for role, least in job.spec.role_minimums.items())])
