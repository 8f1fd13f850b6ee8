"""The job controller against a real API server. The tests play the scheduler's part."""

import pytest

from e2e.controllers_support import command
from e2e.support import GPU, eventually, job, manifest, node, pod, queue, stays, task
from pumice.api import keys
from pumice.api.kinds import COMMAND, JOB, PERSISTENT_VOLUME_CLAIM, POD, POD_GROUP, QUEUE, Kind

RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture
async def c(cluster):
    await cluster.create(node("n0"), queue("default"))
    await cluster.controllers.start()
    return cluster


def on(event, action, **more):
    return [{"event": event, "action": action, **more}]


async def group_name(c, name):
    return f"{name}-{(await c.get(JOB, name))['metadata']['uid']}"


async def group(c, name):
    return await c.get(POD_GROUP, await group_name(c, name))


async def admit(c, name):
    await c.patch(POD_GROUP, await group_name(c, name), {"status": {"phase": "Inqueue"}})


async def start(c, name, running):
    """Admit the job and bind its pods until it is Running with this many."""

    async def started():
        await admit(c, name)
        for pod_name, each in (await c.pods(f"{name}-")).items():
            if "nodeName" not in each["spec"] and "deletionTimestamp" not in each["metadata"]:
                await c.bind(pod_name, "n0")
        status = await c.status(JOB, name)
        return (status["state"]["phase"], status.get("running")) == ("Running", running) and status

    return await eventually(started)


async def reaches(c, name, **wanted):
    """Wait for these fields of the job's status or state, and return them all. An absent one is 0."""

    async def check():
        status = await c.status(JOB, name)
        fields = status | status["state"]
        assert {name: fields.get(name, 0) for name in wanted} == wanted, fields
        return fields

    return await eventually(check)


async def uids(c, prefix):
    return {name: each["metadata"]["uid"] for name, each in (await c.pods(prefix)).items()}


async def event(c, name, reason):
    async def messages():
        return [each["message"] for each in await c.events(name) if each["reason"] == reason]

    return (await eventually(messages))[0]


async def test_a_job_gets_its_group_then_its_pods_and_completes(c):
    await c.create(job("j", task("w", 3, cpu=2, gpu=1)))
    spec = (await eventually(lambda: group(c, "j")))["spec"]
    assert (spec["minMember"], spec["minResources"]["cpu"], spec["minResources"][GPU]) == (3, "6", "3")
    await reaches(c, "j", phase="Pending", minAvailable=3)

    full = {"type": "Unschedulable", "status": "True", "reason": "WaitingForQueue", "message": "queue default is full"}
    await c.patch(POD_GROUP, await group_name(c, "j"), {"status": {"conditions": [full]}})
    await reaches(c, "j", reason="WaitingForQueue", message="queue default is full")
    assert "queue default is full" in await event(c, "j", "PodGroupPending")
    assert await c.pods() == {}

    await start(c, "j", 3)
    assert (await c.get(POD, "j-w-2"))["spec"]["containers"][0]["env"] == [{"name": "VOLCANO_TASK_INDEX", "value": "2"}]
    for name in await c.pods():
        await c.exit_pod(name)
    status = await reaches(c, "j", phase="Completed", succeeded=3, running=0, message="3 of 3 pods succeeded")
    assert [each["status"] for each in status["conditions"]] == ["Pending", "Running", "Completed"]
    await eventually(lambda: c.names(POD_GROUP), equals=[])
    assert len(await c.pods()) == 3

    assert await c.controllers.metric("volcano_job_completed_phase_count", job_name="default/j") == 1
    assert await c.controllers.metric("volcano_controller_job_to_pod_creation_latency_milliseconds_count") == 3
    await c.patch(JOB, "j", {"spec": {"ttlSecondsAfterFinished": 1}})
    await eventually(lambda: c.names(JOB), equals=[])
    await eventually(lambda: c.controllers.metric("volcano_job_completed_phase_count"), equals=None)


async def test_a_large_job_makes_no_request_twice_and_few_for_its_status(c):
    await c.create(job("j", task("w", 300)))
    await eventually(lambda: admit(c, "j"), equals=None)
    await reaches(c, "j", pending=300)
    assert await c.controllers.metric("pumice_api_requests_total", method="POST") == 301
    assert await c.controllers.metric("pumice_api_requests_total", method="PATCH") < 100


