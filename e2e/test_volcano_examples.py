"""Volcano's own example manifests, unchanged. They are not part of this repository, so the test may be skipped."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from e2e.support import eventually
from pumice.api.kinds import CRON_JOB, JOB, JOB_FLOW, POD

FOLDER = Path(__file__).parents[2] / "shared" / "upstream" / "volcano-examples"
REFUSALS = {
    "duplicatedPolicyEvent": "duplicate event",
    "duplicatedTaskName": "duplicated task name task-1",
    "minAvailable": "'minAvailable' should not be greater than total replicas",
}

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="Volcano's examples are not in ../shared/upstream")


async def test_the_valid_examples_run_and_the_invalid_ones_are_refused(pumice):
    invalid = sorted(FOLDER.glob("invalid_jobs/*.yaml"))
    assert len(invalid) == len(REFUSALS)
    for path in invalid:
        refused = await pumice.kubectl("apply", f"--filename={path}")
        assert refused.returncode != 0, path.name
        assert "denied the request" in refused.stderr
        assert REFUSALS[path.name.partition("-")[0]] in refused.stderr
    assert await pumice.names(JOB) == []

    await pumice.add_nodes(2, cpu=32, gpu=2, devices={"ephemeral-storage": "100Gi"})
    # In this order the JobFlow comes before its templates, as it does with `kubectl apply -f jobflow/`.
    valid = sorted(set(FOLDER.rglob("*.yaml")) - set(invalid))
    applied = await pumice.kubectl("apply", *(f"--filename={path}" for path in valid))
    assert applied.returncode == 0, applied.stderr

    documents = [each for path in valid for each in yaml.safe_load_all(path.read_text()) if each]
    templates = {each["metadata"]["name"]: each["spec"] for each in documents if each["kind"] == "JobTemplate"}
    for document in documents:
        name, spec = document["metadata"]["name"], document["spec"]
        match document["kind"]:
            case "Job":
                await runs(pumice, name, spec)
            case "CronJob":
                await runs(pumice, await first_run(pumice, name), spec["jobTemplate"]["spec"])
            case "JobFlow":
                for step in spec["flows"]:
                    await runs(pumice, f"{name}-{step['name']}", templates.pop(step["name"]))
                    for pod_name in await pumice.pods(f"{name}-{step['name']}-"):
                        await pumice.exit_pod(pod_name)
                await eventually(lambda name=name: pumice.phase(JOB_FLOW, name), equals="Succeed")
            case kind:
                assert kind == "JobTemplate"
    assert templates == {}


async def runs(cluster, name, spec):
    async def phases():
        pods = await cluster.list(POD, label_selector=f"volcano.sh/job-name={name}")
        return Counter(pod["status"]["phase"] for pod in pods)

    await eventually(phases, f"the pods of {name}", equals={"Running": sum(task["replicas"] for task in spec["tasks"])})


async def first_run(cluster, name):
    async def active():
        return (await cluster.status(CRON_JOB, name))["active"][0]["name"]

    # Its own schedule would take up to five minutes.
    await cluster.patch(CRON_JOB, name, {"spec": {"schedule": "@every 1s"}})
    return await eventually(active, f"a run of {name}")
