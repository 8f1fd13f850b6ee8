"""The short form of `make chaos`: every kind of fault strikes once. PUMICE_SEED picks another history."""

import os
import subprocess
import sys
from pathlib import Path

from e2e.chaos.storm import FAULTS


def test_a_short_soak_keeps_every_promise(programs):
    command = [sys.executable, "-m", "e2e.chaos", f"--seed={os.environ.get('PUMICE_SEED', '1')}", "--duration=45s"]
    soak = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=False)
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert [name for name in FAULTS if name not in soak.stdout] == []
