"""One container of a pod, through all its restarts."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from pumice.api.objects import JsonObject, format_time
from pumice_sandbox.containers.actions import Target
from pumice_sandbox.containers.output import Output
from pumice_sandbox.containers.probes import Health, Warn
from pumice_sandbox.containers.process import ContainerProcess, Exit, Launch
from pumice_sandbox.containers.sources import CannotStart
from pumice_sandbox.containers.status import Role, waiting
from pumice_sandbox.pod_life import back_off, is_restarted, terminated
from pumice_sandbox.tasks import in_background

_RETRY_SECONDS = 1
_NEVER_RAN = {"exitCode": 137, "reason": "ContainerStatusUnknown", "message": "The pod ended before this could run"}


@dataclass(frozen=True)
class Surroundings:
    """What a container knows of its pod."""

    address: str
    grace_seconds: float
    changed: Callable[[], None]
    warn: Warn


class Container:
    def __init__(self, spec: JsonObject, role: Role, state: JsonObject, pod: Surroundings) -> None:
        self.spec = spec
        self.role = role
        self.state = state
        self.last_state: JsonObject = {}
        self.restarts = 0
        self.output: Output | None = None
        self.last_output: Output | None = None  # of the run that `last_state` describes
        self.started = asyncio.Event()  # or given up
        self._pod = pod
        self._process: ContainerProcess | None = None
        self._health: Health | None = None
        self._unhealthy = False  # why the last run ended
        self._stopping = asyncio.Event()

    @property
    def succeeded(self) -> bool:
        return bool(self.state.get("terminated", {}).get("exitCode") == 0)

    def status(self) -> JsonObject:
        health = self._health
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "state": self.state,
            "lastState": self.last_state,
            "restartCount": self.restarts,
            "started": bool(health and health.started),
            "ready": self.succeeded if self.role is Role.INIT else bool(health and health.ready),
        }

    def enter(self, state: JsonObject) -> None:
        if state != self.state:
            self.state = state
            self._pod.changed()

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
            failed = ended["terminated"]["exitCode"] or self._unhealthy
            if self._stopping.is_set() or not is_restarted(restart_policy, failed):
                self.enter(ended)
                return
            self.last_state, self.last_output = ended, self.output
            seconds = back_off(self.restarts)
            self.enter(waiting("CrashLoopBackOff", f"back-off {seconds}s restarting container {self.spec['name']}"))
            await self._pause(seconds)

    def stop(self) -> None:
        """Ask it to end, and start it no more."""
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
        self._health = health = Health(Target(self.spec, self._pod.address, process), self._note_health, self._pod.warn)
        self._unhealthy = False
        self.enter({"running": {"startedAt": began}})
        self._note_health()
        try:
            async with in_background(health.follow_readiness(), self._end_when_due(process, health)):
                return _ended(await process.wait(), began)
        finally:
            self._process = self._health = None

    def _note_health(self) -> None:
        if self._health and self._health.started:
            self.started.set()
        self._pod.changed()

    async def _end_when_due(self, process: ContainerProcess, health: Health) -> None:
        """When it is stopped, its pod keeps the time. When it is unhealthy, this does."""
        async with asyncio.TaskGroup() as tasks:
            failure, stop = tasks.create_task(health.until_unhealthy()), tasks.create_task(self._stopping.wait())
            await asyncio.wait([failure, stop], return_when=asyncio.FIRST_COMPLETED)
            stop.cancel()
            if failure.done():
                self._unhealthy = True
                grace = failure.result().get("terminationGracePeriodSeconds", self._pod.grace_seconds)
                tasks.create_task(_kill_after(grace, process))
            failure.cancel()
            await health.run_hook("preStop")
            process.terminate()

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


async def _kill_after(seconds: float, process: ContainerProcess) -> None:
    await asyncio.sleep(seconds)
    process.kill()


def _ended(how: Exit, began: str) -> JsonObject:
    state = terminated(how.code, began, time.time())
    if how.start_error:
        state["terminated"] |= {"reason": "StartError", "message": how.start_error}
    return state
