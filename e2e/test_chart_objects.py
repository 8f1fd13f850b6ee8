"""What a real API server makes of the chart's objects. No service runs, so to the cluster the webhook is down."""

import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest
import yaml

from e2e.support import eventually, job, manifest, pod, task
from e2e.support.cluster import Cluster
from hack.generate import ROOT
from hack.helm import CHART, OVERRIDE, HelmError
from hack.manifests import REMOVABLE
from pumice.api import kinds
from pumice.kube.errors import ApiError
from pumice_admission.hooks import HOOKS
from pumice_admission.lookups import ACCESS_REVIEW
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.processes import Workspace
from tests.chart.rendering import SERVICES, VOLCANO_VALUES

IMAGE = "registry.example.com/pumice:1"
NAMESPACE = "batch"
DRY_RUN = {"dryRun": "All"}
SUBMITTED = [kind for kind in kinds.CUSTOM_KINDS if kind.namespaced and kind != kinds.COLOCATION_CONFIGURATION]


@pytest.fixture
async def bare(programs):
    """A control plane with nothing of Pumice's, and no kubelet."""
    with Workspace() as workspace:
        control_plane = ControlPlane(workspace, programs)
        await control_plane.start()
        control_plane.start_controller_manager()
        async with control_plane.client() as client:
            yield Cluster(control_plane, client)


@pytest.fixture
def manifests(helm, tmp_path, monkeypatch):
    """What `make manifests` writes, with the dashboard and the webhooks on pods too."""
    monkeypatch.setenv(OVERRIDE, str(helm.program))
    path = tmp_path / "pumice.yaml"
    all_hooks = f"--set-literal=custom.enabled_admissions={','.join(HOOKS)}"
    flags = [f"--image={IMAGE}", f"--namespace={NAMESPACE}", f"--output={path}", all_hooks]
    flags.append("--set=custom.dashboard_enable=true")
    subprocess.run([sys.executable, "-m", "hack.manifests", *flags], cwd=ROOT, check=True)
    return path


async def kubectl(cluster, *arguments):
    """A warning, as of a deprecated field, fails too."""
    result = await cluster.kubectl(*arguments, "--warnings-as-errors")
    assert result.returncode == 0, result.stderr
    return result.stdout


async def test_the_plain_manifests_from_apply_to_delete(bare, manifests):
    await kubectl(bare, "apply", "-f", manifests)

    await applying_again_changes_nothing(bare, manifests)
    await the_pods_meet_the_restricted_level(bare)
    await an_outage_blocks_only_the_pods_of_our_scheduler(bare)
    await the_usual_roles_cover_jobs(bare)
    await the_documented_deletion_keeps_jobs(bare, manifests)


