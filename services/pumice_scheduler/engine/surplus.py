"""Which pods a gang can lose without breaking."""

from collections import Counter
from collections.abc import Sequence

from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.subgroups import Subgroup
from pumice_scheduler.engine.task_states import READY


def is_intact(job: Job) -> bool:
    """Whether it has all its minimums."""
    if job.count(READY) < job.spec.min_member or job.short_role(READY) is not None:
        return False
    return job.subgroups is None or job.subgroups.short_rule(READY) is None


def surplus_among(job: Job, tasks: Sequence[Task]) -> list[Task]:
    """Those that can go together, earlier ones first. A gang that is broken already has nothing more to lose."""
    if not is_intact(job):
        return list(tasks)
    spare = job.count(READY) - job.spec.min_member
    if spare <= 0:
        return []
    if not (job.spec.role_minimums or job.subgroups):
        return list(tasks[:spare])
    losses = _Losses(job, spare)
    return [task for task in tasks if losses.bear(task)]


class _Losses:
    def __init__(self, job: Job, spare: int) -> None:
        self._job, self._spare = job, spare
        self._by_role: Counter[str] = Counter()
        self._by_subgroup: Counter[Subgroup] = Counter()
        self._torn_by_rule: Counter[int] = Counter()

    def bear(self, task: Task) -> bool:
        job, role, subgroup = self._job, task.info.role, task.subgroup
        if not self._spare or job.count(READY, role) - self._by_role[role] <= job.spec.role_minimums.get(role, 0):
            return False
        if job.subgroups and subgroup:
            if subgroup.counts[READY] - self._by_subgroup[subgroup] == subgroup.rule.size:
                rule = subgroup.key.rule
                if job.subgroups.whole(rule, READY) - self._torn_by_rule[rule] <= job.subgroups.rules[rule].minimum:
                    return False
                self._torn_by_rule[rule] += 1
            self._by_subgroup[subgroup] += 1
        self._spare -= 1
        self._by_role[role] += 1
        return True
