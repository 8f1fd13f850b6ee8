"""`pumice demo -f`: applies the user's manifests and follows their workloads."""

from dataclasses import dataclass

from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject, Key
from pumice_cli.demo.outcomes import OUTCOME_OF, Outcome, State
from pumice_cli.demo.stage import Stage
from pumice_cli.errors import CommandError
from pumice_insight.apply import Applier, ApplyError
from pumice_insight.manifests import Manifest, in_apply_order
from pumice_sandbox.control_plane import KUBE_SCHEDULER_NAME


@dataclass
class _Workload:
    kind: Kind
    key: Key
    outcome: Outcome

    def __str__(self) -> str:
        detail = f": {self.outcome.detail}" if self.outcome.detail else "."
        return f"{self.kind.kind} {self.key} {self.outcome.state.value}{detail}"


async def play_own(stage: Stage, manifests: list[Manifest]) -> None:
    """Succeeds if every manifest is accepted, and every workload starts and does not fail."""
    stage.heading("Applying your manifests")
    workloads = await _apply(stage, manifests)
    if not workloads:
        stage.confirm("Every manifest was accepted. None is a job or another workload that the demo follows.")
        return

    stage.heading(f"Following the workloads for up to {stage.timeout:g} s")
    async for _ in stage.frames(stage.timeout):
        for workload in workloads:
            _follow(stage, workload)
        if all(workload.outcome.state.settled for workload in workloads):
            break
    stage.keep_picture()

    if faults := [str(each) for each in workloads if each.outcome.state in (State.WAITING, State.FAILED)]:
        reasons = [f"{gang.key} waits: {gang.reason}" for gang in stage.look().gangs if gang.reason]
        untold = [reason for reason in reasons if not any(reason.partition(": ")[2] in fault for fault in faults)]
        raise CommandError("\n  ".join(["Not every workload ran:", *faults, *untold]))
    stage.heading("Every workload ran.")


async def _apply(stage: Stage, manifests: list[Manifest]) -> list[_Workload]:
    """Tries them all, so that one run names every refusal."""
    applier = Applier(stage.client, create_namespaces=True)
    workloads = {}
    refusals = []
    for manifest in in_apply_order(manifests):
        try:
            applied = await applier.apply(manifest)
        except ApplyError as refusal:
            stage.warn(f"{manifest.kind} {manifest.name} was refused.")
            refusals.append(str(refusal))
            continue
        kind, stored = applied.kind, applied.object
        stage.confirm(f"{kind.kind} {Key.of(stored)}")
        if kind in OUTCOME_OF:
            workloads[kind, Key.of(stored)] = _Workload(kind, Key.of(stored), Outcome(State.WAITING))
            _see_to_scheduler(stage, stored)
    if refusals:
        raise CommandError("\n".join(refusals))
    return list(workloads.values())


def _see_to_scheduler(stage: Stage, workload: JsonObject) -> None:
    spec = workload.get("spec", {})
    scheduler = spec.get("template", {}).get("spec", spec).get("schedulerName") or DEFAULT_SCHEDULER_NAME
    if scheduler == KUBE_SCHEDULER_NAME:
        stage.say("It is left to kube-scheduler. For Pumice, set schedulerName: volcano.", style="yellow")
        if "kube-scheduler" not in stage.control_plane.processes:
            stage.control_plane.start_kube_scheduler()
    elif scheduler != DEFAULT_SCHEDULER_NAME:
        stage.warn(f"It asks for the scheduler {scheduler}, which does not run here. Set schedulerName: volcano.")


def _follow(stage: Stage, workload: _Workload) -> None:
    stored = stage.last_seen(workload.kind, workload.key)
    outcome = OUTCOME_OF[workload.kind](stored) if stored else workload.outcome
    if outcome == workload.outcome:
        return
    workload.outcome = outcome
    if outcome.state is State.FAILED:
        stage.warn(str(workload))
    elif outcome.state is not State.WAITING:
        stage.confirm(str(workload))
    elif outcome.detail:
        stage.say(str(workload), style="yellow")
