"""The life of a pod on a simulated node, as a pure function of its state and the time. No command is run."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from pumice.api import keys
from pumice.api.duration import parse_duration
from pumice.api.objects import JsonObject, format_time
from pumice_sandbox.cgroups.pods import PodCgroups
from pumice_sandbox.usage import Usage

TERMINATED_BY_SIGTERM = 143
MAX_BACK_OFF_SECONDS = 300


class Stage(Enum):
    NEW = auto()
    RUNNING = auto()
    BACKING_OFF = auto()
    ENDED = auto()


@dataclass(frozen=True)
class SimulatedPod:
    node: str
    restart_policy: str
    containers: tuple[tuple[str, str], ...]  # name and image
    init_containers: tuple[tuple[str, str], ...]
    run_time: str | None
    exit_code: str
    deleting: bool
    stage: Stage
    restarts: int
    started_at: str | None  # of the present run
    usage: str = ""
    cgroups: PodCgroups | None = None  # only where nodes have any

    @classmethod
    def of(cls, raw: JsonObject, *, with_cgroups: bool = False) -> Self:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
        annotations = metadata.get("annotations", {})
        first = (status.get("containerStatuses") or [{}])[0]
        state = first.get("state", {})
        if status.get("phase") in ("Succeeded", "Failed"):
            stage = Stage.ENDED
        elif status.get("phase") == "Running":
            stage = Stage.BACKING_OFF if "waiting" in state else Stage.RUNNING
        else:
            stage = Stage.NEW
        return cls(
            node=spec["nodeName"],
            restart_policy=spec.get("restartPolicy", "Always"),
            containers=tuple((each["name"], each["image"]) for each in spec["containers"]),
            init_containers=tuple((each["name"], each["image"]) for each in spec.get("initContainers", ())),
            run_time=annotations.get(keys.SIMULATED_RUN_TIME),
            exit_code=annotations.get(keys.SIMULATED_EXIT_CODE, "0"),
            deleting="deletionTimestamp" in metadata,
            stage=stage,
            restarts=first.get("restartCount", 0),
            started_at=state.get("running", {}).get("startedAt"),
            usage=annotations.get(keys.SIMULATED_USAGE, ""),
            cgroups=PodCgroups.of(raw) if with_cgroups else None,
        )


@dataclass(frozen=True)
class Report:
    """Write this as a strategic merge patch of the pod's status."""

    status: JsonObject


@dataclass(frozen=True)
class Wait:
    seconds: float


@dataclass(frozen=True)
class Remove:
    pass


Step = Report | Wait | Remove | None


def next_step(pod: SimulatedPod, seconds_in_stage: float, now: float, default_run_time: float | None = None) -> Step:
    """What the pod's kubelet does next; None if nothing will happen until the pod changes.

    `default_run_time` is for pods that are meant to end but have no annotation that says when.
    """
    if pod.stage is Stage.ENDED:
        return Remove() if pod.deleting else None
    if pod.deleting:
        # Like a real kubelet, report a final phase before letting the pod go.
        return _ended(pod, TERMINATED_BY_SIGTERM, now)
    try:
        run_time, exit_code = _run_time(pod, default_run_time), _exit_code(pod)
        if pod.usage:
            Usage.parse(pod.usage)
    except ValueError as error:
        return Report({**_ended(pod, 1, now).status, "reason": "InvalidSimulation", "message": str(error)})

    if pod.stage is Stage.NEW:
        return _started(pod, now)
    due = back_off(pod.restarts) if pod.stage is Stage.BACKING_OFF else run_time
    if due is None:
        return None
    if seconds_in_stage < due:
        return Wait(due - seconds_in_stage)
    if pod.stage is Stage.BACKING_OFF:
        return _restarted(pod, exit_code, now)
    restarts = is_restarted(pod.restart_policy, exit_code)
    return _backing_off(pod, exit_code, now) if restarts else _ended(pod, exit_code, now)


def is_restarted(restart_policy: str, exit_code: int) -> bool:
    return restart_policy == "Always" or (restart_policy == "OnFailure" and exit_code != 0)


def back_off(restarts: int) -> float:
    return min(1 << min(restarts, 16), MAX_BACK_OFF_SECONDS)


def _run_time(pod: SimulatedPod, default: float | None) -> float | None:
    if pod.run_time is None:
        return None if pod.restart_policy == "Always" else default
    try:
        seconds = parse_duration(pod.run_time)
    except ValueError as error:
        raise ValueError(f"{keys.SIMULATED_RUN_TIME}: {error}") from error
    if seconds < 0:
        raise ValueError(f"{keys.SIMULATED_RUN_TIME} must not be negative")
    return seconds


def _exit_code(pod: SimulatedPod) -> int:
    if not (len(pod.exit_code) <= 3 and pod.exit_code.isdecimal() and int(pod.exit_code) <= 255):
        raise ValueError(f"{keys.SIMULATED_EXIT_CODE} must be a whole number from 0 to 255")
    return int(pod.exit_code)


def _started(pod: SimulatedPod, now: float) -> Report:
    time = format_time(now)
    status = _status(pod, "Running", {"running": {"startedAt": time}}, now)
    status["startTime"] = time
    status["conditions"] += [
        {"type": name, "status": "True", "lastTransitionTime": time} for name in ("PodScheduled", "Initialized")
    ]
    if pod.init_containers:
        status["initContainerStatuses"] = [
            {"name": name, "image": image, "ready": True, "state": terminated(0, time, now)}
            for name, image in pod.init_containers
        ]
    return Report(status)


def _backing_off(pod: SimulatedPod, exit_code: int, now: float) -> Report:
    last = terminated(exit_code, pod.started_at, now)
    return Report(_status(pod, "Running", {"waiting": {"reason": "CrashLoopBackOff"}}, now, lastState=last))


def _restarted(pod: SimulatedPod, exit_code: int, now: float) -> Report:
    state = {"running": {"startedAt": format_time(now)}}
    last = terminated(exit_code, None, now)
    return Report(_status(pod, "Running", state, now, lastState=last, restartCount=pod.restarts + 1))


def _ended(pod: SimulatedPod, exit_code: int, now: float) -> Report:
    return Report(_status(pod, "Failed" if exit_code else "Succeeded", terminated(exit_code, pod.started_at, now), now))


def terminated(exit_code: int, started_at: str | None, now: float) -> JsonObject:
    reason = "Error" if exit_code else "Completed"
    times = {"startedAt": started_at, "finishedAt": format_time(now)}
    return {"terminated": {"exitCode": exit_code, "reason": reason, **times}}


def _status(pod: SimulatedPod, phase: str, state: JsonObject, now: float, **container_fields: object) -> JsonObject:
    running = "running" in state
    container = {"state": state, "ready": running, "started": running, "restartCount": pod.restarts, **container_fields}
    statuses: list[JsonObject] = [{"name": name, "image": image, **container} for name, image in pod.containers]
    if pod.cgroups:
        for each in statuses:
            each["containerID"] = pod.cgroups.container_id(each["name"], each["restartCount"])
    return {
        "phase": phase,
        "conditions": [
            {"type": name, "status": str(running), "lastTransitionTime": format_time(now)}
            for name in ("ContainersReady", "Ready")
        ],
        "containerStatuses": statuses,
    }
