"""TorchX as published, through its command line. The nodes are simulated, so the jobs' commands do not run."""

import asyncio
import json
import os
import subprocess

import pytest

from e2e.frameworks.environments import python_environment
from e2e.support import eventually, manifest, queue
from pumice.api.kinds import CONFIG_MAP, JOB, POD_GROUP, PRIORITY_CLASS, SERVICE


@pytest.fixture(scope="module")
def installed():
    return python_environment("torchx", "torchx[kubernetes]==0.7.0")


class TorchX:
    def __init__(self, installed, cluster, home):
        config = json.loads(cluster.control_plane.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = "default"  # `torchx list` fails without one
        (home / "kubeconfig").write_text(json.dumps(config))
        self._program = installed / "bin" / "torchx"
        self._home = home
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(home), "KUBECONFIG": str(home / "kubeconfig")}

    async def call(self, *arguments):
        options = {"env": self._environment, "cwd": self._home, "capture_output": True, "text": True, "timeout": 120}
        return await asyncio.to_thread(subprocess.run, [self._program, *arguments], **options)

    async def output(self, *arguments):
        result = await self.call(*arguments)
        if result.returncode != 0:
            pytest.fail(f"torchx {arguments[0]} failed:\n{result.stderr}")  # which no wait takes for "not yet"
        return result.stdout

    async def run(self, options, *component):
        """Returns the handle and the job's name."""
        handle = (await self.output("run", *submission(options), *component)).strip()
        return handle, handle.rpartition(":")[2]

    async def status(self, handle):
        """The words of the report."""
        return (await self.output("status", handle)).split()

    async def state(self, handle):
        words = await self.status(handle)
        return words[words.index("State:") + 1]

    async def list(self):
        rows = (await self.output("list", "--scheduler=kubernetes")).splitlines()[2:]
        return dict(row.split() for row in rows)


def submission(options):
    """Without an empty workspace, TorchX builds an image first."""
    return "--scheduler=kubernetes", f"--scheduler_args={options}", "--workspace="


def ddp(name, nodes):
    return "dist.ddp", f"--name={name}", "-j", f"{nodes}x1", "--cpu=2", "--memMB=1024", "-m", "train"


@pytest.fixture
def torchx(installed, pumice, tmp_path):
    return TorchX(installed, pumice, tmp_path)


async def running(cluster, name):
    return sum(pod["status"]["phase"] == "Running" for pod in (await cluster.pods(name)).values())


async def test_torchx_submits_lists_polls_and_cancels(pumice, torchx):
    await pumice.add_nodes(2, cpu=8)
    await pumice.create(queue("research", capability={"cpu": "6"}), manifest(PRIORITY_CLASS, "urgent", value=1000))

    first, first_name = await torchx.run("queue=research,priority_class=urgent", *ddp("first", 3))
    await eventually(lambda: torchx.state(first), equals="RUNNING")
    second, second_name = await torchx.run("queue=research", *ddp("second", 2))
    await eventually(lambda: torchx.state(second), equals="PENDING")
    assert await torchx.list() == {first: "RUNNING", second: "PENDING"}
    assert await pumice.pods(second_name) == {}

    # The other ranks find the first through a variable of the svc plugin, and `torchx log` expects these pod names.
    pods = await pumice.pods(first_name)
    assert sorted(pods) == [f"{first_name}-train-{rank}-0" for rank in range(3)]
    container = pods[f"{first_name}-train-2-0"]["spec"]["containers"][0]
    variables = {each["name"]: each for each in container["env"]}
    source = variables["VC_TRAIN_0_HOSTS"]["valueFrom"]["configMapKeyRef"]
    assert "VC_TRAIN_0_HOSTS" in " ".join(container["command"])
    hosts = (await pumice.get(CONFIG_MAP, source["name"]))["data"]
    assert hosts[source["key"]] == f"{first_name}-train-0-0.{first_name}"
    assert (await pumice.get(SERVICE, first_name))["spec"]["publishNotReadyAddresses"]
    assert {pod["spec"]["priorityClassName"] for pod in pods.values()} == {"urgent"}

    await torchx.output("cancel", first)
    await eventually(lambda: pumice.pods(first_name), equals={})
    await eventually(lambda: torchx.state(second), equals="RUNNING")
    assert await pumice.names(JOB) == [second_name]

    for name in await pumice.pods(second_name):
        await pumice.exit_pod(name)
    await eventually(lambda: torchx.state(second), equals="SUCCEEDED")
    assert await torchx.list() == {second: "SUCCEEDED"}
    assert {"*train[0]:SUCCEEDED", "train[1]:SUCCEEDED"} <= set(await torchx.status(second))
    await eventually(lambda: pumice.names(POD_GROUP), equals=[])


async def test_an_elastic_job_starts_at_its_minimum_and_is_restarted_until_it_fails(pumice, torchx):
    await pumice.add_nodes(1, cpu=4)
    refused = await torchx.call("run", *submission("queue=nowhere"), *ddp("lost", 1))
    assert refused.returncode != 0
    assert "unable to find job queue" in refused.stderr

    handle, name = await torchx.run("queue=default", *ddp("elastic", "2:3"), "--max_retries=2")
    await eventually(lambda: torchx.state(handle), equals="RUNNING")
    assert (len(await pumice.pods(name)), await running(pumice, name)) == (3, 2)
    await pumice.add_nodes(1, "more", cpu=4)
    await eventually(lambda: running(pumice, name), equals=3)

    async def retries():
        return (await pumice.status(JOB, name)).get("retryCount", 0)

    # As in Volcano, maxRetry counts attempts.
    for attempt in (1, 2):
        await eventually(lambda: pumice.phase(JOB, name), equals="Running")
        await pumice.exit_pod(f"{name}-train-0-0", 1)
        await eventually(retries, equals=attempt)
    await eventually(lambda: torchx.state(handle), equals="FAILED")