async def test_a_lost_pod_and_a_lost_group_are_replaced_but_finished_work_is_not_repeated(c):
    await c.create(job("j", task("w", 3)))
    await start(c, "j", 3)
    await c.patch(POD_GROUP, await group_name(c, "j"), {"status": {"phase": "Unknown"}})
    before = await uids(c, "j-")
    await c.delete(POD, "j-w-1")
    await reaches(c, "j", phase="Pending", pending=1)
    await c.delete(POD_GROUP, await group_name(c, "j"))
    await start(c, "j", 3)
    assert before.items() - (await uids(c, "j-")).items() == {("j-w-1", before["j-w-1"])}

    await c.exit_pod("j-w-0")
    await eventually(lambda: c.phase(POD, "j-w-0"), equals="Succeeded")
    await c.delete(POD, "j-w-0")
    await reaches(c, "j", succeeded=1)
    c.controllers.kill()
    await c.controllers.start()
    await c.exit_pod("j-w-1")
    await reaches(c, "j", succeeded=2)
    assert (await group(c, "j"))["spec"]["minMember"] == 2
    await c.exit_pod("j-w-2", 7)
    status = await reaches(c, "j", phase="Failed", succeeded=2, failed=1)
    assert "pod j-w-2 failed with exit code 7" in status["message"]
    assert sorted(await c.pods()) == ["j-w-1", "j-w-2"]


async def lose_with_its_node(c, name):
    """What Kubernetes' pod collector does, about a minute after a node is deleted."""
    disruption = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
    await c.patch(POD, name, {"status": {"phase": "Failed", "conditions": [disruption]}}, subresource="status")
    await c.delete(POD, name)


async def test_a_pod_lost_with_its_node_is_replaced_and_counts_as_evicted(c):
    await c.create(job("plain", task("w", 2)), job("strict", task("w", 2), policies=on("PodEvicted", "AbortJob")))
    for name in ("plain", "strict"):
        await start(c, name, 2)
        await lose_with_its_node(c, f"{name}-w-1")
    await reaches(c, "plain", running=1, pending=1, failed=0)
    await reaches(c, "strict", phase="Aborted", reason="PodEvicted")


async def test_policies_fire_once_for_what_happened_in_an_outage_until_the_attempts_are_used(c):
    await c.create(job("j", task("w", 2), policies=on("*", "RestartJob")))
    await start(c, "j", 2)
    before, first_group = await uids(c, "j-"), await group(c, "j")
    c.controllers.kill()
    await c.delete(POD, "j-w-0", grace_seconds=0)
    await c.exit_pod("j-w-1", 1)
    await eventually(lambda: c.phase(POD, "j-w-1"), equals="Failed")
    await c.controllers.start()
    await reaches(c, "j", retryCount=1)
    assert (await start(c, "j", 2))["retryCount"] == 1
    assert not before.items() & (await uids(c, "j-")).items()
    assert (await group(c, "j"))["metadata"]["uid"] != first_group["metadata"]["uid"]

    await c.delete(POD, "j-w-1")
    await reaches(c, "j", retryCount=2)
    await start(c, "j", 2)
    await c.exit_pod("j-w-0", 9)
    status = await reaches(c, "j", phase="Failed", reason="MaxRetryReached", retryCount=3, failed=1, terminating=0)
    assert "pod j-w-0 failed with exit code 9" in status["message"]
    assert list(await c.pods()) == ["j-w-0"]


async def test_a_targeted_restart_touches_nothing_else_and_a_timeout_outlives_the_process(c):
    ps = task("ps", 1, {"policies": on("PodFailed", "TerminateJob", timeout="2s")})
    await c.create(job("j", ps, task("w", 2), policies=[{"exitCode": 3, "action": "RestartTask"}]))
    await start(c, "j", 3)
    before, first_group = await uids(c, "j-"), await group(c, "j")
    await c.exit_pod("j-w-0", 3)
    await reaches(c, "j", retryCount=1)
    await start(c, "j", 3)
    assert dict(before.items() & (await uids(c, "j-")).items()).keys() == {"j-ps-0"}
    assert (await group(c, "j"))["metadata"]["uid"] == first_group["metadata"]["uid"]

    await c.exit_pod("j-ps-0", 1)
    await eventually(lambda: c.phase(POD, "j-ps-0"), equals="Failed")
    await reaches(c, "j", failed=1)
    c.controllers.kill()
    await c.controllers.start()
    await reaches(c, "j", phase="Terminated", reason="PodFailed", running=0, terminating=0)


