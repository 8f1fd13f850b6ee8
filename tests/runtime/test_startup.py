import subprocess
import sys

STOPPED_WHILE_IMPORTING = """
import signal
from pumice.runtime.startup import quick_imports
with quick_imports():
    signal.raise_signal(signal.SIGTERM)
raise SystemExit("went on")
"""


def test_sigterm_is_handled_before_the_event_loop_runs():
    assert subprocess.run([sys.executable, "-c", STOPPED_WHILE_IMPORTING]).returncode == 0
