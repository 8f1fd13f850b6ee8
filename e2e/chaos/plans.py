"""The forms of work. Each plan submits one piece, sees it to the end that it predicts, and deletes it."""

import asyncio

from e2e.chaos.history import GANG_SIZE
from e2e.chaos.stage import QUEUE_NAMES
from e2e.chaos.waiting import until
from e2e.controllers_support import command
from e2e.job_model import EXIT_CODES, JobModel, pod_name, random_job
from e2e.support import GPU, job, manifest, pod, pod_group, task
from pumice.api.kinds import COMMAND, CRON_JOB, JOB, JOB_FLOW, JOB_TEMPLATE, POD, POD_GROUP

_MISHAPS = ["fail"] * 4 + ["evict"] * 3 + ["succeed"] * 2 + ["command"]


async def job_with_mishaps(work, name, rng):
    """Random policies meet random failures, evictions and Commands, each once the job has come to rest."""
    body = random_job(name, rng)
    spec, model = body["spec"], JobModel(body)
    spec |= {"queue": rng.choice(QUEUE_NAMES)} | ({"ttlSecondsAfterFinished": 1} if rng.random() < 0.3 else {})
    for each in spec["tasks"]:
        template = each["template"]
        template["metadata"]["annotations"] = {GANG_SIZE: str(spec.get("minAvailable", len(model.slots)))}
        # Nothing ends here before all pods run, so gangs that start short could fill the cluster and wait for ever.
        if "minAvailable" not in spec:
            for amounts in template["spec"]["containers"][0]["resources"].values():
                amounts[GPU] = "1"
    await work.user.create(JOB, body)

    mishaps, may_resume = rng.randint(1, 2), rng.random() < 0.5
    await work.rest_of(model)
    while model.phase == "Running" or (model.phase == "Aborted" and may_resume):
        if model.phase == "Aborted":
            may_resume = False
            await _order(work, model, "ResumeJob")
        elif mishaps:
            mishaps -= 1
            await _strike(work, model, rng)
        else:
            await _finish(work, model)
        await work.rest_of(model)
    await _remove(work, name, by_ttl="ttlSecondsAfterFinished" in spec and model.phase != "Aborted")


async def _strike(work, model, rng):
    present = work.history.present
    for slot in model.having("Succeeded", "Failed"):
        if finished := present.get(pod_name(model, slot)):
            await work.user.delete_pod(finished)
    slot, mishap = rng.choice(model.having("Running")), rng.choice(_MISHAPS)
    if mishap == "command":
        await _order(work, model, rng.choice(("AbortJob", "RestartJob")))
    elif mishap == "evict":
        model.evict(slot)
        work.allow(model)
        # Given time, the pod also fails on its way out. That changes nothing only if a policy matches the eviction.
        grace_seconds = None if model.policy(slot, "PodEvicted") else 0
        await work.user.delete_pod(work.history.pods[pod_name(model, slot)], grace_seconds)
    else:
        await _exit(work, model, slot, rng.choice(EXIT_CODES) if mishap == "fail" else 0)


async def _finish(work, model):
    """Let pods succeed together, up to the first whose end does more than count."""
    for slot in model.having("Running"):
        before = model.retries
        await _exit(work, model, slot, 0)
        if model.phase != "Running" or model.retries != before or model.policy(slot, "TaskCompleted"):
            return


async def _exit(work, model, slot, code):
    model.exit(slot, code)
    work.allow(model)
    await work.user.exit_pod(work.history.pods[pod_name(model, slot)], code)


async def _order(work, model, action):
    model.command(action)
    work.allow(model)
    await work.user.create(COMMAND, command(JOB, model.name, action))


async def _remove(work, name, *, by_ttl):
    if by_ttl:
        await work.step(name, "its TTL to delete it", lambda: work.history.jobs[name].deleted)
    else:
        await work.user.delete(JOB, name)


def _workers(rng, replicas, gang_size=None, **template):
    fields = {"gpu": rng.choice((1, 1, 2)), "run_time": f"{rng.randint(1, 4)}s"} | template
    return task("w", replicas, annotations={GANG_SIZE: str(gang_size or replicas)}, **fields)


async def gang(work, name, rng, **spec):
    """It runs by itself, so its pods can start and end while nobody watches. It may be elastic."""
    replicas = rng.randint(2, 5)
    least = rng.choice((replicas, replicas, replicas - 1))
    spec |= {"minAvailable": least, "queue": rng.choice(QUEUE_NAMES), "ttlSecondsAfterFinished": 0}
    await work.user.create(JOB, job(name, _workers(rng, replicas, least), **spec))
    await work.end_of(name, "Completed")
    await _remove(work, name, by_ttl=True)


