"""The scheduling hints that are handed on: from a job to its pods, and from a pod to its automatic PodGroup."""

from collections.abc import Mapping

from pumice.api import keys
from pumice.api.full_size import FULL_SIZE


def hint_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: labels[name] for name in (keys.PREEMPTABLE, keys.COOLDOWN_TIME) if name in labels}


def hint_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    budget = keys.JDB_MIN_AVAILABLE if keys.JDB_MIN_AVAILABLE in annotations else keys.JDB_MAX_UNAVAILABLE
    names = (keys.PREEMPTABLE, keys.COOLDOWN_TIME, keys.REVOCABLE_ZONE, budget)
    return {name: annotations[name] for name in names if name in annotations}


def group_hint_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    """Those of a pod that its automatic PodGroup gets."""
    hints = hint_annotations(annotations)
    if keys.RUNNING_ESTIMATE in annotations:
        hints[keys.RUNNING_ESTIMATE] = annotations[keys.RUNNING_ESTIMATE]
    return hints


def inherited_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    """Those of a workload that its automatic PodGroup gets."""
    return {
        name: value
        for name, value in annotations.items()
        if name.startswith("volcano.sh/") or name in (keys.RUNNING_ESTIMATE, FULL_SIZE)
    }
