"""The rules for the wall-time limit of a job or a queue, and for the running estimate of a job or a group."""

from contextlib import suppress

from pumice.api.keys import MAX_RUN_TIME, RUNNING_ESTIMATE
from pumice.api.meta import ObjectMeta
from pumice.api.queue import Queue
from pumice.api.run_time import max_run_time, parse_run_time
from pumice_admission.rules.verdict import Finding, Findings, Verdict

_FIELD = f"metadata.annotations[{MAX_RUN_TIME}]"


def run_time_faults(metadata: ObjectMeta) -> Findings:
    try:
        max_run_time(metadata.annotations)
    except ValueError as error:
        yield Finding(_FIELD, str(error))


def estimate_warnings(metadata: ObjectMeta) -> Findings:
    """Not faults, since a workload whose group inherits the annotation would then get no group."""
    try:
        if RUNNING_ESTIMATE in metadata.annotations:
            parse_run_time(metadata.annotations[RUNNING_ESTIMATE])
    except ValueError as error:
        yield Finding(f"metadata.annotations[{RUNNING_ESTIMATE}]", f"has no effect: {error}")


def misplaced_run_time(metadata: ObjectMeta, advice: str) -> Verdict:
    """For an object whose annotations do not reach its Jobs."""
    warnings = [Finding(_FIELD, f"has no effect here: {advice}")] if MAX_RUN_TIME in metadata.annotations else []
    return Verdict([*run_time_faults(metadata)], warnings)


def ceiling_warnings(metadata: ObjectMeta, queue: Queue) -> Findings:
    own, ceiling = metadata.annotations, queue.metadata.annotations
    with suppress(ValueError):
        if (asked := max_run_time(own)) and (allowed := max_run_time(ceiling)) and asked > allowed:
            yield Finding(
                _FIELD,
                f"{own[MAX_RUN_TIME]} exceeds the ceiling of queue {queue.metadata.name}, "
                f"so the job is terminated after {ceiling[MAX_RUN_TIME]}",
            )
