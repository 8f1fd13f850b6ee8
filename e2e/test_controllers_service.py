"""pumice-controllers as a process: its flags, and what it does without a CRD or a right."""

from e2e.support import eventually, job, manifest, pod, queue, task
from pumice.api.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    COMMAND,
    CRON_JOB,
    CUSTOM_RESOURCE_DEFINITION,
    JOB,
    JOB_FLOW,
    JOB_TEMPLATE,
    POD_GROUP,
    VOLCANO_JOB,
)


async def test_volcanos_flags_are_accepted_and_only_the_chosen_controllers_run(cluster):
    chosen = ["--controllers=pg-controller,+colocation-config-controller", "--scheduler-name=mine"]
    await cluster.controllers.start(*chosen, "--max-requeue-num=3", "--logtostderr", "-v=3", "2>&1")
    _, report = await cluster.controllers.readyz()
    assert list(report["controllers"]) == ["pg-controller", "colocation-config-controller"]
    assert JOB.resource not in report["caches"]
    for phrase in ("starting pg controller", "starting colocation-config controller", "--max-requeue-num"):
        assert phrase in cluster.controllers.log()
    mine = await cluster.create(pod("theirs"), pod("mine", schedulerName="mine"))
    await eventually(lambda: cluster.names(POD_GROUP), equals=[f"podgroup-{mine['metadata']['uid']}"])


async def test_a_misspelt_controller_stops_the_start(cluster):
    cluster.controllers.launch("--controllers=*,-jobcontroller")
    await eventually(lambda: cluster.controllers.process.exit_code, equals=1)
    assert "there is no controller 'jobcontroller'" in cluster.controllers.log()


async def test_without_the_right_to_read_claims_only_jobs_with_volumes_wait(cluster):
    volcano = ["batch.volcano.sh", "scheduling.volcano.sh", "bus.volcano.sh"]
    rules = [
        {"apiGroups": volcano, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["pods", "events"], "verbs": ["*"]},
    ]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "narrow"}
    await cluster.create(
        manifest(CLUSTER_ROLE, "narrow", rules=rules),
        manifest(CLUSTER_ROLE_BINDING, "narrow", roleRef=role, subjects=[{"kind": "User", "name": "narrow"}]),
        queue("default"),
        job("stored", task("w", 1), volumes=[{"mountPath": "/data", "volumeClaimName": "data"}]),
    )
    plain = await cluster.create(job("plain", task("w", 1)))
    await cluster.controllers.start(kubeconfig=cluster.control_plane.kubeconfig_for("narrow"))

    async def message():
        return (await cluster.status(JOB, "stored"))["state"]["message"]

    await eventually(message, equals="the controller cannot read persistentvolumeclaims")
    await eventually(lambda: cluster.names(POD_GROUP), equals=[f"plain-{plain['metadata']['uid']}"])


async def test_jobs_run_without_the_optional_crds_but_not_without_that_of_podgroups(fresh_cluster):
    cluster = fresh_cluster
    optional = (COMMAND, CRON_JOB, JOB_FLOW, JOB_TEMPLATE, VOLCANO_JOB)
    for kind in optional:
        await cluster.delete(CUSTOM_RESOURCE_DEFINITION, kind.resource)
    await cluster.controllers.start()
    await cluster.create(queue("default"), job("j", task("w", 1)))
    await eventually(lambda: cluster.names(POD_GROUP))

    async def missing():
        status, report = await cluster.controllers.readyz()
        return status, sorted(fault["message"].partition(" (")[0] for fault in report["faults"])

    await eventually(missing, equals=(200, sorted(f"the CRD {kind.resource} is not installed" for kind in optional)))

    await cluster.delete(CUSTOM_RESOURCE_DEFINITION, POD_GROUP.resource)

    async def waiting():
        status, report = await cluster.controllers.readyz()
        return status, report["controllers"]["job-controller"], report["controllers"]["gc-controller"]["state"]

    job_controller = {"state": "waiting", "waitingFor": [POD_GROUP.resource], "without": [COMMAND.resource]}
    await eventually(waiting, equals=(503, job_controller, "running"))
