"""The rules for a new pod: its job's disruption budget, which it carries in annotations, has to make sense."""

import re
from collections.abc import Collection

from pydantic import Field

from pumice.api.keys import JDB_MAX_UNAVAILABLE, JDB_MIN_AVAILABLE
from pumice.api.meta import Model, Resource
from pumice_admission.rules.verdict import Finding, Verdict

_AMOUNT = re.compile(r"(?P<number>[+-]?[0-9]{1,9})(?P<percent>%*)")


class PodSpec(Model):
    scheduler_name: str = ""


class Pod(Resource):
    spec: PodSpec = Field(default_factory=PodSpec)


def validate_pod(pod: Pod, scheduler_names: Collection[str]) -> Verdict:
    if pod.spec.scheduler_name not in scheduler_names:
        return Verdict()
    annotations = pod.metadata.annotations
    budget = {key: annotations[key] for key in (JDB_MIN_AVAILABLE, JDB_MAX_UNAVAILABLE) if key in annotations}
    faults = [
        Finding(f"metadata.annotations[{key}]", f"invalid value {text!r}: {fault}")
        for key, text in budget.items()
        if (fault := _amount_fault(text))
    ]
    if len(budget) > 1:
        faults.append(
            Finding("metadata.annotations", f"not allow configure multiple annotations at once: {' and '.join(budget)}")
        )
    return Verdict(faults)


def _amount_fault(text: str) -> str | None:
    match = _AMOUNT.fullmatch(text)
    if match is None:
        return "it is neither a number of pods nor a percentage"
    if match["percent"]:
        return None if 1 <= int(match["number"]) <= 99 else "it must be a valid percentage which between 1% ~ 99%"
    return None if int(match["number"]) > 0 else "it must be a positive integer"
