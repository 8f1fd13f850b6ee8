"""`spark-submit` as published, with its VolcanoFeatureStep. The nodes are simulated, so the driver never runs."""

import asyncio
import json
import os
import shutil
import subprocess

import pytest

from e2e.frameworks.environments import python_environment
from e2e.support import eventually, pod, queue
from pumice.api.kinds import POD, POD_GROUP

FEATURE_STEP = "org.apache.spark.deploy.k8s.features.VolcanoFeatureStep"


@pytest.fixture(scope="module")
def installed():
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.fail("spark-submit needs Java 17 or later: put java on PATH, or set JAVA_HOME")
    return python_environment("spark", "pyspark==4.3.0")


@pytest.fixture
def submit(installed, pumice, tmp_path):
    async def submit(name, group_spec=None):
        """Returns the driver pod and its PodGroup."""
        settings = {
            "container.image": "spark:4.3.0",
            "driver.pod.name": f"{name}-driver",
            "driver.pod.featureSteps": FEATURE_STEP,
            "executor.pod.featureSteps": FEATURE_STEP,
            "scheduler.name": "volcano",
            "submission.waitAppCompletion": "false",
        }
        if group_spec:
            template = tmp_path / f"{name}.yaml"
            template.write_text(
                json.dumps({"apiVersion": POD_GROUP.api_version, "kind": "PodGroup", "spec": group_spec})
            )
            settings["scheduler.volcano.podGroupTemplateFile"] = template
        command = [
            installed / "bin" / "spark-submit",
            f"--master=k8s://{pumice.control_plane.url}",
            "--deploy-mode=cluster",
            f"--name={name}",
            "--class=org.apache.spark.examples.SparkPi",
            *(f"--conf=spark.kubernetes.{key}={value}" for key, value in settings.items()),
            "local:///opt/spark/examples/jars/spark-examples.jar",
        ]
        environment = {
            "PATH": f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "JAVA_HOME": os.environ.get("JAVA_HOME", ""),
            "HOME": str(tmp_path),
            "KUBECONFIG": str(pumice.control_plane.kubeconfig),
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        options = {"env": environment, "cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300}
        result = await asyncio.to_thread(subprocess.run, command, **options)
        assert result.returncode == 0, result.stderr
        driver = await pumice.get(POD, f"{name}-driver")
        return driver, await pumice.get(POD_GROUP, driver["metadata"]["annotations"]["scheduling.k8s.io/group-name"])

    return submit


async def test_spark_submit_creates_its_group_and_the_driver_is_bound(pumice, submit):
    await pumice.add_nodes(2, cpu=8)
    await pumice.create(queue("analytics", capability={"cpu": "4"}))
    spec = {"minMember": 1, "minResources": {"cpu": "3", "memory": "4Gi"}, "queue": "analytics"}

    driver, group = await submit("first", spec)
    name = group["metadata"]["name"]
    assert name == f"{driver['metadata']['labels']['spark-app-selector']}-podgroup"
    assert [owner["uid"] for owner in group["metadata"]["ownerReferences"]] == [driver["metadata"]["uid"]]
    await eventually(lambda: pumice.phase(POD, "first-driver"), equals="Running")
    await eventually(lambda: pumice.phase(POD_GROUP, name), equals="Running")
    assert (await pumice.get(POD_GROUP, name))["spec"] == spec

    async def why_the_second_waits():
        return (await pumice.status(POD, "second-driver"))["conditions"][0]["reason"]

    # The queue has room for a second driver, but holds it for the first one's executors. The test creates those.
    _, second_group = await submit("second", spec)
    await eventually(why_the_second_waits, equals="WaitingForQueue")
    await pumice.create(pod("first-exec-1", name), pod("first-exec-2", name))

    async def bound():
        return sorted(await pumice.placements())

    await eventually(bound, equals=["first-driver", "first-exec-1", "first-exec-2"])

    for each in await pumice.pods("first"):
        await pumice.delete(POD, each)
    await eventually(bound, equals=["second-driver"])
    await eventually(lambda: pumice.names(POD_GROUP), equals=[second_group["metadata"]["name"]])


async def test_spark_submit_needs_no_group_template(pumice, submit):
    await pumice.add_nodes(1)
    _, group = await submit("plain")
    assert group["spec"]["queue"] == "default"
    await eventually(lambda: pumice.phase(POD, "plain-driver"), equals="Running")
    assert await pumice.names(POD_GROUP) == [group["metadata"]["name"]]
