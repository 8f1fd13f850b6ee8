"""`pumice apply`, and that the offline admission agrees with the API server and the webhook."""

import asyncio
import json
import subprocess

import yaml
from click.testing import CliRunner

from e2e.support import eventually, job, pod, queue, task
from e2e.support.commands import PUMICE
from pumice.api import keys, kinds
from pumice.api.resources import pod_requests
from pumice_cli.commands import pumice as command
from pumice_insight.apply import Applier, ApplyError
from pumice_insight.manifests import Manifest
from pumice_sandbox.builders import manifest
from pumice_simulator.admission import OfflineAdmission
from tests.cli.saved_files import FORMS, WALKERS, needs_walkers
from tests.simulator.admission_cases import CASES, EXISTING, deployment

QUEUE, JOB = "queue.scheduling.volcano.sh", "job.batch.volcano.sh"


async def apply(cluster, content, *flags):
    text = content if isinstance(content, bytes) else yaml.safe_dump_all(content)
    arguments = ["apply", "-f", "-", f"--kubeconfig={cluster.kubeconfig}", "--request-timeout=60s", *flags]
    return await asyncio.to_thread(CliRunner().invoke, command, arguments, text, catch_exceptions=False)


async def said(cluster, content, *flags):
    result = await apply(cluster, content, *flags)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


def without_namespace(raw):
    return raw | {"metadata": {key: value for key, value in raw["metadata"].items() if key != "namespace"}}


def essence(raw):
    """All of a custom object's spec, and what the scheduler reads of a pod's."""
    if raw["kind"] == "Pod":
        fields = ("priority", "preemptionPolicy", "tolerations", "schedulerName", "terminationGracePeriodSeconds")
        return pod_requests(raw["spec"]), [raw["spec"][field] for field in fields]
    return raw["spec"] if "volcano" in raw["apiVersion"] else None


async def test_the_offline_admission_agrees_with_a_cluster(pumice):
    await pumice.create(*EXISTING)
    offline = OfflineAdmission(EXISTING)

    async def disagreements():
        found = {}
        for name, (raw, _) in CASES.items():
            admitted = offline.admit(raw)
            ours = "refused" if admitted.faults else (essence(admitted.object), [*map(str, admitted.warnings)])
            try:
                applied = await Applier(pumice.client, dry_run="server").apply(Manifest(name, raw))
                theirs = (essence(applied.object), applied.warnings)
            except ApplyError:
                theirs = "refused"
            if ours != theirs:
                found[name] = (ours, theirs)
        return found

    await eventually(disagreements, equals={})  # once the webhook has seen the queues


async def test_applying_again_changes_what_the_file_has_changed(pumice):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    fields = {"queue": "lab", "minAvailable": 1, "volumes": [{"mountPath": "/data", "volumeClaim": claim}]}
    files = [job("train", task("w", 2), labels={"a": "1"}, **fields), queue("lab", capability={"cpu": 8, "pods": 9})]
    files += [pod("p", tolerations=[{"key": "a", "operator": "Exists"}]), deployment("a")]
    names = [f"{QUEUE}/lab", f"{JOB}/train", "pod/p", "deployment.apps/d"]
    assert await said(pumice, files) == [f"{name} created" for name in names]
    await eventually(lambda: pumice.names(kinds.PERSISTENT_VOLUME_CLAIM))
    assert await said(pumice, files) == [f"{name} unchanged" for name in names]

    await pumice.patch(kinds.JOB, "train", {"metadata": {"labels": {"theirs": "1"}}})
    files[:2] = [job("train", task("w", 3), **fields), queue("lab", capability={"cpu": 4})]
    files[2]["spec"]["containers"][0]["image"] = "other"
    changes = ["configured"] * 3 + ["unchanged"]
    assert await said(pumice, files) == [f"{name} {change}" for name, change in zip(names, changes, strict=True)]
    assert (await pumice.get(kinds.QUEUE, "lab"))["spec"]["capability"] == {"cpu": 4}
    stored = await pumice.get(kinds.JOB, "train")
    assert (stored["metadata"]["labels"], stored["spec"]["tasks"][0]["replicas"]) == ({"theirs": "1"}, 3)

    # kubectl and Pumice each remove what the other has applied.
    await pumice.kubectl("apply", "-f", "-", input=json.dumps(shared := queue("lab", deserved={"cpu": 1})))
    assert "capability" not in (await pumice.get(kinds.QUEUE, "lab"))["spec"]
    assert await said(pumice, [shared]) == [f"{QUEUE}/lab unchanged"]
    await said(pumice, [queue("lab")])
    assert "deserved" not in (await pumice.get(kinds.QUEUE, "lab"))["spec"]


