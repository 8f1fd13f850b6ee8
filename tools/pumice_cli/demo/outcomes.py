"""How far one of the user's workloads has got, read from its own status."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from pumice.api.kinds import (
    BATCH_JOB,
    CRON_JOB,
    DEPLOYMENT,
    JOB,
    JOB_FLOW,
    POD,
    POD_GROUP,
    REPLICA_SET,
    STATEFUL_SET,
    VOLCANO_JOB,
    Kind,
)
from pumice.api.objects import JsonObject
from pumice_cli.demo.snapshot import job_phase, waiting_reason


class State(Enum):
    WAITING = "waits"
    RUNNING = "is running"
    SERVING = "is up"  # running, and not meant to end
    SCHEDULED = "will run on its schedule"
    COMPLETED = "has completed"
    FAILED = "has failed"

    @property
    def settled(self) -> bool:
        return self not in (State.WAITING, State.RUNNING)


class Outcome(NamedTuple):
    state: State
    detail: str = ""


def _of_job(job: JsonObject) -> Outcome:
    phase, message = job_phase(job), job.get("status", {}).get("state", {}).get("message", "")
    if phase in ("Failed", "Aborted", "Terminated"):
        return Outcome(State.FAILED, f"{phase}: {message}" if message else phase)
    if phase == "Completed":
        return Outcome(State.COMPLETED)
    if phase in ("Pending", "Restarting"):
        return Outcome(State.WAITING, message)
    endless = all(_never_ends(task.get("template", {}).get("spec", {})) for task in job["spec"]["tasks"])
    return Outcome(State.SERVING if endless and phase == "Running" else State.RUNNING)


def _of_job_flow(flow: JsonObject) -> Outcome:
    state = flow.get("status", {}).get("state", {})
    phase, message = state.get("phase"), state.get("message", "")
    if phase == "Running" and flow["status"].get("runningJobs"):
        return Outcome(State.RUNNING)
    return Outcome({"Succeed": State.COMPLETED, "Failed": State.FAILED}.get(phase, State.WAITING), message)


def _of_cron_job(cron_job: JsonObject) -> Outcome:
    if cron_job["spec"].get("suspend"):
        return Outcome(State.SCHEDULED, "once it is no longer suspended")
    return Outcome(State.SCHEDULED, cron_job["spec"]["schedule"])


def _of_pod(pod: JsonObject) -> Outcome:
    status = pod["status"]
    if status["phase"] == "Running":
        return Outcome(State.SERVING if _never_ends(pod["spec"]) else State.RUNNING)
    if status["phase"] in ("Succeeded", "Failed"):
        return Outcome(State.COMPLETED if status["phase"] == "Succeeded" else State.FAILED, status.get("message", ""))
    return Outcome(State.WAITING, _unmet(status, "PodScheduled", "False"))


def _of_pod_group(group: JsonObject) -> Outcome:
    # Its pods, or the workloads that make them, say whether more is to come.
    states = {"Running": State.SERVING, "Completed": State.COMPLETED}
    return Outcome(states.get(group.get("status", {}).get("phase"), State.WAITING), waiting_reason(group))


def _of_replicas(workload: JsonObject) -> Outcome:
    status = workload.get("status", {})
    if status.get("readyReplicas", 0) >= workload["spec"]["replicas"]:
        return Outcome(State.SERVING)
    return Outcome(State.WAITING, _unmet(status, "ReplicaFailure", "True"))


def _of_batch_job(job: JsonObject) -> Outcome:
    status = job.get("status", {})
    if failure := _unmet(status, "Failed", "True"):
        return Outcome(State.FAILED, failure)
    if "completionTime" in status:
        return Outcome(State.COMPLETED)
    return Outcome(State.RUNNING if status.get("ready") or status.get("succeeded") else State.WAITING)


def _never_ends(pod_spec: JsonObject) -> bool:
    return bool(pod_spec.get("restartPolicy", "Always") == "Always")


def _unmet(status: JsonObject, condition_type: str, value: str) -> str:
    matching = (
        each for each in status.get("conditions", ()) if (each["type"], each["status"]) == (condition_type, value)
    )
    return next((str(each.get("message", "")) for each in matching), "")


OUTCOME_OF: dict[Kind, Callable[[JsonObject], Outcome]] = {
    JOB: _of_job,
    VOLCANO_JOB: _of_job,
    JOB_FLOW: _of_job_flow,
    CRON_JOB: _of_cron_job,
    POD: _of_pod,
    POD_GROUP: _of_pod_group,
    DEPLOYMENT: _of_replicas,
    REPLICA_SET: _of_replicas,
    STATEFUL_SET: _of_replicas,
    BATCH_JOB: _of_batch_job,
}
