"""Types a page's commands one by one, in a folder that is like a clone and a home that is nobody's."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from e2e.manual.pages import ROOT
from e2e.support import eventually
from e2e.support.commands import COMMAND_SECONDS, PUMICE
from pumice_sandbox.processes import LOOPBACK, free_port

# Any other program is not found, so a new command that would reach beyond this machine fails and is not run.
_FROM_THIS_MACHINE = ("base64", "cat", "grep", "sed")
_OUR_OWN = ("pumice", "pumice-descheduler", "pumice-lldp-collector", "pumice-scheduler", "vcctl")
_OFFLINE = ("--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--disable-pip-version-check")
_LOCAL_HOUR = 10  # whenever the test runs, since a time that is past midnight is printed with its day
_NO_CLUSTER = {
    "current-context": "none",
    "contexts": [{"name": "none", "context": {"cluster": "none"}}],
    "clusters": [{"name": "none", "cluster": {"server": f"http://{LOOPBACK}:0"}}],
}
_KEEP_STATE = '{ export -p; declare -f; printf "cd %q\\n" "$PWD"; } | grep -v "^declare -x PATH=" > "$STATE"'


@dataclass(frozen=True)
class Command:
    text: str
    shown: str = ""


def commands_of(block):
    """In a `console` block each starts with `$ `, and what it prints follows."""
    lines, prompt = block.text.splitlines(keepends=True), "$ " if block.language == "console" else ""
    while lines:
        assert lines[0].startswith(prompt), f"{lines[0]!r} follows no command"
        text, shown = lines.pop(0).removeprefix(prompt), ""
        while not _is_whole(text):
            assert lines, f"{text!r} is not a whole command"
            text += lines.pop(0)
        while prompt and lines and not lines[0].startswith(prompt):
            shown += lines.pop(0)
        if text.partition("#")[0].strip():
            yield Command(text.strip(), shown)


def _is_whole(text):
    return not (text.endswith("\\\n") or subprocess.run(["bash", "-nc", text], capture_output=True).stderr)


class Terminal:
    def __init__(self, shell, helm, programs, bubblewrap):
        self.shell, self.helm = shell, helm
        self.folder = shell.home / "pumice"
        self._bin, self._state = shell.temporary / "bin", shell.temporary / "state"
        # A fixed port may be another program's.
        self._ports = {"9090": str(free_port()), "10258": str(free_port()), "11251": str(free_port())}
        self._make_clone()
        site = shell.temporary / "site"
        self._bin.mkdir()
        self._path = os.pathsep.join([os.environ["PATH"], str(bubblewrap.parent), str(self._bin)])
        for name in _FROM_THIS_MACHINE:
            self.offer(name, shutil.which(name))
        for name in _OUR_OWN:
            self.offer(name, PUMICE.with_name(name))
        self.offer("kubectl", programs / "kubectl")
        self.offer("helm", helm.program)
        self.offer("make", "make", "--old-file=.venv/installed-all", "--old-file=.venv/installed-dev")
        self.offer("pip", sys.executable, "-m", "pip", after=(*_OFFLINE, f"--target={site}"))
        (nowhere := shell.temporary / "kubeconfig").write_text(yaml.safe_dump(_NO_CLUSTER))
        foreign = "HELM", "MAKE", "ARGS"  # make exports the ARGS of `make test`
        inherited = {name: value for name, value in shell.environment.items() if not name.startswith(foreign)}
        own = {"STATE": self._state, "KUBECONFIG": nowhere, "PUMICE_HELM": helm.program, "PYTHONPATH": site}
        own |= {"KUBECACHEDIR": shell.home / ".kube" / "cache", "PATH": self._bin, "COLUMNS": 120}
        own["TZ"] = f"READER{time.gmtime().tm_hour - _LOCAL_HOUR}"
        self._environment = inherited | {name: str(value) for name, value in own.items()}
        self.open()

    def _make_clone(self):
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        for path in self.folder.glob("examples/descheduler/*"):
            path.write_text(self.with_own_ports(path.read_text()))
        for name in ("Dockerfile", "Makefile", "pyproject.toml", "charts", "crds", "hack", "e2e", "tests"):
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / ".venv").symlink_to(sys.prefix)

    def with_own_ports(self, text):
        return re.sub(r"(?<=[: ])\d{4,5}\b", lambda match: self._ports.get(match[0], match[0]), text)

    def offer(self, name, *command, after=()):
        """Put a program on the PATH."""
        before, after = shlex.join(map(str, command)), shlex.join(after)
        (self._bin / name).write_text(f'#!/bin/sh\nPATH={shlex.quote(self._path)} exec {before} "$@" {after}\n')
        (self._bin / name).chmod(0o755)

    def open(self, kubeconfig=None):
        """Start afresh, as the reader of another page would."""
        self._state.write_text(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}\n" if kubeconfig else "")

    def write(self, name, *documents):
        (self.folder / name).write_text(yaml.safe_dump_all(documents, sort_keys=False))

    def _start(self, text, **streams):
        script = f'set -aeo pipefail; . "$STATE"\n{text}\n{_KEEP_STATE}'
        return subprocess.Popen(
            [shutil.which("bash"), "-c", script],
            cwd=self.folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **streams,
        )

    async def run(self, text):
        """Returns the exit code and both outputs. Variables, functions and the working folder last."""
        process = self._start(text, stdout=subprocess.PIPE)
        try:
            printed, _ = await asyncio.to_thread(process.communicate, timeout=COMMAND_SECONDS)
        finally:
            _end(process)
        return process.returncode, printed

    async def output(self, text):
        code, printed = await self.run(text)
        assert code == 0, printed
        return printed

    async def run_until(self, text, sign):
        """For a command that goes on until it is stopped. Returns what it has printed."""
        log = self.shell.temporary / "printed"
        with log.open("w") as stream:
            process = self._start(text, stdout=stream)
        try:
            await eventually(lambda: sign in log.read_text() or process.poll() is not None, sign, seconds=120)
        finally:
            _end(process)
        assert sign in log.read_text(), log.read_text()
        return log.read_text()

    async def arguments_of(self, program, text):
        """Run the command without this program. Returns the arguments of each call, and the working folder."""
        calls = self.shell.temporary / "calls"
        calls.write_text("")
        recorder = f'{program}() {{ {{ printf "%q " "$PWD" "$@"; echo; }} >> {shlex.quote(str(calls))}; }}'
        await self.output(f"{recorder}\n{text}\nwait; unset -f {program}")
        return [(Path(folder), words) for folder, *words in map(shlex.split, calls.read_text().splitlines())]


def _end(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
