"""Preemption from end to end: the scheduler and the controllers against a real API server."""

import pytest
import yaml

from e2e.support import eventually, job, manifest, node, pod, pod_group, stays, task
from pumice.api import keys
from pumice.api.kinds import JOB, POD, POD_GROUP, PRIORITY_CLASS, QUEUE
from pumice_scheduler.engine.configuration import DEFAULT

LOW, HIGH = {"priorityClassName": "low"}, {"priorityClassName": "high"}
RESTART = [{"event": "PodEvicted", "action": "RestartJob"}]


@pytest.fixture
async def preempting(cluster, tmp_path):
    """Starts a scheduler that preempts, for a node with two GPUs."""
    (conf := tmp_path / "scheduler.conf").write_text(
        yaml.safe_dump(yaml.safe_load(DEFAULT) | {"actions": "enqueue, allocate, preempt, backfill"})
    )
    await cluster.create(
        node("n0", gpu=2), manifest(PRIORITY_CLASS, "low", value=10), manifest(PRIORITY_CLASS, "high", value=1000)
    )
    return lambda: cluster.scheduler.start(f"--scheduler-conf={conf}")


async def state(cluster, name):
    status = await cluster.status(JOB, name)
    return status["state"]["phase"], status.get("running", 0), status.get("retryCount", 0)


async def messages(cluster, name, reason):
    return [event["message"] for event in await cluster.events(name) if event["reason"] == reason]


async def group_of(cluster, job_name):
    return f"{job_name}-{(await cluster.get(JOB, job_name))['metadata']['uid']}"


async def preempt_once(cluster, name):
    """An urgent job takes both GPUs from the job `low`, which waits and then gets them back."""
    await cluster.create(job(name, task("w", 2, gpu=1), **HIGH))
    await eventually(lambda: state(cluster, name), equals=("Running", 2, 0))
    await eventually(lambda: state(cluster, "low"), equals=("Pending", 0, 0))
    for index in range(2):
        await cluster.exit_pod(f"{name}-w-{index}")
    await eventually(lambda: state(cluster, "low"), equals=("Running", 2, 0))


@pytest.mark.parametrize("policies", [RESTART, []], ids=["RestartJob", "no policy"])
async def test_a_job_with_one_attempt_survives_preemptions_and_all_is_recorded(cluster, preempting, policies):
    await cluster.create(job("low", task("w", 2, gpu=1), maxRetry=1, policies=policies, **LOW))
    await cluster.controllers.start()
    await preempting()
    await eventually(lambda: state(cluster, "low"), equals=("Running", 2, 0))
    for name in ("first", "second"):
        await preempt_once(cluster, name)
    assert (await cluster.status(JOB, "low")).get("version", 0) == (2 if policies else 0)

    cause = f"preempt for PodGroup default/{await group_of(cluster, 'second')}"
    records = {
        ("low", "Preempted"): f"pods of the job were evicted because of {cause}",
        ("low-w-0", "Evict"): f"Pod is evicted, because of {cause}: ",
        (await group_of(cluster, "low"), "Evict"): f"{cause}: evicted 2 pods",
        (await group_of(cluster, "second"), "EvictedOthers"): "preempt: evicted 2 pods to make room for this group",
    }

    async def unrecorded():
        return [
            where
            for where, text in records.items()
            if not any(message.startswith(text) for message in await messages(cluster, *where))
        ]

    await eventually(unrecorded, equals=[])
    assert await cluster.scheduler.metric("pumice_evictions_total", action="preempt", queue_name="default") == 4
    assert await cluster.scheduler.metric("volcano_eviction_transactions_total", action="preempt") == 2
    assert cluster.scheduler.log().count("pod evicted") == 4


async def test_a_preemption_while_no_controller_runs_spends_no_retry(cluster, preempting):
    await cluster.create(job("low", task("w", 2, gpu=1), maxRetry=1, policies=RESTART, **LOW))
    await cluster.controllers.start()
    await preempting()
    await eventually(lambda: state(cluster, "low"), equals=("Running", 2, 0))
    cluster.controllers.kill()
    await cluster.create(pod_group("urgent", 1, **HIGH), pod("urgent-0", "urgent", gpu=2, **HIGH))
    await eventually(lambda: cluster.names(POD), equals=["urgent-0"])
    await cluster.controllers.start()
    await eventually(lambda: state(cluster, "low"), equals=("Pending", 0, 0))
    assert (await cluster.status(JOB, "low"))["version"] == 1


async def test_a_scheduler_that_is_killed_while_victims_end_still_gives_their_room_to_the_claimant(cluster, preempting):
    await cluster.stop_kubelets()
    await cluster.create(pod_group("low", 1, **LOW), *(pod(f"low-{n}", "low", gpu=1, nodeName="n0") for n in range(2)))
    await cluster.create(pod_group("urgent", 2, **HIGH), *(pod(f"urgent-{n}", "urgent", gpu=1) for n in range(2)))
    await preempting()

    async def leaving():
        return [name for name, each in (await cluster.pods()).items() if "deletionTimestamp" in each["metadata"]]

    await eventually(leaving, equals=["low-0", "low-1"])
    cluster.scheduler.kill()
    assert [each["status"]["nominatedNodeName"] for each in (await cluster.pods("urgent-")).values()] == ["n0", "n0"]

    # It would fit where the first victim was, and but for the hold it would go first.
    await cluster.create(manifest(PRIORITY_CLASS, "higher", value=2000, preemptionPolicy="Never"))
    higher = {"priorityClassName": "higher"}
    await cluster.create(pod_group("rival", 1, **higher), pod("rival-0", "rival", gpu=1, **higher))
    await cluster.delete(POD, "low-0", grace_seconds=0)
    await preempting()
    await stays(cluster.placements, equals={"low-1": "n0"})
    await cluster.delete(POD, "low-1", grace_seconds=0)
    await eventually(cluster.placements, equals={"urgent-0": "n0", "urgent-1": "n0"})


async def test_a_jobs_group_has_its_running_estimate_and_follows_its_limit(cluster):
    await cluster.controllers.start()
    await cluster.create(manifest(QUEUE, "default"), job("j", task("w", 1), runningEstimate="3h"))
    group = await group_of(cluster, "j")

    async def estimate():
        return (await cluster.get(POD_GROUP, group))["metadata"]["annotations"][keys.RUNNING_ESTIMATE]

    await eventually(estimate, equals="3h0m0s")
    for limit, want in (("90m", "1h30m0s"), (None, "3h0m0s")):
        await cluster.patch(QUEUE, "default", {"metadata": {"annotations": {keys.MAX_RUN_TIME: limit}}})
        await eventually(estimate, equals=want)