async def test_a_job_is_terminated_at_its_own_limit_or_at_its_queues(c):
    await c.create(job("own", task("w", 1), annotations={keys.MAX_RUN_TIME: "2s"}), job("other", task("w", 1)))
    for name in ("other", "own"):
        await start(c, name, 1)
    assert "of the job" in (await reaches(c, "own", phase="Terminated", reason="MaxRunTimeExceeded"))["message"]
    assert await c.phase(JOB, "other") == "Running"
    await c.patch(QUEUE, "default", {"metadata": {"annotations": {keys.MAX_RUN_TIME: "1s"}}})
    assert "of queue default" in (await reaches(c, "other", phase="Terminated"))["message"]
    assert await c.pods() == {}


async def test_commands_suspend_and_resume_a_job_and_another_client_may_abort_it(c):
    await c.create(job("j", task("w", 2), maxRetry=1, policies=on("PodEvicted", "TerminateJob")))
    await start(c, "j", 2)
    await c.stop_kubelets()
    await c.create(command(JOB, "j", "AbortJob"), command(JOB, "no-such-job", "AbortJob"))
    await reaches(c, "j", phase="Aborting", terminating=2, running=0)
    await c.start_kubelets()
    await reaches(c, "j", phase="Aborted", terminating=0, version=1)
    await c.create(command(JOB, "j", "ResumeJob"))
    await start(c, "j", 2)
    await eventually(lambda: c.names(COMMAND), equals=[])

    await c.patch(JOB, "j", {"status": {"state": {"phase": "Aborted"}}}, subresource="status")
    await reaches(c, "j", phase="Aborted", reason="PhaseSetByClient", running=0, terminating=0, retryCount=0)
    assert await c.pods() == {}
    await eventually(lambda: c.names(POD_GROUP), equals=[])


async def test_scaling_raises_no_event_and_dependent_tasks_wait(c):
    def tasks(workers):
        return [task("w", workers), task("late", 1, {"minAvailable": 0, "dependsOn": {"name": ["w"]}})]

    await c.create(job("j", *tasks(3), policies=on("PodEvicted", "TerminateJob")))
    await eventually(lambda: admit(c, "j"), equals=None)
    await reaches(c, "j", pending=3, reason="WaitingForDependency")
    await start(c, "j", 4)
    await c.patch(JOB, "j", {"spec": {"tasks": tasks(1)}})
    await reaches(c, "j", phase="Running", running=2, terminating=0, minAvailable=1)
    assert (await group(c, "j"))["spec"]["minTaskMember"] == {"w": 1, "late": 0}
    await c.patch(JOB, "j", {"spec": {"tasks": tasks(2)}})
    assert "version" not in await start(c, "j", 3)


async def test_a_job_says_that_it_waits_for_its_queue_and_its_claim(c):
    volumes = [{"mountPath": "/in", "volumeClaimName": "data"}, {"mountPath": "/out", "volumeClaim": CLAIM}]
    await c.create(job("j", task("w", 1), queue="later", volumes=volumes))
    await reaches(c, "j", reason="QueueNotFound", message="queue later does not exist")
    await c.create(queue("later", extendClusters=[{"name": "east"}]))
    await reaches(c, "j", reason="PVCError", message="PersistentVolumeClaim data does not exist")
    assert await c.names(POD_GROUP) == []
    await c.create(manifest(PERSISTENT_VOLUME_CLAIM, "data", spec=CLAIM))
    await start(c, "j", 1)

    stored, created = await c.get(JOB, "j"), await c.get(POD, "j-w-0")
    claims = [volume["volumeClaimName"] for volume in stored["spec"]["volumes"]]
    assert await c.names(PERSISTENT_VOLUME_CLAIM) == claims
    assert [volume["persistentVolumeClaim"]["claimName"] for volume in created["spec"]["volumes"]] == claims
    assert stored["metadata"]["annotations"][keys.JOB_FORWARDING] == "true"
    assert created["metadata"]["labels"][keys.JOB_FORWARDING] == "true"


