"""Which tasks `dependsOn` holds back."""

from collections import Counter
from collections.abc import Mapping

from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.views import JobPod, JobView


def waiting_tasks(job: JobView, ledger: Ledger, staying: Mapping[Slot, JobPod]) -> set[str]:
    """Tasks whose dependsOn is not met."""
    dependents = {task.name: task.depends_on for task in job.spec.tasks if task.depends_on and task.depends_on.name}
    if not dependents:
        return set()
    up = Counter(slot.task for slot in (*ledger.succeeded, *(slot for slot, pod in staying.items() if pod.ready)))
    ready = {task for task, minimum in job.task_minimums.items() if up[task] >= minimum}
    return {
        task
        for task, needs in dependents.items()
        if not (any if needs.iteration == "any" else all)(name in ready for name in needs.name)
    }


def what_it_awaits(job: JobView, task: str) -> str:
    needs = job.tasks[task].depends_on
    return f"task {task} waits for {', '.join(needs.name if needs else ())}"
