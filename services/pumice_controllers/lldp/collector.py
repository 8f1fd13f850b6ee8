"""The program pumice-lldp-collector."""

import asyncio
import os
import signal
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import structlog

from pumice.api.kinds import NODE
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import KubeError
from pumice.runtime.flags import Flags
from pumice.runtime.logs import configure_logging
from pumice_controllers.lldp.lldpctl import parse_lldpctl
from pumice_controllers.lldp.record import NEIGHBORS, format_record

log = structlog.get_logger()

_LLDPCTL_SECONDS = 20
_REWRITE_SECONDS = 3600
# A restart also mounts lldpd's socket anew, which lldpd replaces whenever it starts.
_MOST_FAILURES = 3


def collector_flags() -> Flags:
    flags = Flags("pumice-lldp-collector", "Records on a Node which switches lldpd sees, for RoCE discovery.")
    flags.text("--node-name", None, "the Node to write to; else $KUBE_NODE_NAME")
    flags.text("--lldpctl", "lldpctl", "the program to ask")
    flags.text("--socket", None, "lldpd's control socket, if it is not in its usual place")
    flags.text("--input", None, "read lldpctl's JSON from this file instead; - reads standard input, once")
    flags.duration("--interval", "1m", "time between two readings")
    flags.boolean("--once", False, "record one reading, and exit with 1 if it shows no switch")
    flags.boolean("--print", False, "print one record instead of writing it; needs no cluster")
    flags.text("--kubeconfig", None, "kubeconfig file; else $KUBECONFIG, the pod's service account or ~/.kube/config")
    flags.text("--logging-format", "text", "form of log lines", choices=["text", "json"])
    return flags


def main() -> NoReturn:
    options = collector_flags().parse()
    configure_logging(log_format=options.logging_format)
    try:
        with suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(_collect(options))
    except (ValueError, KubeError) as error:
        log.error("cannot go on", error=str(error))
        raise SystemExit(1) from None
    raise SystemExit(0)


class _NoSwitch(ValueError):
    def __init__(self) -> None:
        super().__init__("lldpctl lists no switch, so the node keeps the record that it has")


async def _collect(options: Namespace) -> None:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    if options.print:
        sys.stdout.write(await _read_record(options) + "\n")
        return
    if not (node := options.node_name or os.environ.get("KUBE_NODE_NAME")):
        raise ValueError("name the Node with --node-name or $KUBE_NODE_NAME")
    if options.interval <= 0:
        raise ValueError("--interval must be above 0")
    async with Client(load_cluster(options.kubeconfig, None), agent="pumice-lldp-collector") as client:
        if options.once or options.input == "-":
            await _write(client, node, await _read_record(options))
        else:
            await _follow(client, node, options)


async def _follow(client: Client, node: str, options: Namespace) -> NoReturn:
    written, written_at, failures, complaint = "", 0.0, 0, ""
    while True:
        try:
            record = await _read_record(options)
            failures = 0
            if record != written or time.monotonic() - written_at > _REWRITE_SECONDS:
                await _write(client, node, record)
                written, written_at = record, time.monotonic()
            complaint = ""
        except (ValueError, KubeError) as error:
            failures = 0 if isinstance(error, _NoSwitch | KubeError) else failures + 1
            if failures == _MOST_FAILURES:
                raise
            if complaint != (complaint := str(error)):
                log.warning("nothing recorded; will retry", error=complaint)
        await asyncio.sleep(options.interval)


async def _write(client: Client, node: str, record: str) -> None:
    await client.patch(NODE, Key("", node), {"metadata": {"annotations": {NEIGHBORS: record}}})
    log.info("neighbours recorded", node=node, record=record)


async def _read_record(options: Namespace) -> str:
    try:
        output = _read_file(options.input) if options.input else await _ask(options.lldpctl, options.socket)
    except TimeoutError:
        raise ValueError(f"{options.lldpctl} did not answer within {_LLDPCTL_SECONDS} s") from None
    except OSError as error:
        what = f"read {options.input}" if options.input else f"run {options.lldpctl}"
        raise ValueError(f"cannot {what}: {error.strerror}") from None
    if not (neighbors := parse_lldpctl(output)):
        raise _NoSwitch
    return format_record(neighbors)


def _read_file(path: str) -> bytes:
    return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()


async def _ask(lldpctl: str, socket: str | None) -> bytes:
    arguments = ["-f", "json", *(["-u", socket] if socket else [])]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(lldpctl, *arguments, stdout=pipe, stderr=pipe)
    try:
        output, errors = await asyncio.wait_for(process.communicate(), _LLDPCTL_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise ValueError(f"{lldpctl} exited with {process.returncode}: {errors.decode(errors='replace').strip()[:300]}")
    return output
