"""The pods that a job's owner has announced and not created yet. Its first pods go where there is room for them too."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

from pumice.api.resources import format_resources
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.shapes import Shape, shape_of
from pumice_scheduler.engine.task_states import TaskState

_PRESENT = frozenset(TaskState) - {TaskState.ABSENT, TaskState.RELEASING}
_MOST_PODS = 20_000


def latecomers(job: Job, waiting: Collection[Task]) -> Iterator[tuple[str, Shape, int]]:
    """By role. They are taken to be like a pod of the role that waits, if there is one."""
    if not job.spec.full_size:
        return
    samples = {task.info.role: task.shape for task in waiting}
    stand_ins = Counter(task.info.role for task in waiting if task not in job.tasks)
    left = _MOST_PODS
    for role, pods, requests in job.spec.full_size:
        present = job.count(_PRESENT, role) + stand_ins[role] if role else job.count(_PRESENT) + stand_ins.total()
        if (count := min(pods - present, left)) > 0:
            left -= count
            yield role, samples.get(role) or _shape_asking(requests), count


@lru_cache(maxsize=256)
def _shape_asking(requests: tuple[tuple[str, int], ...]) -> Shape:
    """Nothing else is known of it, so no node is ruled out."""
    container = {"name": "", "resources": {"requests": format_resources(dict(requests))}}
    shape = shape_of({}, {"containers": [container], "tolerations": [{"operator": "Exists"}]}, {}, None)
    return replace(shape, features=())