async def applying_again_changes_nothing(cluster, manifests):
    async def generations():
        items = json.loads(await kubectl(cluster, "get", "-f", manifests, "--output=json"))["items"]
        return [item["metadata"].get("generation") for item in items]

    injection = json.dumps([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Q0E="}])
    hook = HOOKS["/jobs/validate"]
    await kubectl(
        cluster, "patch", hook.configuration_kind.plural, hook.configuration_name, "--type=json", "-p", injection
    )
    before = await generations()

    await kubectl(cluster, "apply", "-f", manifests)

    assert await generations() == before


async def refusal(cluster, spec, namespace="default"):
    """Why a pod would not be created, if it would not."""
    try:
        await cluster.client.create(kinds.POD, manifest(kinds.POD, "p", namespace=namespace, spec=spec), query=DRY_RUN)
    except ApiError as error:
        return error.message
    return None


async def the_pods_meet_the_restricted_level(cluster):
    """The webhook does not stand in their way either."""
    await kubectl(cluster, "label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    assert "violates PodSecurity" in await eventually(lambda: refusal(cluster, pod("plain")["spec"], NAMESPACE))

    for service in (*SERVICES, "dashboard"):
        spec = (await cluster.get(kinds.DEPLOYMENT, f"volcano-{service}", NAMESPACE))["spec"]["template"]["spec"]
        assert spec["containers"][0]["image"] == IMAGE
        assert await refusal(cluster, spec, NAMESPACE) is None


async def an_outage_blocks_only_the_pods_of_our_scheduler(cluster):
    ours, others = (pod("p")["spec"] | {"schedulerName": name} for name in ("volcano", "default-scheduler"))

    assert "failed calling webhook" in await eventually(lambda: refusal(cluster, ours))
    assert await refusal(cluster, others) is None


async def the_usual_roles_cover_jobs(cluster):
    async def may(user, verb, kind, subresource=""):
        asked = {"group": kind.group, "resource": kind.plural, "subresource": subresource, "verb": verb}
        place = {"namespace": "default"} if kind.namespaced else {}
        review = {"metadata": {}, "spec": {"user": user, "resourceAttributes": asked | place}}
        return (await cluster.client.create(ACCESS_REVIEW, review))["status"]["allowed"]

    for role in ("view", "edit", "admin", "vcjob-editor-role"):
        await kubectl(cluster, "create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    await kubectl(cluster, "create", "clusterrolebinding", "q", "--clusterrole=vcqueue-viewer-role", "--user=edit")
    await kubectl(cluster, "create", "clusterrolebinding", "everywhere", "--clusterrole=admin", "--user=admin")
    await eventually(lambda: may("edit", "watch", kinds.QUEUE))
    assert await may("edit", "list", kinds.MEMBER_CLUSTER)
    for role in ("view", "edit", "admin"):
        await eventually(partial(may, role, "watch" if role == "view" else "create", kinds.JOB), "aggregation")

    for user in ("view", "edit", "admin", "vcjob-editor-role"):
        assert await may(user, "get", kinds.JOB, "status")
        assert not await may(user, "update", kinds.JOB, "status")
        assert not await may(user, "update", kinds.QUEUE)
        assert [await may(user, verb, kinds.MEMBER_CLUSTER) for verb in ("create", "patch", "delete")] == [False] * 3
        for kind in SUBMITTED:
            allowed = [await may(user, verb, kind) for verb in ("watch", "create", "patch", "delete")]
            assert allowed == [True, *[user != "view"] * 3], f"{user} on {kind.resource}"


async def the_documented_deletion_keeps_jobs(cluster, manifests):
    kept = job("kept", task("worker", 1))
    kept["metadata"]["namespace"] = NAMESPACE
    await cluster.create(kept)

    await kubectl(cluster, "delete", "-f", manifests, "-l", REMOVABLE)

    left = json.loads(await kubectl(cluster, "get", "-f", manifests, "--ignore-not-found", "--output=json"))["items"]
    assert [item["kind"] for item in left] == ["Namespace", *["CustomResourceDefinition"] * len(kinds.CUSTOM_KINDS)]
    assert not any("deletionTimestamp" in item["metadata"] for item in left)
    assert await cluster.names(kinds.JOB, NAMESPACE) == ["kept"]


def write_old_chart(folder):
    """As much of Volcano's as matters here: its values, a CRD that nothing protects, and a Deployment of its image."""
    labels = {"app": "volcano-scheduler"}
    pod_spec = {"containers": [{"name": "volcano-scheduler", "image": "volcanosh/vc-scheduler:v1.15.1"}]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod_spec}}
    deployment = manifest(kinds.DEPLOYMENT, "volcano-scheduler") | {"spec": spec}
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: volcano, version: 1.15.1}")
    (folder / "values.yaml").write_bytes(VOLCANO_VALUES.read_bytes())
    (folder / "templates" / "scheduler.yaml").write_text(yaml.safe_dump(deployment))
    (folder / "templates" / "crd.yaml").write_bytes((ROOT / "crds" / f"{kinds.JOB.resource}.yaml").read_bytes())
    return folder


async def test_an_upgrade_that_would_lose_jobs_or_the_image_is_refused(bare, helm, tmp_path):
    async def run(*arguments):
        return await asyncio.to_thread(helm, *arguments, kubeconfig=bare.control_plane.kubeconfig)

    await run("install", "volcano", write_old_chart(tmp_path))

    with pytest.raises(HelmError, match=r"runs volcanosh/vc-scheduler:v1\.15\.1, and these values name no image"):
        await run("upgrade", "volcano", CHART, "--reuse-values")
    with pytest.raises(HelmError, match=f"would delete the CRD {kinds.JOB.resource}"):
        await run("upgrade", "volcano", CHART, f"--set=basic.image={IMAGE},crds.install=false")

    await run("upgrade", "volcano", CHART, "--reuse-values", f"--set=basic.image={IMAGE}")
    (container,) = (await bare.get(kinds.DEPLOYMENT, "volcano-scheduler"))["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["command"]) == (IMAGE, ["pumice-scheduler"])
    assert "--leader-elect=true" in container["args"]

    await run("upgrade", "volcano", CHART, f"--set=basic.image={IMAGE},crds.install=false")
    crds = await bare.list(kinds.CUSTOM_RESOURCE_DEFINITION)
    assert [crd["metadata"].get("deletionTimestamp") for crd in crds] == [None] * len(kinds.CUSTOM_KINDS)
