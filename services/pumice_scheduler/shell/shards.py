"""Writes which nodes this scheduler uses into the status of its NodeShard."""

import time
from argparse import Namespace
from contextlib import suppress

from pumice.api.kinds import NODE_SHARD
from pumice.api.objects import Key, format_time
from pumice.kube.client import Client
from pumice.kube.errors import Conflict, KubeError, NotFound
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice_scheduler.engine.facts.shards import ShardInfo, Sharding
from pumice_scheduler.plugins.shards import ShardStatus
from pumice_scheduler.shell.caches import Caches
from pumice_scheduler.shell.port import Port


def sharding_of(options: Namespace) -> Sharding | None:
    if (mode := options.scheduler_sharding_mode) == "none":
        return None
    return Sharding(Key("", options.scheduler_sharding_name), mode == "hard", tuple(options.scheduler_name))


def install(port: Port) -> None:
    if sharding := sharding_of(port.options):
        writer = ShardStatusWriter(port.manager.client, port.caches, sharding)
        port.tell(sharding)
        port.errands[ShardStatus] = writer.take
        port.manager.add(writer)


class ShardStatusWriter(Controller):
    def __init__(self, client: Client, caches: Caches, sharding: Sharding) -> None:
        super().__init__("shard-status", self._write, core=sharding.is_hard)
        self._client, self._pods, self._shards, self._key = client, caches.pods, caches.facts[ShardInfo], sharding.key
        self._wanted: ShardStatus | None = None
        self._error: KubeError | None = None
        self.needs(self._pods)
        self.needs(self._shards)

    def take(self, status: ShardStatus) -> None:
        self._wanted = status
        self.enqueue(self._key)

    def resync(self) -> None:
        self.enqueue(self._key)

    def faults(self) -> list[Fault]:
        name = f"NodeShard {self._key.name}"
        if self._shards.available and self._key not in self._shards:
            hint = "create it, or list its name in the sharding controller's configuration"
            return [Fault(f"{name} does not exist, so this scheduler has no nodes of its own", hint)]
        if self._error:
            hint = "allow the scheduler to patch nodeshards/status; until then it neither takes nor hands over nodes"
            return [Fault(f"cannot write the status of {name}: {self._error}", hint)]
        return []

    async def _write(self, key: Key) -> Result:
        wanted, self._error = self._wanted, None
        if wanted is None or wanted.is_shown or wanted.seen != self._shards.get(key):
            return Result.done()  # the engine answers each new version
        if wanted.in_use - wanted.seen.in_use:
            # The last owner has seen its binds to these nodes, but our own watch of pods may lag.
            await self._pods.feed.catch_up()
        lists = {"nodesInUse": wanted.in_use, "nodesToAdd": wanted.to_add, "nodesToRemove": wanted.to_remove}
        status = {field: sorted(names) or None for field, names in lists.items()}
        patch = {
            "metadata": {"resourceVersion": wanted.seen.version},
            "status": {**status, "lastUpdateTime": format_time(time.time())},
        }
        try:
            # Past the cache: the claim must come back through the watch, behind those that others made before it.
            with suppress(Conflict, NotFound):
                await self._client.patch(NODE_SHARD, key, patch, subresource="status")
        except KubeError as error:
            self._error = error
            raise
        return Result.done()
