"""The example package, installed with pip, in a real scheduler and in a simulation."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from e2e.support import eventually, job, node, pod, pod_group, task
from pumice.api.kinds import NODE, POD

EXAMPLES = Path(__file__).parents[1] / "examples"
PACKAGE = EXAMPLES / "plugin-package"
HEALTH = "example.com/health"
PUMICE = "from pumice_cli.main import main; main()"

FAULTY = """
from pumice_scheduler.sdk import Plugin

class Faulty(Plugin):
    def begin_cycle(self):
        raise RuntimeError("boom")
"""
FAULTY_POINTS = "[pumice.plugins]\nfaulty = faulty:Faulty\nabsent = absent:Absent\ngang = faulty:Faulty\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = "--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--disable-pip-version-check"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder, PACKAGE], check=True)
    (folder / "faulty.py").write_text(FAULTY)
    (record := folder / "faulty-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
    (record / "entry_points.txt").write_text(FAULTY_POINTS)
    return folder


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


async def test_a_scheduler_loads_it_by_entry_point_and_outlives_faulty_ones(cluster, installed, tmp_path):
    async def fault(words):
        async def shown():
            _, report = await cluster.scheduler.readyz()
            return any(words in each["message"] for each in report["faults"])

        await eventually(shown, words)

    conf, text = tmp_path / "scheduler.conf", (PACKAGE / "scheduler.conf.sample").read_text()
    conf.write_text(text + "  - name: faulty\n")
    await cluster.create(node("a", labels={HEALTH: "failed"}), node("b", labels={HEALTH: "degraded"}), node("c"))
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    repair = pod("repair", "work", cpu=1, labels={"example.com/repair": ""}, nodeSelector={HEALTH: "failed"})
    await cluster.create(pod_group("work", 1), pod("first", "work", cpu=1), repair)
    await eventually(cluster.placements, equals={"first": "c", "repair": "a"})
    await fault("plugin faulty failed in begin_cycle: RuntimeError('boom')")
    await fault("gang of package faulty (faulty:Faulty) is not used")
    assert await cluster.scheduler.metric("pumice_extension_failures_total", extension="plugin faulty")

    conf.write_text(text + "  - name: absent\n")
    await fault("absent cannot be loaded from package faulty (absent:Absent): ModuleNotFoundError")
    await eventually(lambda: cluster.phase(POD, "first"), equals="Running")
    await cluster.patch(NODE, "c", {"metadata": {"labels": {HEALTH: "failed"}}})
    await eventually(cluster.placements, equals={"repair": "a"})
    await cluster.create(pod("second", "work", cpu=1))
    await eventually(cluster.placements, equals={"second": "b", "repair": "a"})


def test_a_simulation_runs_it(installed, tmp_path):
    objects = [node("a", labels={HEALTH: "failed"}), job("train", task("worker", 1, cpu=1))]
    (cluster := tmp_path / "cluster.yaml").write_text(yaml.safe_dump_all(objects))
    command = "simulate", "-f", cluster, "--scheduler-conf", PACKAGE / "scheduler.conf.sample", "-o", "json"
    result = subprocess.run([sys.executable, "-c", PUMICE, *command], capture_output=True, text=True, check=True)
    assert "1 node(s) failed their health check" in result.stdout
