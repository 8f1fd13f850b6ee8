"""The built-in tour. Every line marked "ok" reports something that was read back from the API server."""

from pumice.api import keys
from pumice.api.kinds import JOB, POD, QUEUE
from pumice.api.objects import Key
from pumice.kube.errors import ApiError
from pumice_cli.demo.snapshot import Snapshot
from pumice_cli.demo.stage import Stage
from pumice_cli.errors import CommandError
from pumice_sandbox.builders import exit_now, job, queue, task
from pumice_sandbox.services import WEBHOOK_REFUSAL
from pumice_sandbox.tasks import for_each

_GANG = 8
_CLUSTER_GPUS = 32
_WEIGHTS = {"research": 3, "interns": 1}
_SWEEP_PODS = 16
_READING_SECONDS = 2.5


async def play_tour(stage: Stage) -> None:
    stage.heading(f"A real Kubernetes API server, Pumice's three services, and {_CLUSTER_GPUS} simulated GPUs")
    await stage.pause(1)
    scenes = {
        "A gang starts whole": _a_gang_starts,
        "Another waits, says why, and then starts": _another_waits,
        "Two queues share the GPUs by weight": _queues_share,
        "A bad manifest is refused": _a_bad_manifest,
    }
    for number, (title, scene) in enumerate(scenes.items(), start=1):
        stage.heading(f"{number}/{len(scenes)} {title}")
        await scene(stage)
        await stage.pause(_READING_SECONDS)


async def _a_gang_starts(stage: Stage) -> None:
    stage.say(f"Submitting pretrain: {_GANG} pods of 2 GPUs, which must start together.")
    await stage.pause(1)
    await stage.client.create(JOB, job("pretrain", task("worker", _GANG, gpu=2)))
    await stage.expect("pretrain to start", lambda now: _runs_whole(now, "pretrain"))
    stage.confirm(f"All {_GANG} pods of pretrain are running.")
    stage.picture_for_pipe()


async def _another_waits(stage: Stage) -> None:
    stage.say(f"Submitting finetune: {_GANG} pods of 4 GPUs. There is room for only half of them.")
    await stage.client.create(JOB, job("finetune", task("worker", _GANG, gpu=4)))
    await stage.expect("finetune to say why it waits", lambda now: (gang := now.gang("finetune")) and gang.reason)
    reason = ""
    async for now in stage.frames(1):
        if gang := now.gang("finetune"):
            reason = gang.reason or reason
            if gang.placed:
                raise CommandError(f"finetune cannot start whole, yet {gang.placed} of its pods were given nodes.")
    stage.confirm("finetune waits, and holds no GPU meanwhile. Its status says why:")
    stage.say(reason, style="yellow")
    stage.picture_for_pipe()
    await stage.pause(2 * _READING_SECONDS)

    await _finish(stage, "pretrain")
    await stage.expect("finetune to start", lambda now: _runs_whole(now, "finetune"))
    stage.confirm(f"pretrain has completed, and all {_GANG} pods of finetune are running.")
    stage.picture_for_pipe()


async def _queues_share(stage: Stage) -> None:
    weights = " and ".join(f"{name} (weight {weight})" for name, weight in _WEIGHTS.items())
    stage.say(f"While finetune has every GPU, the queues {weights} each ask for all {_CLUSTER_GPUS}.")
    sweeps = {name: f"{name}-sweep" for name in _WEIGHTS}
    for name, weight in _WEIGHTS.items():
        await stage.client.create(QUEUE, queue(name, weight))
        trials = task("trial", _SWEEP_PODS, {"minAvailable": 1}, gpu=_CLUSTER_GPUS // _SWEEP_PODS)
        await stage.client.create(JOB, job(sweeps[name], trials, queue=name, minAvailable=1))
    await stage.expect(
        "both queues to have their pods waiting",
        lambda now: all((gang := now.gang(sweep)) and gang.pods == _SWEEP_PODS for sweep in sweeps.values()),
    )
    await stage.pause(_READING_SECONDS)

    await _finish(stage, "finetune")
    shares = {name: _CLUSTER_GPUS * weight // sum(_WEIGHTS.values()) for name, weight in _WEIGHTS.items()}
    split = " and ".join(f"{name} has {gpus} GPUs" for name, gpus in shares.items())
    await stage.expect(f"that {split}", lambda now: {name: now.gpus_of(name) for name in shares} == shares)
    await stage.expect(
        "both sweeps to run",
        lambda now: all(
            (gang := now.gang(sweep)) and gang.phase == "Running" and gang.running == gang.placed
            for sweep in sweeps.values()
        ),
    )
    stage.confirm(f"finetune has completed: {split}.")
    stage.keep_picture()


async def _a_bad_manifest(stage: Stage) -> None:
    stage.say("Submitting a job that needs 9 of its 8 pods, in a queue whose name is misspelt.")
    await stage.pause(1)
    try:
        await stage.client.create(JOB, job("typo", task("worker", _GANG), minAvailable=_GANG + 1, queue="reserch"))
    except ApiError as refusal:
        if not all(word in refusal.message for word in (WEBHOOK_REFUSAL, "minAvailable", "reserch")):
            raise CommandError(f"Expected the webhook to name both faults, but the answer was: {refusal}") from refusal
        stage.confirm("The webhook refused it, naming both faults:")
        stage.say(refusal.message, style="red")
    else:
        raise CommandError("The bad manifest was accepted.")


def _runs_whole(now: Snapshot, name: str) -> bool:
    gang = now.gang(name)
    return gang is not None and gang.phase == "Running" and gang.running == _GANG


async def _finish(stage: Stage, name: str) -> None:
    """Have a job's simulated containers exit, and wait until it has completed."""
    stage.say(f"Now the pods of {name} finish their work.")
    pods = await stage.client.list(POD, label_selector=f"{keys.JOB_NAME}={name}")
    await for_each(pods, lambda pod: stage.client.patch(POD, Key.of(pod), exit_now()))
    await stage.expect(f"{name} to complete", lambda now: (gang := now.gang(name)) and gang.phase == "Completed")
