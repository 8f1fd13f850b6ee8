"""The worked examples of docs/sharing.md: the files of examples/sharing/, on nodes like the default sandbox's."""

import asyncio
import re
from collections import Counter
from pathlib import Path

import pytest

from e2e.support import eventually
from pumice.api.kinds import JOB, POD, QUEUE
from pumice_sandbox.nodes import GPU, NodeShape, numbered_nodes

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "docs" / "sharing.md").read_text()


class Example:
    def __init__(self, cluster, name):
        self.cluster, self.folder = cluster, ROOT / "examples" / "sharing" / name
        self.used = {"scheduler.conf"}

    async def start(self):
        cluster = self.cluster
        await cluster.create(*numbered_nodes(4, NodeShape()))
        scheduler = cluster.scheduler.start(f"--scheduler-conf={self.folder / 'scheduler.conf'}")
        await asyncio.gather(scheduler, cluster.controllers.start(), cluster.admission.start())
        await eventually(lambda: cluster.names(QUEUE), equals=["default", "root"])
        assert (await cluster.scheduler.readyz())[1]["faults"] == []

    async def try_to_apply(self, name):
        self.used.add(name)
        return await self.cluster.kubectl("apply", f"--filename={self.folder / name}")

    async def apply(self, name):
        applied = await self.try_to_apply(name)
        assert (applied.returncode, applied.stderr) == (0, "")

    async def running(self):
        return [pod for pod in await self.cluster.list(POD, "") if pod["status"]["phase"] == "Running"]

    async def gpus(self, label="volcano.sh/job-name"):
        """Those of the running pods, by job or by another label."""
        held = Counter()
        for pod in await self.running():
            held[pod["metadata"]["labels"][label]] += int(pod["spec"]["containers"][0]["resources"]["limits"][GPU])
        return dict(held)

    async def gpus_by_queue(self):
        return await self.gpus("volcano.sh/queue-name")

    async def uids(self, job):
        return {pod["metadata"]["uid"] for pod in await self.running() if pod["metadata"]["name"].startswith(job)}

    async def says(self, job, quote, namespace="default"):
        async def message():
            text = (await self.cluster.status(JOB, job, namespace))["state"]["message"]
            assert quote in text, text
            return True

        assert quote in GUIDE
        await eventually(message, job)

    async def finish(self, job):
        for name in await self.cluster.pods(f"{job}-"):
            await self.cluster.exit_pod(name)
        await eventually(lambda: self.cluster.phase(JOB, job), equals="Completed")

    async def has_evicted(self, count):
        await eventually(lambda: self.cluster.scheduler.metric("pumice_evictions_total"), equals=count)


@pytest.fixture
async def example(cluster, request):
    example = Example(cluster, request.param)
    await example.start()
    return example


def worked_example(name):
    return pytest.mark.parametrize("example", [name], indirect=True)


def check_every_file_is_used_and_linked(example):
    linked = re.findall(rf"\(\.\./examples/sharing/{example.folder.name}/(.+?)\)", GUIDE)
    assert example.used == set(linked) == {path.name for path in example.folder.iterdir()}


@worked_example("departments")
async def test_teams_borrow_and_take_back_under_their_departments_ceiling(example):
    async def share(name):
        return (await example.cluster.status(QUEUE, name))["share"]

    await example.apply("0-queues.yaml")
    await example.apply("1-vision.yaml")
    await eventually(example.gpus_by_queue, equals={"vision": 24})
    await eventually(lambda: share("vision"), equals="1.50")

    await example.apply("2-one-more.yaml")
    await example.says("track", "Queue research is limited by its capability", "vision")
    assert await example.gpus_by_queue() == {"vision": 24}

    await example.apply("3-speech.yaml")
    await eventually(example.gpus_by_queue, equals={"vision": 16, "speech": 8})
    assert sorted((await example.gpus()).values()) == [8, 8, 8]

    await example.apply("4-product.yaml")
    await eventually(example.gpus_by_queue, equals={"vision": 16, "speech": 8, "product": 8})
    await example.has_evicted(2)

    refused = await example.try_to_apply("5-wrong-queue.yaml")
    assert refused.returncode == 1
    assert "pumice.io/allowed-namespaces" in refused.stderr
    check_every_file_is_used_and_linked(example)


@worked_example("priorities")
async def test_a_notebook_preempts_nightly_work_and_an_exclusive_job_waits_it_out(example):
    cluster, nightly = example.cluster, {"retrain": 16, "evaluate": 16}
    await example.apply("0-classes.yaml")
    await example.apply("1-nightly.yaml")
    await eventually(example.gpus, equals=nightly)

    async def amounts():
        return sorted((await example.gpus()).values())

    await example.apply("2-notebook.yaml")
    await eventually(amounts, equals=[1, 16])
    (victim,) = nightly.keys() - await example.gpus()
    await eventually(lambda: cluster.phase(JOB, victim), equals="Pending")
    await example.finish("notebook")
    await eventually(example.gpus, equals=nightly)
    assert (await cluster.status(JOB, victim)).get("retryCount", 0) == 0

    await example.apply("3-exclusive.yaml")
    await example.says("benchmark", "room is being drained for it")
    await example.finish("retrain")
    await example.apply("4-latecomer.yaml")
    await example.says("report", "reserved for default/benchmark")
    assert await example.gpus() == {"evaluate": 16}
    await example.finish("evaluate")
    await eventually(example.gpus, equals={"benchmark": 32})

    await cluster.delete(JOB, "notebook")
    await eventually(lambda: cluster.pods("notebook-"), equals={})
    await example.apply("2-notebook.yaml")
    await example.says("notebook", "There is no pod that it may preempt")
    assert await example.gpus() == {"benchmark": 32}
    await example.finish("benchmark")
    await eventually(example.gpus, equals={"notebook": 1, "report": 4})
    await example.has_evicted(2)
    check_every_file_is_used_and_linked(example)


@worked_example("lending")
async def test_an_elastic_job_borrows_gives_back_and_grows_again(example):
    await example.apply("0-queues.yaml")
    await example.apply("1-borrow.yaml")
    await eventually(example.gpus, equals={"sweep": 28})
    workers = await example.uids("sweep")

    await example.apply("2-take-back.yaml")
    await eventually(example.gpus, equals={"sweep": 16, "launch": 16})
    assert await example.uids("sweep") < workers
    assert await example.cluster.phase(JOB, "sweep") == "Running"

    await example.apply("3-beyond-share.yaml")
    await example.says("extra", "queue serving would pass its deserved share")
    await example.finish("launch")
    await eventually(example.gpus, equals={"sweep": 28, "extra": 4})
    await example.has_evicted(3)
    check_every_file_is_used_and_linked(example)
