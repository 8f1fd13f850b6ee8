"""From lldpctl's output to HyperNodes, with the collector on the rights and the policy that the chart gives it."""

import asyncio
import sys
from pathlib import Path

import pytest
import yaml

from e2e.support import eventually, pod
from hack.helm import CHART
from pumice.api.kinds import HYPER_NODE, NODE, SERVICE_ACCOUNT
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import ApiError
from pumice_controllers.lldp.record import NEIGHBORS
from tests.controllers.lldp_samples import as_json, as_json0

EXAMPLE = Path(__file__).parents[1] / "examples/hardware/discovery.yaml"
SYSTEM, ACCOUNT = "volcano-system", "volcano-lldp-collector"
COLLECTOR = sys.executable, "-m", "pumice_controllers.lldp"
MANAGEMENT = "eno1", "00:01", "oob", "Bridge"


@pytest.fixture(scope="module")
def chart_objects(helm):
    values = "--set=lldpCollector.enabled=true,lldpCollector.image=mine:1"
    only = "--show-only=templates/lldp-collector.yaml"
    return list(filter(None, yaml.safe_load_all(helm("template", "volcano", CHART, f"-n={SYSTEM}", values, only))))


async def kubeconfig_on(cluster, node, folder):
    """With the token of a pod on that node, as the kubelet would ask for it."""
    await cluster.create(pod("collector", namespace=SYSTEM, nodeName=node, serviceAccountName=ACCOUNT))
    request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": "collector"}}}
    token = await cluster.client.request("POST", SERVICE_ACCOUNT.path(SYSTEM, ACCOUNT, "token"), request)
    config = yaml.safe_load(cluster.kubeconfig.read_bytes())
    config["users"][0]["user"] = {"token": token["status"]["token"]}
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    return folder / "kubeconfig"


async def test_collected_neighbours_become_leaves_and_a_collector_can_do_nothing_else(cluster, chart_objects, tmp_path):
    async def leaves():
        found = await cluster.list(HYPER_NODE)
        return {each["metadata"]["name"]: each["status"]["nodeCount"] for each in found}

    await cluster.add_nodes(2)
    await cluster.patch(NODE, "n0", {"metadata": {"annotations": {"theirs": "1"}}})
    for each in chart_objects:
        if each["kind"] == "DaemonSet":
            checked = await cluster.kubectl("create", "--dry-run=server", "-f", "-", input=yaml.safe_dump(each))
            assert (checked.returncode, checked.stderr) == (0, "")
        else:
            await cluster.create(each)
    await cluster.create(yaml.safe_load(EXAMPLE.read_bytes()))
    kubeconfig = await kubeconfig_on(cluster, "n0", tmp_path)
    await cluster.controllers.start("--controllers=hyperNode-controller")

    async with Client(load_cluster(str(kubeconfig), None)) as collector:

        async def refusal(node, body):
            try:
                await collector.patch(NODE, Key("", node), body, query={"dryRun": "All"})
            except ApiError as error:
                return error.message.rpartition("may change only ")[2]

        record = {"metadata": {"annotations": {NEIGHBORS: "[]"}}}
        await eventually(lambda: refusal("n1", record), equals="the node that it runs on")
        for body in (
            {"spec": {"unschedulable": True}},
            {"metadata": {"labels": {"a": "b"}}},
            *({"metadata": {"annotations": changed}} for changed in ({"a": "b"}, {"theirs": "2"}, {"theirs": None})),
        ):
            assert await refusal("n0", body) == f"the annotation {NEIGHBORS}"

    reading, lldpctl = tmp_path / "reading", tmp_path / "lldpctl"
    reading.write_bytes(as_json(MANAGEMENT, ("ens0", "0a", "rail-a", "Bridge"), ("ens1", "0b", "rail-b", "Bridge")))
    lldpctl.write_text(f'#!/bin/sh\n[ "$*" = "-f json" ] && cat {reading}\n')
    lldpctl.chmod(0o755)
    flags = f"--kubeconfig={kubeconfig}", "--node-name=n0", f"--lldpctl={lldpctl}", "--interval=200ms"
    daemon = cluster.control_plane.workspace.spawn("lldp-collector", [*COLLECTOR, *flags])
    try:
        flags = f"--kubeconfig={cluster.kubeconfig}", "--node-name=n1", "--input=-"
        once = await asyncio.create_subprocess_exec(*COLLECTOR, *flags, stdin=asyncio.subprocess.PIPE)
        await once.communicate(as_json0(MANAGEMENT, ("ens1", "0b", "rail-b", "Bridge")))
        assert once.returncode == 0
        await eventually(leaves, equals={"roce-leaf-rail-a": 2, "roce-spine": 2})

        reading.write_bytes(as_json(("ens0", "0c", "rail-c", "Router")))
        await eventually(leaves, equals={"roce-leaf-rail-b": 1, "roce-leaf-rail-c": 1, "roce-spine": 2})
        reading.write_bytes(as_json())
        await eventually(lambda: "keeps the record that it has" in daemon.log())
        assert "rail-c" in (await cluster.get(NODE, "n0"))["metadata"]["annotations"][NEIGHBORS]
        reading.unlink()
        await eventually(lambda: daemon.exit_code, equals=1)
    finally:
        daemon.kill()
