"""One container of a pod, through all its restarts."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pumice.api.objects import JsonObject, format_time
from pumice_sandbox.containers.output import Output
from pumice_sandbox.containers.process import ContainerProcess, Exit, Launch
from pumice_sandbox.containers.sources import CannotStart
from pumice_sandbox.containers.status import Role, waiting
from pumice_sandbox.pod_life import back_off, is_restarted, terminated

_RETRY_SECONDS = 1
_NEVER_RAN = {"exitCode": 137, "reason": "ContainerStatusUnknown", "message": "The pod ended before this could run"}


class Container:
    def __init__(self, spec: JsonObject, role: Role, state: JsonObject, changed: Callable[[], None]) -> None:
        self.spec = spec
        self.role = role
        self.state = state
        self.last_state: JsonObject = {}
        self.restarts = 0
        self.output: Output | None = None
        self.last_output: Output | None = None  # of the run that `last_state` describes
        self.started = asyncio.Event()  # or given up
        self._changed = changed
        self._process: ContainerProcess | None = None
        self._stopping = asyncio.Event()

    @property
    def succeeded(self) -> bool:
        return bool(self.state.get("terminated", {}).get("exitCode") == 0)

    def status(self) -> JsonObject:
        running = "running" in self.state
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "state": self.state,
            "lastState": self.last_state,
            "restartCount": self.restarts,
            "started": running,
            "ready": self.succeeded if self.role is Role.INIT else running,
        }

    def enter(self, state: JsonObject) -> None:
        if state != self.state:
            self.state = state
            self._changed()

    async def run(self, prepare: Callable[[JsonObject], Awaitable[Launch]], restart_policy: str) -> None:
        """Return when it has ended for good, or was stopped."""
        while not self._stopping.is_set():
            try:
                launch = await prepare(self.spec)
                if self._stopping.is_set():
                    return
                ended = await self._run_once(ContainerProcess(launch))
            except (CannotStart, OSError) as fault:
                self.enter(waiting(getattr(fault, "reason", "CreateContainerError"), str(fault)))
                await self._pause(_RETRY_SECONDS)
                continue
            if self._stopping.is_set() or not is_restarted(restart_policy, ended["terminated"]["exitCode"]):
                self.enter(ended)
                return
            self.last_state, self.last_output = ended, self.output
            seconds = back_off(self.restarts)
            self.enter(waiting("CrashLoopBackOff", f"back-off {seconds}s restarting container {self.spec['name']}"))
            await self._pause(seconds)

    def stop(self) -> None:
        """Ask it to end, and start it no more."""
        if self._process and not self._stopping.is_set():
            self._process.terminate()
        self._stopping.set()
        self.started.set()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
        self.stop()

    def give_up(self) -> None:
        """The pod was stopped before this had ended for good."""
        if "terminated" not in self.state:
            self.enter(self.last_state or {"terminated": _NEVER_RAN})

    async def _run_once(self, process: ContainerProcess) -> JsonObject:
        began = format_time(time.time())
        if self.output is not None:
            self.restarts += 1
        self._process, self.output = process, process.output
        self.enter({"running": {"startedAt": began}})
        self.started.set()
        try:
            return _ended(await process.wait(), began)
        finally:
            self._process = None

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def _ended(how: Exit, began: str) -> JsonObject:
    state = terminated(how.code, began, time.time())
    if how.start_error:
        state["terminated"] |= {"reason": "StartError", "message": how.start_error}
    return state
