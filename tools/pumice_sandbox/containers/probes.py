"""The probes and lifecycle hooks of one run of a container, by the kubelet's rules."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from pumice.api.objects import JsonObject
from pumice_sandbox.containers.actions import Target
from pumice_sandbox.containers.environment import expand

Warn = Callable[[str, str], None]  # records an event on the pod, from a reason and a message


@dataclass
class Streak:
    """Counts equal results in a row."""

    successes_needed: int
    failures_needed: int
    _last: bool | None = None
    _length: int = 0

    def verdict_after(self, succeeded: bool) -> bool | None:
        """None until there are enough of them."""
        self._length = self._length + 1 if succeeded == self._last else 1
        self._last = succeeded
        return succeeded if self._length >= (self.successes_needed if succeeded else self.failures_needed) else None


class Health:
    def __init__(self, target: Target, changed: Callable[[], None], warn: Warn) -> None:
        self._target, self._spec = target, target.container
        self._changed, self._warn = changed, warn
        self._began = time.monotonic()
        self._has_started = asyncio.Event()
        self._passes_readiness = "readinessProbe" not in self._spec
        if "startupProbe" not in self._spec and not self._hook("postStart"):
            self._has_started.set()

    @property
    def started(self) -> bool:
        return self._has_started.is_set()

    @property
    def ready(self) -> bool:
        return self.started and self._passes_readiness

    async def follow_readiness(self) -> None:
        if "readinessProbe" in self._spec:
            await self._has_started.wait()
            async for ready in self._verdicts("readiness"):
                if ready != self._passes_readiness:
                    self._passes_readiness = ready
                    self._changed()

    async def until_unhealthy(self) -> JsonObject:
        """Return the hook or probe that has failed for good, if one ever does."""
        if not await self.run_hook("postStart"):
            return self._hook("postStart")
        if "startupProbe" in self._spec and not await anext(self._verdicts("startup")):
            return self._condemned_by("startup")
        if not self.started:
            self._has_started.set()
            self._changed()
        if "livenessProbe" in self._spec:
            async for alive in self._verdicts("liveness"):
                if not alive:
                    return self._condemned_by("liveness")
        return await asyncio.Future[JsonObject]()

    async def run_hook(self, name: str) -> bool:
        """Say whether it succeeded, as one that is not there does."""
        if (hook := self._hook(name)) and (failure := await self._target.failure_of(hook)):
            self._warn(f"Failed{name[0].upper()}{name[1:]}Hook", f"{name} of {self._spec['name']} failed: {failure}")
            return False
        return True

    def _hook(self, name: str) -> JsonObject:
        return dict(self._spec.get("lifecycle", {}).get(name, {}))

    def _condemned_by(self, kind: str) -> JsonObject:
        self._warn("Killing", f"Container {self._spec['name']} failed its {kind} probe")
        return dict(self._spec[f"{kind}Probe"])

    async def _verdicts(self, kind: str) -> AsyncIterator[bool]:
        probe = self._spec[f"{kind}Probe"]
        if "exec" in probe:
            stated = {each["name"]: each.get("value", "") for each in self._spec.get("env", ())}
            probe = {**probe, "exec": {"command": [expand(word, stated) for word in probe["exec"]["command"]]}}
        streak = Streak(probe["successThreshold"], probe["failureThreshold"])
        due = self._began + probe.get("initialDelaySeconds", 0)
        while True:
            await asyncio.sleep(due - time.monotonic())
            due = time.monotonic() + probe["periodSeconds"]
            if failure := await self._target.failure_of(probe, probe["timeoutSeconds"]):
                self._warn("Unhealthy", f"{kind.capitalize()} probe of {self._spec['name']} failed: {failure}")
            if (verdict := streak.verdict_after(not failure)) is not None:
                yield verdict
