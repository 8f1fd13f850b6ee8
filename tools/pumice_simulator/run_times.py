"""The rules for how long a pod runs."""

from collections.abc import Callable
from contextlib import suppress

from pumice.api import keys
from pumice.api.duration import parse_duration
from pumice.api.objects import JsonObject
from pumice.api.run_time import parse_run_time
from pumice_simulator.cluster.objects import annotations_of

RunTimeRule = Callable[[JsonObject, JsonObject | None], float | None]
"""From a pod and its PodGroup to seconds. None is for ever."""


def annotated(pod: JsonObject, _group: JsonObject | None = None) -> float | None:
    text = annotations_of(pod).get(keys.SIMULATED_RUN_TIME)
    try:
        return None if text is None else parse_duration(text)
    except ValueError:
        return None


def declared(pod: JsonObject, group: JsonObject | None) -> float | None:
    """The shortest time that is stated anywhere. A job's runningEstimate and max-run-time are on its group."""
    times = [annotated(pod), pod["spec"].get("activeDeadlineSeconds")]
    if group and (estimate := annotations_of(group).get(keys.RUNNING_ESTIMATE)):
        with suppress(ValueError):
            times.append(parse_run_time(estimate))
    return min((seconds for seconds in times if seconds is not None), default=None)
