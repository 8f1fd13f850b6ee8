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
from pumice_sandbox.cgroups.machine import NODES_FOLDER
from pumice_sandbox.clusters import about, open_clusters
from pumice_sandbox.control_plane import CONTEXT
from pumice_sandbox.errors import Interrupted, SandboxError
from pumice_sandbox.options import SandboxOptions
from pumice_sandbox.processes import LOOPBACK
from pumice_sandbox.progress import Progress
from pumice_sandbox.sandbox import Sandbox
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
        async with open_clusters(programs, options, starter, background.state_folder()) as clusters:
            records = [_record(name, sandbox, options) for name, sandbox in clusters.items()]
            record = background.Record(os.getpid(), records[0].kubeconfig, str(programs), records[0].logs, records)
            record.write(lock)
            starter.send(ready=asdict(record))
            while True:
                await asyncio.sleep(_CHECK_SECONDS)
                for name, sandbox in clusters.items():
                    _supervise(name, sandbox, options)


def _record(name: str, sandbox: Sandbox, options: SandboxOptions) -> background.ClusterRecord:
    plane, own = sandbox.control_plane, options.clusters[name]
    return background.ClusterRecord(
        name,
        plane.url,
        plane.processes["kube-apiserver"].pid,
        str(plane.kubeconfig),
        context=name if options.members else CONTEXT,
        logs=str(plane.workspace.logs),
        services={service.title: service.health_address for service in sandbox.services},
        node_files=str(plane.workspace.folder / NODES_FOLDER) if own.has_cgroups else "",
        prometheus=f"http://{LOOPBACK}:{own.prometheus_port}" if own.prometheus_port else "",
    )


def _supervise(name: str, sandbox: Sandbox, options: SandboxOptions) -> None:
    """Restart a service that ends, as its Deployment would. Without a control plane there is nothing to keep."""
    try:
        sandbox.control_plane.check_running()
    except SandboxError as error:
        raise about(name, error, options) from error
    for service in sandbox.services:
        if (code := service.process.exit_code) is not None:
            log.warning("restarting a service", cluster=name, service=service.title, exit_code=code)
            service.relaunch()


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