async def test_refusals_warnings_and_namespaces(pumice):
    files = [job("typo", task("w", 1), minAvailible=1), job("endless", task("w", 1, restartPolicy="Always"))]
    result = await apply(pumice, [*files, {"kind": "Pod"}, job("lost", task("w", 1), namespace="nowhere")])
    assert (result.exit_code, result.stdout) == (1, f"{JOB}/endless created\n")
    nameless, typo, endless, lost = result.stderr.splitlines()
    assert nameless == "Error: standard input:46: object 3 has no apiVersion and no metadata.name"
    assert typo == 'Error: standard input:7: Job typo: unknown field "spec.minAvailible" (did you mean minAvailable?)'
    assert endless.startswith("Warning: standard input:44: Job endless: spec.tasks[0].template.spec.restartPolicy: ")
    assert lost.endswith('Job lost: namespaces "nowhere" not found')
    assert "nowhere" not in await pumice.names(kinds.NAMESPACE)

    # A pod needs the service account of its new namespace, and the API server to have seen its new class.
    files = [without_namespace(pod("p", priorityClassName="new")), pod("elsewhere")]
    files += [manifest(kinds.NAMESPACE, "team"), manifest(kinds.PRIORITY_CLASS, "new", value=1)]
    result = await apply(pumice, files, "-n", "team")
    assert "'default' does not match the namespace asked for, 'team'" in result.stderr
    assert (result.exit_code, await pumice.names(kinds.POD, "team")) == (1, ["p"])
    assert "elsewhere" not in await pumice.names(kinds.POD)

    secret = manifest(kinds.SECRET, "s", stringData={"password": "hunter2"})
    shown = json.loads((await apply(pumice, [secret], "-o", "json")).stdout)
    assert shown["metadata"]["uid"]
    assert "data" not in shown
    refusal = await apply(pumice, [secret | {"tpye": "Opaque"}])
    assert 'unknown field "tpye" (did you mean type?)' in refusal.stderr
    assert "hunter2" not in json.dumps(shown) + refusal.output

    files = [job("j", task("w", 1), queue="new", namespace="new"), queue("new"), manifest(kinds.NAMESPACE, "new")]
    names = ["namespace/new", f"{QUEUE}/new", f"{JOB}/j"]
    assert await said(pumice, files, "--dry-run") == [f"{name} created (server dry run)" for name in names]
    assert await said(pumice, files, "--dry-run=client") == [f"{name} created (dry run)" for name in names]
    assert (await apply(pumice, [job("j", task("w", 1), queue="new")], "--dry-run")).exit_code == 1
    assert "new" not in await pumice.names(kinds.QUEUE)


async def test_waiting_ends_as_the_jobs_do(pumice):
    async def wait(raw, *flags):
        words = [PUMICE, "apply", "--wait", "-f", "-", f"--kubeconfig={pumice.kubeconfig}", "--request-timeout=60s"]
        options = {"input": json.dumps(raw), "capture_output": True, "text": True}
        return await asyncio.to_thread(subprocess.run, [*words, *flags], **options)

    await pumice.add_nodes(1)
    failing = task("w", 1, run_time="0s")
    failing["template"]["metadata"]["annotations"][keys.SIMULATED_EXIT_CODE] = "1"
    good, bad, late = await asyncio.gather(
        wait(job("good", task("w", 2, run_time="0s")), "-o", "json"),
        wait(job("bad", failing)),
        wait(job("late", task("w", 1, cpu=99)), "--timeout=1s"),
    )
    assert (good.returncode, bad.returncode, late.returncode) == (0, 1, 124)
    assert json.loads(good.stdout)["metadata"]["name"] == "good"
    assert "job/good Completed" in good.stderr


@needs_walkers
async def test_walkers_is_the_same_however_it_is_saved(pumice):
    await pumice.add_nodes(1, cpu=64, memory="256Gi", gpu=8)
    names, change = [f"{QUEUE}/chemistry", "volcanojob.batch.volcano.sh/sampling"], "created"
    for form, save in FORMS.items():
        assert await said(pumice, save(WALKERS.read_text())) == [f"{name} {change}" for name in names], form
        change = "unchanged"
    await eventually(lambda: pumice.phase(kinds.VOLCANO_JOB, "sampling"), equals="Running")
