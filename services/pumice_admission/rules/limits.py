"""Limits far above what real jobs need. They keep one object from tying up the services."""

from typing import Any

from pumice.api.job import JobSpec
from pumice_admission.rules.verdict import Finding, Findings

MAX_TASKS = 5_000
MAX_REPLICAS = 100_000
MAX_NESTING = 100


def size_faults(spec: JobSpec) -> Findings:
    if len(spec.tasks) > MAX_TASKS:
        yield Finding("spec.tasks", f"a job may have at most {MAX_TASKS} tasks, not {len(spec.tasks)}")
    if (total := sum(task.replicas for task in spec.tasks)) > MAX_REPLICAS:
        yield Finding("spec.tasks", f"a job may have at most {MAX_REPLICAS} replicas in all, not {total}")


def nesting_faults(raw: dict[str, Any]) -> Findings:
    """Goes level by level, since its purpose is to protect the code that recurses."""
    for name, value in raw.items():
        level, depth = [value], 0
        while depth <= MAX_NESTING and (level := [item for item in level if isinstance(item, dict | list)]):
            level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
            depth += 1
        if depth > MAX_NESTING:
            yield Finding(name, f"is nested more than {MAX_NESTING} levels deep")
