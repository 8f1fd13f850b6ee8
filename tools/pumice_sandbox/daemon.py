"""The process behind `pumice sandbox up`: `python -m pumice_sandbox.daemon PROGRAMS OPTIONS`.

Until it is ready it reports to the command that started it, in lines of JSON on standard output.
"""

import asyncio
import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import structlog

from pumice.runtime.logs import configure_logging
from pumice_sandbox import background
from pumice_sandbox.errors import Interrupted, SandboxError
from pumice_sandbox.options import SandboxOptions
from pumice_sandbox.progress import Progress
from pumice_sandbox.sandbox import Sandbox, open_sandbox
from pumice_sandbox.tasks import run_until_signal

_CHECK_SECONDS = 2

log = structlog.get_logger()


class _Starter(Progress):
    """The command that waits for us. If it has died, the next message raises, and that stops the sandbox."""

    def send(self, **message: object) -> None:
        sys.stdout.write(json.dumps(message) + "\n")
        sys.stdout.flush()

    def step(self, text: str) -> None:
        self.send(step=text)


async def _serve(programs: Path, options: SandboxOptions, starter: _Starter) -> None:
    with background.take_lock() as lock:
        async with open_sandbox(programs, options, starter, parent=background.state_folder()) as sandbox:
            plane = sandbox.control_plane
            record = background.Record(os.getpid(), str(plane.kubeconfig), str(programs), str(plane.workspace.logs))
            record.write(lock)
            starter.send(ready=asdict(record))
            await _supervise(sandbox)


async def _supervise(sandbox: Sandbox) -> None:
    """Restart a service that ends, as its Deployment would. Without the control plane there is nothing to keep."""
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        sandbox.control_plane.check_running()
        for service in sandbox.services:
            if (code := service.process.exit_code) is not None:
                log.warning("restarting a service", service=service.name, exit_code=code)
                service.launch()


def main() -> None:
    configure_logging()
    starter = _Starter()
    try:
        run_until_signal(_serve(Path(sys.argv[1]), SandboxOptions.from_json(sys.argv[2]), starter))
    except Interrupted:
        log.info("sandbox stopped")
    except SandboxError as error:
        log.error("sandbox failed", error=str(error))
        with suppress(BrokenPipeError):
            starter.send(error=str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
