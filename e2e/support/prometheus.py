"""A real Prometheus on loopback, and promtool. Debian's package `prometheus` has both.

    async with prometheus(cluster.control_plane) as server:
        await eventually(lambda: server.values("up", by="app"), equals={"volcano-scheduler": 2, ...})
        for url in await server.targets():
            assert await metric_complaints(await fetch(url)) == []

Whatever needs the programs skips its test where they are missing, except in CI.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp
import pytest
import yaml

from pumice.api.kinds import POD
from pumice.kube.errors import KubeError
from pumice_sandbox.processes import LOOPBACK, free_port
from pumice_sandbox.tasks import in_background

# What promtool's lint says about names that Volcano chose, and that dashboards depend on.
_INHERITED = {
    'use base unit "seconds" instead of "milliseconds"': (
        "action_scheduling_latency_milliseconds",
        "controller_job_to_pod_creation_latency_milliseconds",
        "e2e_job_scheduling_latency_milliseconds",
        "e2e_scheduling_latency_milliseconds",
        "open_session_duration_milliseconds",
        "plugin_scheduling_latency_milliseconds",
        "scheduling_stage_duration_milliseconds",
        "task_scheduling_latency_milliseconds",
    ),
    'counter metrics should have "_total" suffix': (
        "job_completed_phase_count",
        "job_failed_phase_count",
        "job_retry_counts",
        "jobflow_failed_phase_count",
        "jobflow_succeed_phase_count",
        "total_preemption_attempts",
    ),
    'non-histogram and non-summary metrics should not have "_count" suffix': (
        "job_completed_phase_count",
        "job_failed_phase_count",
        "jobflow_failed_phase_count",
        "jobflow_succeed_phase_count",
        "queue_pod_group_completed_count",
        "queue_pod_group_inqueue_count",
        "queue_pod_group_pending_count",
        "queue_pod_group_running_count",
        "queue_pod_group_unknown_count",
        "unschedule_job_count",
        "unschedule_task_count",
    ),
    "label names should be written in 'snake_case' not 'camelCase'": ("plugin_scheduling_latency_milliseconds",),
}
_TOLERATED = {f"volcano_{name} {complaint}" for complaint, names in _INHERITED.items() for name in names}


def _program(name):
    if path := shutil.which(name):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not on the PATH: install Prometheus (on Debian, `apt-get install prometheus`)")


async def promtool(*arguments, input=None):
    """Returns the CompletedProcess, whatever the exit code, with both outputs in `stdout`."""
    command = [_program("promtool"), *arguments]
    return await asyncio.to_thread(
        subprocess.run, command, input=input, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


async def metric_complaints(page):
    """What `promtool check metrics` has against the text of a /metrics page, less Volcano's own names."""
    assert page, "the page is empty"
    result = await promtool("check", "metrics", input=page)
    return [line for line in result.stdout.splitlines() if line and line not in _TOLERATED]


async def check_rules(path):
    """Fail unless `promtool check rules` accepts this rule file. Returns the number of its rules."""
    result = await promtool("check", "rules", "--lint-fatal", path)
    assert result.returncode == 0, result.stdout
    return int(re.search(r"(\d+) rules found", result.stdout)[1])


async def fetch(url):
    async with aiohttp.ClientSession(raise_for_status=True) as http, http.get(url) as response:
        return await response.text()


class Prometheus:
    def __init__(self, address):
        self.url = f"http://{address}"

    async def api(self, path, **parameters):
        """The `data` of an answer of the HTTP API. A refusal, such as of a query that does not parse, fails."""
        async with aiohttp.ClientSession() as http, http.get(f"{self.url}/api/v1/{path}", params=parameters) as reply:
            answer = await reply.json()
        assert answer["status"] == "success", f"{parameters}: {answer['error']}"
        return answer["data"]

    async def query(self, expression):
        """The labels and the value of each series that the expression gives now."""
        result = (await self.api("query", query=expression))["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    async def values(self, expression, by):
        """The sum of those series, for each value of one label."""
        sums = Counter()
        for labels, value in await self.query(expression):
            sums[labels.get(by)] += value
        return dict(sums)

    async def targets(self):
        """The URL of each target, with `up`, `down` or `unknown`."""
        targets = (await self.api("targets", state="active"))["activeTargets"]
        return {target["scrapeUrl"]: target["health"] for target in targets}

    async def alerts(self):
        """The labels of each alert that is pending or firing."""
        return [alert["labels"] for alert in (await self.api("alerts"))["alerts"]]

    async def is_ready(self):
        try:
            return bool(await fetch(f"{self.url}/-/ready"))
        except aiohttp.ClientError:
            return False


def _annotated(pod):
    """The target that the usual `kubernetes-pods` job makes of a pod, ready or not; None if it makes none."""
    metadata, address = pod["metadata"], pod.get("status", {}).get("podIP", "")
    annotations = metadata.get("annotations", {})
    # A pod of a simulated node can have any address, and tests send nothing beyond loopback.
    if annotations.get("prometheus.io/scrape") != "true" or not address.startswith("127."):
        return None
    labels = {re.sub(r"\W", "_", key): value for key, value in metadata.get("labels", {}).items()}
    labels |= {"namespace": metadata["namespace"], "pod": metadata["name"]}
    labels["__metrics_path__"] = annotations.get("prometheus.io/path", "/metrics")
    return {"targets": [f"{address}:{annotations['prometheus.io/port']}"], "labels": labels}


async def _follow_pods(control_plane, path):
    """Debian builds Prometheus without Kubernetes discovery, so the pods reach it through a file."""
    async with control_plane.client() as client:
        while True:
            with suppress(KubeError):
                targets = [target for pod in await client.list(POD) if (target := _annotated(pod))]
                draft = control_plane.workspace.write(f"{path.name}.new", json.dumps(targets).encode())
                draft.replace(path)
            await asyncio.sleep(1)


@asynccontextmanager
async def prometheus(control_plane, *, targets=None, rule_files=()):
    """Scrapes every second: `targets` (HOST:PORT) if given, else the pods that have the prometheus.io annotations.

    Prometheus takes 5 s to adopt new targets.
    """
    program, workspace, port = _program("prometheus"), control_plane.workspace, free_port()
    name, address = f"prometheus-{port}", f"{LOOPBACK}:{port}"
    targets_file = workspace.write(f"{name}.json", json.dumps([{"targets": list(targets or ())}]).encode())
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(path) for path in rule_files],
        "scrape_configs": [{"job_name": "pumice", "file_sd_configs": [{"files": [str(targets_file)]}]}],
    }
    flags = [
        f"--config.file={workspace.write(f'{name}.yaml', yaml.safe_dump(configuration).encode())}",
        f"--storage.tsdb.path={workspace.folder / name}",
        f"--web.listen-address={address}",
    ]
    server, process = Prometheus(address), workspace.spawn(name, [program, *flags])
    async with AsyncExitStack() as stack:
        stack.callback(process.kill)
        if targets is None:
            await stack.enter_async_context(in_background(_follow_pods(control_plane, targets_file)))
        await process.wait_until(server.is_ready)
        yield server
