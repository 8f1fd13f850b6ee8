"""Warns a job that asks for what the configuration does not do: once on its PodGroup, and once on its owner."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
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
    """The event's name follows from its subject and its text, so that a new leader adds no second one."""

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
                await self._tell(warning)
            del self._unwritten[key][0]
        self._unwritten.pop(key, None)
        return Result.done()

    async def _tell(self, warning: Unhonoured) -> None:
        namespace, name = warning.group
        subjects = [{"apiVersion": POD_GROUP.api_version, "kind": POD_GROUP.kind, "name": name, "uid": warning.uid}]
        with _unless_refused():
            # People look at what they submitted. Warnings are rare, so no cache keeps the owners.
            owners = (await self._client.get(POD_GROUP, warning.group))["metadata"].get("ownerReferences") or ()
            subjects += [{field: each[field] for field in subjects[0]} for each in owners if each.get("controller")]
        for subject in subjects:
            with _unless_refused():
                await self._client.create(EVENT, self._manifest(namespace, subject, warning.message))

    def _manifest(self, namespace: str, subject: JsonObject, message: str) -> JsonObject:
        digest, now = sha256(f"{subject['uid']} {message}".encode()).hexdigest()[:16], format_time(time.time())
        return {
            "apiVersion": EVENT.api_version,
            "kind": EVENT.kind,
            "metadata": {"namespace": namespace, "name": f"{subject['name'][:200].rstrip('.-')}.{digest}"},
            "involvedObject": {**subject, "namespace": namespace},
            "type": "Warning",
            "reason": REASON,
            "message": message,
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }


@contextmanager
def _unless_refused() -> Iterator[None]:
    """The event exists already, or its group or namespace is going: trying again changes neither."""
    try:
        yield
    except ApiError as error:
        if error.code >= 500 or error.code == _TOO_MANY_REQUESTS:
            raise
