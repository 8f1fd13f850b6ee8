"""The limits that a queue, and each queue above it, sets on who may submit to it and at what priority.

The scheduler holds back whatever breaks them too. These rules only say so sooner.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api.job import JobSpec
from pumice.api.keys import ALLOWED_NAMESPACES, MAX_PRIORITY
from pumice.api.meta import ObjectMeta
from pumice.api.queue import Queue
from pumice.api.queue_limits import QueueLimits
from pumice_admission.rules.verdict import Finding, Findings

# Each costs a request. Any further ones are left to the scheduler.
_MOST_CLASSES = 32


class Submission(NamedTuple):
    queue: str
    namespace: str
    classes: Mapping[str, str]
    """The name of each PriorityClass that it uses, with the first field that does."""
    queue_field: str = "spec.queue"


@dataclass(frozen=True)
class Access:
    """What is known about the limits that a submission falls under."""

    lineage: Sequence[Queue]
    """Its queue, and then those above."""
    priorities: Mapping[str, int] = field(default_factory=dict)
    """The values of those of its PriorityClasses that exist."""

    @property
    def limits_priority(self) -> bool:
        return any(MAX_PRIORITY in queue.metadata.annotations for queue in self.lineage)

    def faults(self, submission: Submission) -> Findings:
        for queue in self.lineage:
            name, limits = queue.metadata.name, QueueLimits.of(queue.metadata.annotations)
            whose = f"queue {name}" + ("" if name == submission.queue else f", which is above {submission.queue},")
            if limits.namespaces is not None and submission.namespace not in limits.namespaces:
                yield Finding(
                    submission.queue_field,
                    f"{whose} takes no work from namespace {submission.namespace}: see its {ALLOWED_NAMESPACES}",
                )
            for class_name, path in submission.classes.items():
                value = self.priorities.get(class_name)
                if value is not None and limits.max_priority is not None and value > limits.max_priority:
                    yield Finding(
                        path,
                        f"PriorityClass {class_name} has the value {value}, "
                        f"but {whose} allows at most {limits.max_priority}: see its {MAX_PRIORITY}",
                    )


def own_class(name: str) -> dict[str, str]:
    return {name: "spec.priorityClassName"} if name else {}


def job_submission(spec: JobSpec, namespace: str) -> Submission:
    classes = own_class(spec.priority_class_name)
    for position, task in enumerate(spec.tasks):
        match task.template:
            case {"spec": {"priorityClassName": str(name)}} if name and len(classes) < _MOST_CLASSES:
                classes.setdefault(name, f"spec.tasks[{position}].template.spec.priorityClassName")
    return Submission(spec.queue, namespace, classes)


def limit_faults(metadata: ObjectMeta) -> Findings:
    """The limits of a Queue that cannot be read. What would stand in for them does not matter to a refusal."""
    for fault in QueueLimits.of(metadata.annotations).faults:
        key, _, problem = fault.rpartition(", so ")[0].partition(": ")
        yield Finding(f"metadata.annotations[{key}]", problem)