async def test_a_refused_template_is_reported_and_holds_up_nothing_else(c):
    unreadable = job("unreadable", task("w", 1, cpu="many"))
    nameless = task("bad", 200, {"minAvailable": 0}, containers=[{"image": "busybox"}])
    await c.create(unreadable, job("j", nameless, task("good", 2)))
    assert "'many' is not a quantity" in (await reaches(c, "unreadable", reason="InvalidSpec"))["message"]
    await start(c, "j", 2)
    status = await reaches(c, "j", reason="FailedCreate")
    assert "spec.containers[0].name: Required value" in status["message"]
    assert await c.controllers.metric("pumice_api_requests_total", code="422") < 60
    await c.create(command(JOB, "j", "TerminateJob"))
    await reaches(c, "j", phase="Terminated")


async def test_a_job_goes_on_when_its_quota_is_lifted(c):
    await c.create(manifest(RESOURCE_QUOTA, "two", spec={"hard": {"pods": "2"}}))
    await c.patch(
        RESOURCE_QUOTA, "two", {"status": {"hard": {"pods": "2"}, "used": {"pods": "0"}}}, subresource="status"
    )
    await c.create(job("j", task("w", 4)))
    await eventually(lambda: admit(c, "j"), equals=None)
    assert "exceeded quota" in (await reaches(c, "j", reason="FailedCreate"))["message"]
    await c.delete(RESOURCE_QUOTA, "two")
    assert "reason" not in (await start(c, "j", 4))["state"]


async def test_gangs_that_share_a_quota_all_run_even_behind_one_that_never_fits(c):
    await c.create(manifest(RESOURCE_QUOTA, "four", spec={"hard": {"pods": "4"}}))
    await eventually(lambda: c.status(RESOURCE_QUOTA, "four"))
    await c.scheduler.start()
    await c.create(job("huge", task("w", 5, cpu="10m"), policies=on("PodEvicted", "TerminateJob")))
    await reaches(c, "huge", reason="FailedCreate", pending=4)
    await c.create(*(job(name, task("w", 4, cpu="10m", run_time="0s")) for name in "abc"))
    for name in "abc":
        await reaches(c, name, phase="Completed", retryCount=0)
    assert "exceeded quota" in (await reaches(c, "huge", phase="Pending", reason="FailedCreate"))["message"]


async def test_a_job_of_the_same_name_waits_for_the_old_pods(c):
    manifest = job("j", task("w", 2), policies=on("PodEvicted", "RestartJob"))
    await c.create(manifest)
    await start(c, "j", 2)
    await c.stop_kubelets()
    await c.delete(JOB, "j")
    uid = (await c.create(manifest))["metadata"]["uid"]
    await eventually(lambda: admit(c, "j"), equals=None)
    await reaches(c, "j", phase="Pending", reason="PodNameTaken", running=0, terminating=0)
    await c.start_kubelets()
    assert "retryCount" not in await start(c, "j", 2)
    assert {each["metadata"]["ownerReferences"][0]["uid"] for each in (await c.pods()).values()} == {uid}


async def test_a_stranger_with_a_pods_name_is_left_alone_and_a_restart_writes_nothing(c):
    stranger = await c.create(pod("j-w-0", schedulerName="other"))
    await c.create(job("j", task("w", 2)))
    await eventually(lambda: admit(c, "j"), equals=None)
    assert "already exists" in (await reaches(c, "j", reason="FailedCreate", pending=1))["message"]
    assert await c.get(POD, "j-w-0") == stranger
    await c.delete(POD, "j-w-0")
    await start(c, "j", 2)

    async def counted():
        return (await c.status(QUEUE, "default"))["inqueue"]

    await eventually(counted)
    assert await c.controllers.stop() == 0
    await c.controllers.start()
    await stays(lambda: c.controllers.metric("pumice_api_requests_total", method="PATCH"), equals=None)
