"""Records one warning event for a job that asks for what the configuration does not do."""

import time
from hashlib import sha256

from pumice.api.kinds import EVENT, POD_GROUP
from pumice.api.objects import JsonObject, Key, format_time
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.wishes import Unhonoured
from pumice_scheduler.shell.caches import GroupView
from pumice_scheduler.shell.port import Port

REASON = "NotHonoured"
_PATIENCE_SECONDS = 1.0
_TOO_MANY_REQUESTS = 429


def install(port: Port) -> None:
    writer = WarningWriter(port.manager.client, port.caches.groups, port.manager.events.component)
    port.errands[Unhonoured] = writer.take
    port.manager.add(writer)


class WarningWriter(Controller):
    """The event's name follows from the group and the text, so that a new leader adds no second one."""

    def __init__(self, client: Client, groups: Informer[GroupView], component: str) -> None:
        super().__init__("configuration-warnings", self._write, core=False)
        self._client, self._groups, self._component = client, groups, component
        self._unwritten: dict[Key, list[Unhonoured]] = {}

    def take(self, warning: Unhonoured) -> None:
        self._unwritten.setdefault(warning.group, []).append(warning)
        self.enqueue(warning.group)

    async def _write(self, key: Key) -> Result:
        while self._unwritten.get(key):
            await self._client.writes.lull(_PATIENCE_SECONDS)
            warning, group = self._unwritten[key][0], self._groups.entry(key)
            if group and group.uid == warning.uid:
                await self._create(warning)
            del self._unwritten[key][0]
        self._unwritten.pop(key, None)
        return Result.done()

    async def _create(self, warning: Unhonoured) -> None:
        try:
            await self._client.create(EVENT, self._manifest(warning))
        except ApiError as error:
            # It exists already, or its namespace is going: trying again changes neither.
            if error.code >= 500 or error.code == _TOO_MANY_REQUESTS:
                raise

    def _manifest(self, warning: Unhonoured) -> JsonObject:
        (namespace, name), now = warning.group, format_time(time.time())
        digest = sha256(f"{warning.uid} {warning.message}".encode()).hexdigest()[:16]
        subject = {"apiVersion": POD_GROUP.api_version, "kind": POD_GROUP.kind, "uid": warning.uid}
        return {
            "apiVersion": EVENT.api_version,
            "kind": EVENT.kind,
            "metadata": {"namespace": namespace, "name": f"{name[:200].rstrip('.-')}.{digest}"},
            "involvedObject": {**subject, "namespace": namespace, "name": name},
            "type": "Warning",
            "reason": REASON,
            "message": warning.message,
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
