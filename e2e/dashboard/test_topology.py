"""The switch tree and shared cards, as the dashboard, the command line and a snapshot show one real cluster."""

import asyncio
import json

from click.testing import CliRunner

from e2e.dashboard.steps import follow, row, shows
from e2e.support import eventually, job, manifest, node, task
from pumice.api import kinds
from pumice_cli.commands import pumice
from tests.scheduler.ascend.npus import containers, device_config, with_resources
from tests.scheduler.network.switches import hard, hyper_node
from tests.scheduler.nvidia.rig import CORES, MEMORY, NUMBER, REGISTER, card

SHARING = """
actions: enqueue, allocate
tiers:
  - plugins: [{name: gang}, {name: predicates}, {name: deviceshare, arguments: {deviceshare.VGPUEnable: true}}]
"""
RENAMED = "example.com/card-memory"
SECRET = "hunter2"


def sharer(name, memory):
    return job(name, task("w", 1, containers=containers({NUMBER: 1, RENAMED: memory})))


async def fill(cluster, tmp_path):
    """Only the device ConfigMap says that RENAMED is a card's memory."""
    (tmp_path / "conf.yaml").write_text(SHARING)
    settings = device_config({"nvidia": {"resourceMemoryName": RENAMED}})
    settings["data"]["password"] = SECRET
    shared = with_resources(node("shared"), dict.fromkeys((NUMBER, MEMORY, CORES, RENAMED), 10_000))
    shared["metadata"].setdefault("annotations", {})[REGISTER] = card("GPU-a")
    await cluster.create(settings, manifest(kinds.CONFIG_MAP, "other", data={"device-config.yaml": SECRET}), shared)
    await cluster.add_nodes(4, gpu=4)
    await cluster.create(
        *(hyper_node(f"rack-{n}", 1, [f"n{2 * n}", f"n{2 * n + 1}"], tier_name="rack") for n in range(2)),
        hyper_node("spine", 2, children=["rack-0", "rack-1"]),
        hyper_node("loop", 1, children=["loop"]),
    )
    await asyncio.gather(
        cluster.scheduler.start(f"--scheduler-conf={tmp_path / 'conf.yaml'}"), cluster.controllers.start()
    )
    await eventually(lambda: cluster.get(kinds.QUEUE, "default"))
    await cluster.create(job("train", task("w", 2, gpu=3), networkTopology=hard(1)), sharer("first", 600))
    for name in ("train", "first"):
        await eventually(lambda name=name: cluster.phase(kinds.JOB, name), equals="Running")
    await cluster.create(sharer("second", 600))


async def test_the_tree_and_the_cards_read_the_same_everywhere(cluster, visit, tmp_path):
    async def command(*arguments):
        result = await asyncio.to_thread(CliRunner().invoke, pumice, [*arguments, f"--kubeconfig={cluster.kubeconfig}"])
        assert result.exit_code == 0, result.output
        return result.stdout

    await fill(cluster, tmp_path)
    page = await visit("/topology")
    await shows(row(page, "rack-0"), "2 of 8", "train")
    await shows(page.locator("#faults"), "HyperNode loop is in a cycle")
    await shows(page.locator("#outside"), "0 of 1")
    await follow(page, "train")
    await shows(page.locator("#explanation"), "Its pods are in HyperNode rack-0 (tier 1, rack).")
    await follow(page, "rack-0")
    await shows(row(page, "n1"), "1 of 4", "train")
    await page.goto("/jobs/default/first")
    await shows(page.locator("#pods"), "GPU-a (memory 600)")
    await page.goto("/nodes/shared")
    await shows(page.locator("#cards"), "600 of 1,000", "first-w-0")
    await page.goto("/jobs/default/second")
    await shows(page.locator("#explanation"), "In the way: job first", "Basis: engine")

    (file := tmp_path / "cluster.yaml").write_text(await command("snapshot"))
    assert SECRET not in file.read_text()
    assert await command("topology", "--nodes") == await command("topology", "--nodes", "-f", str(file))
    answer = json.loads(await command("explain", "second", "-o", "json", "--snapshot", str(file)))
    assert (answer["cause"], answer["remedies"][0]["starts"]) == ("cards-full", True)
