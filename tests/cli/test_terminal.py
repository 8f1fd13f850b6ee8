import subprocess
import sys

FAILING_COMMAND = """
import structlog
from pumice_cli.terminal import log_errors_only

def fail(password):
    raise ValueError("no good")

log_errors_only()
structlog.get_logger().warning("routine")
try:
    fail("sesame".upper())
except ValueError:
    structlog.get_logger().exception("cannot run a pod")
"""


def test_an_error_is_logged_without_the_values_of_variables():
    logged = subprocess.run([sys.executable, "-c", FAILING_COMMAND], capture_output=True, text=True, check=True).stderr
    assert "ValueError: no good" in logged
    assert "SESAME" not in logged
    assert "routine" not in logged