async def gang_with_plugins(work, name, rng):
    await gang(work, name, rng, plugins={"env": [], "ssh": [], "svc": []})


async def gang_that_loses_a_new_pod(work, name, rng):
    """The pod goes as soon as it exists, so a controller with a lagging watch may never see it."""
    victim = f"{name}-w-0"
    work.allowed[victim] = 2
    await work.user.create(JOB, job(name, _workers(rng, 3), queue=rng.choice(QUEUE_NAMES)))
    await work.step(name, "its first pod", lambda: victim in work.history.pods)
    await work.user.delete_pod(work.history.pods[victim])
    await work.end_of(name, "Completed")
    await _remove(work, name, by_ttl=False)


async def job_that_always_fails(work, name, rng):
    attempts = rng.randint(2, 3)
    work.allowed |= {f"{name}-w-{index}": attempts for index in range(2)}
    policies = [{"event": "PodFailed", "action": "RestartJob"}]
    await work.user.create(JOB, job(name, _workers(rng, 2, exit_code=1), policies=policies, maxRetry=attempts))
    await work.end_of(name, "Failed")
    created = work.history.pods_created
    await work.step(name, "all its attempts", lambda: max(created[f"{name}-w-{i}"] for i in range(2)), attempts)
    await _remove(work, name, by_ttl=False)


async def plain_pod_group(work, name, rng):
    """As another operator brings one. Like such an operator, the plan puts its group back when that has gone."""
    size, pods = rng.randint(2, 4), work.history.pods
    group, names = pod_group(name, size, rng.choice(QUEUE_NAMES)), [f"{name}-{index}" for index in range(size)]

    async def keep_group():
        while not await until(lambda: phases() == {"Succeeded"}, seconds=5):
            await work.user.create(POD_GROUP, group)

    def phases():
        return {pods[each].phase if each in pods else None for each in names}

    await work.user.create(POD_GROUP, group)
    for each in names:
        await work.user.create(POD, pod(each, name, gpu=1, run_time="2s", annotations={GANG_SIZE: str(size)}))
    await asyncio.gather(keep_group(), work.step(name, "its pods", phases, {"Succeeded"}))
    for each in names:
        await work.user.delete(POD, each)
    await work.user.delete(POD_GROUP, name)


async def lone_pod(work, name, rng):
    """Its group is made for it."""
    await work.user.create(POD, pod(name, gpu=1, run_time="1s", annotations={GANG_SIZE: "1"}))
    await work.step(name, "its end", lambda: name in work.history.pods and work.history.pods[name].phase, "Succeeded")
    await work.user.delete(POD, name)


async def job_flow(work, name, rng):
    """The first step's job is deleted as soon as it has ended, and must not be run again."""
    first, second = f"{name}-first", f"{name}-second"
    for step in (first, second):
        spec = {"tasks": [_workers(rng, 2)], "ttlSecondsAfterFinished": 0}
        await work.user.create(JOB_TEMPLATE, manifest(JOB_TEMPLATE, step, spec=spec))
    flows = [{"name": first}, {"name": second, "dependsOn": {"targets": [first]}}]
    await work.user.create(JOB_FLOW, manifest(JOB_FLOW, name, spec={"jobRetainPolicy": "retain", "flows": flows}))
    for step in (first, second):
        await work.end_of(f"{name}-{step}", "Completed")
    await work.stored(JOB_FLOW, name, lambda status: status.get("state", {}).get("phase"), "Succeed")
    for kind, each in ((JOB_FLOW, name), (JOB_TEMPLATE, first), (JOB_TEMPLATE, second)):
        await work.user.delete(kind, each)


async def cron_job(work, name, rng):
    def runs():
        return [each for each in work.history.jobs if each.startswith(f"{name}-")]

    spec = {"schedule": "@every 5s", "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 0}
    spec["jobTemplate"] = {"spec": {"tasks": [_workers(rng, 2)]}}
    await work.user.create(CRON_JOB, manifest(CRON_JOB, name, spec=spec))
    await work.step(name, "its second run", lambda: len(runs()) >= 2)
    await work.user.patch(CRON_JOB, name, {"spec": {"suspend": True}})
    await work.stored(CRON_JOB, name, lambda status: (status.get("reason"), status.get("active")), ("Suspended", None))
    for run in runs():
        await work.end_of(run, "Completed")
    await work.user.delete(CRON_JOB, name)


PLANS = {
    job_with_mishaps: 10,
    gang: 5,
    gang_with_plugins: 2,
    gang_that_loses_a_new_pod: 2,
    job_that_always_fails: 1,
    plain_pod_group: 2,
    lone_pod: 1,
    job_flow: 1,
    cron_job: 1,
}
"""With their shares of the work."""
