"""The benchmark runs and reports. How fast anything is, is not tested."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_a_tiny_benchmark_reports_each_system():
    command = [sys.executable, "-m", "hack.bench", "drain", "jobs", "--nodes=4", "--pods=100", "--repeats=1"]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    rows = [[cell.strip() for cell in line.split("|")[1:3]] for line in result.stdout.splitlines() if "pods/s" in line]
    assert rows == [
        ["drain", "pumice"],
        ["drain", "ceiling"],
        ["drain", "kube-scheduler"],
        ["jobs", "pumice"],
        ["jobs", "ceiling"],
    ]
