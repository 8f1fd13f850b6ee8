"""`pumice doctor` against real clusters, in which one thing after another is broken and then mended by its remedy."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import pytest

from e2e.doctor_behind_proxy import POD_ADDRESS
from e2e.support import manifest
from e2e.support.doctor import PATIENT_SECONDS, REPOSITORY, Doctor, deployment, paste
from e2e.support.installation import NAMESPACE
from pumice.api import kinds
from pumice.api.crd_revision import ANNOTATION
from pumice.api.objects import format_micro_time
from pumice_admission.certificates import make_authority
from pumice_admission.registration import ServiceReference, encode_bundle, webhook_configurations
from pumice_cli.doctor.findings import Status
from pumice_sandbox.tasks import in_background

CRD = kinds.CUSTOM_RESOURCE_DEFINITION
COLOCATION = kinds.COLOCATION_CONFIGURATION.resource
JOBS_VALIDATE = "volcano-admission-service-jobs-validate"


async def run_doctor(shell, kubeconfig, *flags):
    flags = f"--kubeconfig={kubeconfig}", f"--request-timeout={PATIENT_SECONDS}", *flags
    return await asyncio.to_thread(shell.pumice, "doctor", *flags)


async def test_services_that_run_outside_the_cluster(cluster, shell, programs):
    doctor = Doctor(cluster.kubeconfig)
    await doctor.finds("none of Pumice's services")

    await cluster.start_pumice()
    services = cluster.scheduler, cluster.controllers, cluster.admission
    doctor.urls = [f"http://{each.service.health_address}/readyz" for each in services]
    flags = [f"--readyz={each.service.health_address}" for each in services]
    await doctor.finds_no_fault()
    healthy = await run_doctor(shell, cluster.kubeconfig, *flags)
    assert (healthy.returncode, healthy.stderr) == (0, "")
    assert "ok  webhook: the API server calls it" in healthy.stdout
    assert "\x1b" not in healthy.stdout

    await a_caller_without_rights_learns_what_was_not_checked(cluster, doctor.urls)
    await the_webhook_is_distrusted_and_then_unhooked(cluster, doctor)

    (leftover,) = webhook_configurations(ServiceReference("default", "gone"), paths=["/podgroups/mutate"])
    await cluster.create(leftover)
    await paste(await doctor.finds("the Service default/gone does not exist"), shell.home, programs)

    second = cluster.replica("scheduler", "second")
    await second.start()
    await Doctor(cluster.kubeconfig, [*doctor.urls, f"http://{second.service.health_address}/readyz"]).finds(
        "2 replicas of pumice-scheduler work at once"
    )

    cluster.admission.kill()
    broken = await run_doctor(shell, cluster.kubeconfig, *flags, "-o", "json")
    report = json.loads(broken.stdout)
    assert (broken.returncode, report["healthy"]) == (1, False)
    faults = {each["check"]: each for each in report["findings"] if each["status"] == "fault"}
    assert cluster.admission.service.health_address in faults["services"]["message"]
    assert any("cannot call the webhook" in each["message"] for each in faults["services"]["consequences"])


async def a_caller_without_rights_learns_what_was_not_checked(cluster, urls):
    nobody = cluster.control_plane.kubeconfig_for("nobody")
    assert {finding.status for finding in await Doctor(nobody).findings()} == {Status.NOT_CHECKED}
    findings = await Doctor(nobody, urls).findings()
    fine = {finding.check for finding in findings if finding.status is Status.OK}
    assert fine == {"scheduler", "controllers", "admission", "versions", "leaders"}
    assert {"crds", "webhook", "certificate", "configuration", "rivals"} <= {finding.check for finding in findings}


async def the_webhook_is_distrusted_and_then_unhooked(cluster, doctor):
    original = await cluster.get(kinds.VALIDATING_WEBHOOKS, JOBS_VALIDATE)
    (webhook,) = original["webhooks"]
    foreign = webhook["clientConfig"] | {"caBundle": encode_bundle(make_authority("another").certificate)}
    await cluster.patch(kinds.VALIDATING_WEBHOOKS, JOBS_VALIDATE, {"webhooks": [webhook | {"clientConfig": foreign}]})
    fault = await doctor.finds("is not signed by a CA in the caBundle", so=["no Job can be created"])
    assert fault.details == [JOBS_VALIDATE]

    await cluster.delete(kinds.VALIDATING_WEBHOOKS, JOBS_VALIDATE)
    await doctor.finds("1 webhook configuration missing", so=["accepted a faulty Job"])
    assert await cluster.names(kinds.JOB) == []
    await cluster.create(original | {"metadata": {"name": JOBS_VALIDATE}})


async def test_an_api_server_that_never_answers(shell, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f"http://127.0.0.1:{silent.getsockname()[1]}"
        kubeconfig = {
            "contexts": [{"name": "mute", "context": {"cluster": "mute"}}],
            "clusters": [{"name": "mute", "cluster": {"server": server}}],
        }
        (tmp_path / "config").write_text(json.dumps(kubeconfig))
        result = await run_doctor(shell, tmp_path / "config", "--context=mute", "--request-timeout=100ms")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"Error: {server}: no answer from the API server within 0.1 s\n"


def test_readyz_is_read_through_the_api_servers_proxy(programs):
    setup = f'ip link set lo up && ip address add {POD_ADDRESS}/32 dev lo && exec "$@"'
    isolated = ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", setup, "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("it needs unshare, ip, and the right to make a network namespace")
    command = [*isolated, sys.executable, "-m", "e2e.doctor_behind_proxy", programs]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


async def test_the_chart(bare_sandbox, shell, helm):
    sandbox, doctor = bare_sandbox, Doctor(bare_sandbox.kubeconfig)

    async def mend(finding):
        await paste(finding, shell.home, sandbox.programs, helm.program.parent)

    await doctor.finds("Pumice is not installed")
    async with a_stranger_holds_the_lease(sandbox):
        single = [f"--set=custom.{name}_replicas=1" for name in ("admission", "controller", "scheduler")]
        await sandbox.install(*single)
        await doctor.finds("a stranger, elsewhere_1, holds the Lease", so=["the Queue default does not exist"])
    assert {finding.status for finding in await doctor.finds_no_fault()} == {Status.OK}

    await sandbox.delete(CRD, COLOCATION)
    await mend(await doctor.finds(f"the CRD {COLOCATION} is not installed", so=["volcano-scheduler says"]))

    role = await sandbox.get(kinds.CLUSTER_ROLE, "volcano-scheduler")
    rules = [rule for rule in role["rules"] if rule["resources"] != ["pods/binding"]]
    await sandbox.patch(kinds.CLUSTER_ROLE, "volcano-scheduler", {"rules": rules})
    lacking = await doctor.finds("volcano-system/volcano-scheduler lacks 1 right")
    assert lacking.details == ["create on pods/binding"]
    await mend(lacking)

    await sandbox.create(deployment("old", "default", image="volcanosh/vc-scheduler:v1.15.1"))
    await mend(await doctor.finds("Volcano (default/old) also serves the scheduler name volcano"))

    await a_kube_scheduler_takes_the_name(sandbox, doctor)
    await a_crd_is_outdated(sandbox, doctor)
    await the_configuration_is_broken(sandbox, doctor)

    await sandbox.patch(kinds.DEPLOYMENT, "volcano-admission", {"spec": {"replicas": 0}}, NAMESPACE)
    stopped = await doctor.finds("volcano-admission is scaled to 0", so=["no ready pod stands behind the Service"])
    assert stopped.remedy[0].endswith("scale deployment/volcano-admission --replicas=2")

    await sandbox.delete(kinds.DEPLOYMENT, "volcano-admission", NAMESPACE)
    await doctor.says("no Deployment in volcano-system runs pumice-admission")
    await sandbox.delete(kinds.SERVICE_ACCOUNT, "volcano-admission", NAMESPACE)
    await doctor.says("switched off")


@asynccontextmanager
async def a_stranger_holds_the_lease(sandbox):
    """Its clock is a day behind."""

    async def hold(identity):
        spec = {"holderIdentity": identity, "renewTime": format_micro_time(time.time() - 86400)}
        await sandbox.patch(kinds.LEASE, "volcano", {"spec": spec}, NAMESPACE)

    async def renew():
        while True:
            await hold("elsewhere_1")
            await asyncio.sleep(0.5)

    lease = manifest(kinds.LEASE, "volcano", namespace=NAMESPACE, spec={"leaseDurationSeconds": 60})
    await sandbox.create(manifest(kinds.NAMESPACE, NAMESPACE), lease)
    async with in_background(renew()):
        yield
    await hold("")


async def a_kube_scheduler_takes_the_name(sandbox, doctor):
    profiles = {"scheduler.yaml": "profiles: [{schedulerName: default-scheduler}, {schedulerName: volcano}]"}
    second = deployment(
        "second",
        "default",
        volumes=[{"name": "config", "configMap": {"name": "profiles"}}],
        image="scheduler",
        command=["/bin/kube-scheduler", "--config", "/etc/second/scheduler.yaml"],
        volumeMounts=[{"name": "config", "mountPath": "/etc/second"}],
    )
    await sandbox.create(manifest(kinds.CONFIG_MAP, "profiles", data=profiles), second)
    fault = await doctor.finds("the kube-scheduler default/second has a profile named volcano")
    assert fault.remedy[-1].endswith("-n default edit configmap/profiles")
    await sandbox.delete(kinds.DEPLOYMENT, "second")


async def a_crd_is_outdated(sandbox, doctor):
    name = kinds.NODE_SHARD.resource
    current, old = await sandbox.get(CRD, name), await sandbox.get(CRD, name)
    del old["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["nodesDesired"]
    await sandbox.patch(CRD, name, {"metadata": {"annotations": {ANNOTATION: None}}, "spec": old["spec"]})
    (detail,) = (await doctor.finds("1 CRD older than the services")).details
    assert detail.startswith(name)
    assert detail.endswith("would drop spec.nodesDesired")
    annotations = current["metadata"]["annotations"]
    await sandbox.patch(CRD, name, {"metadata": {"annotations": annotations}, "spec": current["spec"]})


async def the_configuration_is_broken(sandbox, doctor):
    async def configure(text):
        data = {"volcano-scheduler.conf": text}
        await sandbox.patch(kinds.CONFIG_MAP, "volcano-scheduler-configmap", {"data": data}, NAMESPACE)

    await configure("actions: alocate")
    fault = await doctor.finds("unknown action 'alocate' (did you mean allocate?)", so=["is not used"])
    assert fault.remedy[-1].endswith("edit configmap/volcano-scheduler-configmap")
    await configure("actions: enqueue, allocate")
