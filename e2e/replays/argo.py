"""An Argo Workflows `resource` step: `kubectl create` of a job with a generated name, then a wait for its phase."""

import json
from contextlib import aclosing

from e2e.replays.objects import owned_by
from e2e.support import eventually, job, task
from pumice.api.kinds import CONFIG_MAP, JOB, POD_GROUP, SERVICE


async def create_step(tenant, workflow, **spec):
    body = job("", task("main", 2), namespace=tenant.namespace, queue=tenant.queue, plugins={"svc": []}, **spec)
    body["metadata"]["generateName"] = "step-"
    manifest = json.dumps(owned_by(body, workflow))
    created = await tenant.cluster.kubectl("create", "--filename=-", "--output=json", input=manifest)
    assert created.returncode == 0, created.stderr
    metadata = json.loads(created.stdout)["metadata"]
    await tenant.pods_are(metadata["name"], Running=2)
    return metadata


async def wait_for(tenant, name, phase):
    condition = f"--for=jsonpath={{.status.state.phase}}={phase}"
    waited = await tenant.cluster.kubectl("wait", f"vcjob/{name}", condition, f"-n={tenant.namespace}", "--timeout=60s")
    assert waited.returncode == 0, waited.stderr


async def replay_steps_end_in_the_phases_that_argo_tests_and_go_with_the_workflow(tenant):
    workflow = await tenant.owner("workflow")
    for exit_code, phase in ((0, "Completed"), (1, "Failed")):
        name = (await create_step(tenant, workflow))["name"]
        await tenant.finish(name, exit_code)
        await wait_for(tenant, name, phase)

    # Neither the usual success condition nor the usual failure condition matches this one.
    name = (await create_step(tenant, workflow, policies=[{"event": "PodFailed", "action": "TerminateJob"}]))["name"]
    await tenant.finish(f"{name}-main-0", 1)
    await wait_for(tenant, name, "Terminated")

    await create_step(tenant, workflow)
    await tenant.delete(CONFIG_MAP, "workflow")
    await tenant.pods_are()
    for kind in (JOB, POD_GROUP, SERVICE, CONFIG_MAP):
        await eventually(lambda kind=kind: tenant.names(kind), f"no {kind.kind} is left", equals=[])


async def replay_the_last_phase_is_stored_before_the_job_is_collected(tenant):
    step = await create_step(tenant, await tenant.owner("workflow"), ttlSecondsAfterFinished=0)
    await tenant.finish(step["name"])
    await eventually(lambda: tenant.names(JOB), equals=[])

    async def last_phase_before_deletion():
        query = {"resourceVersion": step["resourceVersion"], "fieldSelector": f"metadata.namespace={tenant.namespace}"}
        phase = None
        async with aclosing(tenant.cluster.client.watch(JOB, query, silence=60)) as batches:
            async for batch in batches:
                for event in batch:
                    if event["type"] == "DELETED" or "deletionTimestamp" in event["object"]["metadata"]:
                        return phase
                    phase = event["object"].get("status", {}).get("state", {}).get("phase", phase)
        return None

    assert await last_phase_before_deletion() == "Completed"
