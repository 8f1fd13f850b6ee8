"""Runs one pod: its volumes, then its init containers and sidecars in order, then its containers."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import structlog

from pumice.api.kinds import POD
from pumice.api.objects import JsonObject, Key, format_time
from pumice.kube.client import Client
from pumice.kube.events import EventRecorder, Subject
from pumice_sandbox.containers.container import Container, Surroundings
from pumice_sandbox.containers.machine import Machine
from pumice_sandbox.containers.names import Record, hosts_file
from pumice_sandbox.containers.process import Launch
from pumice_sandbox.containers.projection import is_projection
from pumice_sandbox.containers.sources import CannotStart, Sources
from pumice_sandbox.containers.status import Role, pod_status, waiting
from pumice_sandbox.containers.tokens import Tokens
from pumice_sandbox.containers.volumes import CREATING, Volumes
from pumice_sandbox.guard import remove_tree
from pumice_sandbox.processes import LOOPBACK
from pumice_sandbox.tasks import in_background

_REFRESH_SECONDS = 1

log = structlog.get_logger()


class RunningPod:
    def __init__(
        self,
        manifest: JsonObject,
        address: str,
        machine: Machine,
        client: Client,
        events: EventRecorder,
        changed: Callable[[], None],
    ) -> None:
        self.manifest = manifest
        self.uid: str = manifest["metadata"]["uid"]
        self.address = address
        self.finished = False
        self.reported: JsonObject = {}
        self._machine, self._changed = machine, changed
        self._folder = machine.folder / "pods" / self.uid
        self._volumes = Volumes(self._folder / "volumes", machine.folder, Tokens(client))
        self._stopping = False
        self._status: JsonObject = {
            "startTime": format_time(time.time()),
            "podIP": address,
            "podIPs": [{"ip": address}],
            "hostIP": LOOPBACK,
            "hostIPs": [{"ip": LOOPBACK}],
        }
        early = manifest["spec"].get("initContainers", ())
        roles = [(spec, Role.SIDECAR if spec.get("restartPolicy") == "Always" else Role.INIT) for spec in early]
        roles += [(spec, Role.MAIN) for spec in manifest["spec"]["containers"]]
        state = waiting("PodInitializing" if early else CREATING)
        warn = partial(events.warning, Subject(POD, Key.of(manifest), self.uid))
        around = Surroundings(address, manifest["spec"]["terminationGracePeriodSeconds"], changed, warn)
        self.containers = {spec["name"]: Container(spec, role, state, around) for spec, role in roles}
        self._folder.mkdir(parents=True)
        (self._folder / "hosts").touch()
        self._task = asyncio.create_task(self._run())

    def current(self) -> JsonObject:
        """The pod with the status that it really has, which the API server may not know yet."""
        statuses = [(container.role, container.status()) for container in self.containers.values()]
        self._status = pod_status(statuses, self.finished, self._status, time.time())
        return {**self.manifest, "status": self._status}

    def write_hosts(self, known: Iterable[Record]) -> None:
        """In place and never shorter, because the file is mounted and may be read at this moment."""
        with (self._folder / "hosts").open("r+b") as file:
            file.write(hosts_file(self.current(), known).encode().ljust(os.fstat(file.fileno()).st_size, b"\n"))

    def stop(self, grace_seconds: float) -> None:
        """Sidecars are stopped after the others have ended. Of several grace periods, the first to end counts."""
        self._stopping = True
        for container in self.containers.values():
            if container.role is not Role.SIDECAR or not container.started.is_set():
                container.stop()
        self._kill_after(grace_seconds)

    async def close(self) -> None:
        """Kill whatever still runs, and remove its files."""
        self._task.cancel()
        await asyncio.wait([self._task])
        remove_tree(self._folder)

    def _having(self, *roles: Role) -> list[Container]:
        return [container for container in self.containers.values() if container.role in roles]

    def _kill_after(self, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(seconds, self._kill)
        self._task.add_done_callback(lambda _: timer.cancel())

    def _kill(self) -> None:
        for container in self.containers.values():
            container.kill()

    async def _run(self) -> None:
        try:
            await self._run_containers()
        except Exception:  # whatever is wrong, the pod must end and say so
            log.exception("cannot run a pod", pod=self.manifest["metadata"]["name"])
            self._status |= {"reason": "SandboxError", "message": "The sandbox could not run it; see sandbox.log."}
            self._stopping = True
        if self._stopping:
            for container in self.containers.values():
                container.give_up()
        self.finished = True
        self._changed()

    async def _run_containers(self) -> None:
        spec = self.manifest["spec"]
        async with in_background(self._refresh_volumes()), asyncio.TaskGroup() as tasks:
            sidecars = []
            for container in self._having(Role.INIT, Role.SIDECAR):
                if container.role is Role.SIDECAR:
                    sidecars.append((container, tasks.create_task(container.run(self._prepare, "Always"))))
                    await container.started.wait()
                    continue
                await container.run(self._prepare, "Never" if spec["restartPolicy"] == "Never" else "OnFailure")
                if not container.succeeded:
                    break
            else:
                mains = self._having(Role.MAIN)
                await asyncio.wait(
                    [tasks.create_task(each.run(self._prepare, spec["restartPolicy"])) for each in mains]
                )
            if not self._stopping:
                self._kill_after(spec["terminationGracePeriodSeconds"])
            for container, task in reversed(sidecars):
                container.stop()
                await task

    async def _prepare(self, container: JsonObject) -> Launch:
        return self._machine.launch_of(container, await self._sync_volumes(), self._volumes, self._folder)

    async def _sync_volumes(self) -> Sources:
        sources = Sources(self.current(), self._machine.find_source)
        await self._volumes.sync(sources)
        return sources

    async def _refresh_volumes(self) -> None:
        while any(map(is_projection, self.manifest["spec"].get("volumes", ()))):
            await asyncio.sleep(_REFRESH_SECONDS)
            with suppress(CannotStart):  # the files stay as they were
                await self._sync_volumes()
