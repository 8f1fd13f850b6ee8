"""Runs one soak, and exits with 1 if a promise was broken."""

import argparse
import asyncio
import logging
import random
import shutil
import tempfile
import time
import traceback
from pathlib import Path

import structlog
import uvloop

from e2e.chaos import checks, report
from e2e.chaos.soak import Soak
from e2e.chaos.stage import Stage
from pumice.api.duration import parse_duration
from pumice.api.objects import format_micro_time
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.processes import Workspace
from pumice_sandbox.programs import find_programs
from pumice_sandbox.tasks import in_background

_PROGRESS_SECONDS = 15


async def show_progress(soak):
    started = time.monotonic()
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        print(f"{time.monotonic() - started:4.0f} s  {report.progress(soak)}", flush=True)


async def run_soak(workspace, seed, seconds, journal):
    control_plane = ControlPlane(workspace, find_programs())
    await control_plane.start()
    async with control_plane.client() as client, Stage(control_plane, client).set_up() as stage:
        soak = Soak(stage, seed, seconds, journal)
        try:
            async with in_background(show_progress(soak)):
                await soak.run()
        except Exception:
            await report.keep_evidence(soak, workspace.logs)
            raise
        finally:
            print("\n".join(report.summary(soak)))


def explain(error):
    if isinstance(error, ExceptionGroup):
        return "\n".join(map(explain, error.exceptions))
    return str(error) if isinstance(error, checks.Broken) else "".join(traceback.format_exception(error))


def main():
    parser = argparse.ArgumentParser(prog="python -m e2e.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(1, 10**6), help="default: a random one")
    parser.add_argument("--duration", type=parse_duration, default="10m", help="how long faults go on; default 10m")
    options = parser.parse_args()
    print(f"Seed {options.seed}, with faults for about {options.duration:.0f} s", flush=True)
    with Workspace() as workspace, (workspace.logs / "soak.log").open("w", buffering=1) as log:
        structlog.configure(logger_factory=structlog.WriteLoggerFactory(log))  # for the simulated kubelets
        logging.basicConfig(stream=log)

        def journal(line):
            print(format_micro_time(time.time()), line, file=log)

        try:
            uvloop.run(run_soak(workspace, options.seed, options.duration, journal))
        except KeyboardInterrupt:
            raise SystemExit("\nInterrupted.") from None
        except Exception as error:
            kept = Path(tempfile.mkdtemp(prefix=f"pumice-chaos-{options.seed}-"))
            shutil.copytree(workspace.logs, kept, dirs_exist_ok=True)
            again = f"make chaos SEED={options.seed} DURATION={options.duration:.0f}s"
            raise SystemExit(f"\nFAILED: {explain(error)}\nThe logs are in {kept}. To run it again: {again}") from None
    print(f"\nPassed, with seed {options.seed}.")


main()
