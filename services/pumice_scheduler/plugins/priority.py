from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.plugin import Plugin, SortKey


class Priority(Plugin):
    """Higher priorities go first."""

    def job_order(self, job: Job) -> SortKey:
        return -job.priority

    def task_order(self, task: Task) -> SortKey:
        return -task.info.priority
