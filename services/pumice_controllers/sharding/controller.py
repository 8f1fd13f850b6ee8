"""Keeps one NodeShard for each configured scheduler, and no others."""

from collections import Counter
from contextlib import suppress

import structlog

from pumice.api.kinds import NODE_SHARD
from pumice.api.objects import Key
from pumice.kube.errors import AlreadyExists, Conflict, NotFound
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice.runtime.metrics import LiveMetric
from pumice_controllers.caches import Caches
from pumice_controllers.config_file import ConfigFile
from pumice_controllers.nodes import CpuRequest, NodeView, differ_in
from pumice_controllers.sharding.assignment import Write, assign, settle, writes
from pumice_controllers.sharding.settings import FILE, AllocationRate, Settings, Warmup, parse_file

log = structlog.get_logger()

_ALL = Key("", "*")
_BATCH_SECONDS = 0.5
_SHORTEST_PERIOD = 0.1
_NODES = LiveMetric("pumice_shard_nodes", "Nodes that are assigned to a NodeShard", ["shard"])


class ShardingController(Controller):
    """It has a single key, since all shards are worked out over all nodes at once."""

    def __init__(self, name: str, caches: Caches, config_map: Key, flags: Settings) -> None:
        super().__init__(name, self.reconcile, core=False)
        self._client = caches.manager.client
        self._shards, self._nodes = caches.node_shards, caches.nodes
        self._file = ConfigFile(caches, config_map, FILE)
        self._flags = flags
        self._settings: Settings | None = None
        self._requested = Counter[str]()
        self.watch(self._file.cache, lambda _: [_ALL])
        self.watch(self._shards, lambda _: [_ALL])
        self.needs(self._nodes)
        self.needs(caches.cpu_requests)
        self._nodes.subscribe(self._node_changed)
        caches.cpu_requests.subscribe(self._request_changed)
        _NODES.read_from(lambda: [(key.name, len(nodes)) for key, nodes in self._shards.items()])

    def resync(self) -> None:
        self.enqueue(_ALL)

    def faults(self) -> list[Fault]:
        return list(self._file.faults)

    async def reconcile(self, _key: Key) -> Result:
        self._reload()
        if self._settings is None:
            return Result.done()
        nodes = {node.name: node for node in self._nodes.values()}
        stored = {key.name: members for key, members in self._shards.items()}
        shards = settle(assign(self._settings.schedulers, nodes.values(), self._requested), stored, nodes)
        for step in writes(shards, stored):
            await self._write(step)
        return Result.after(max(self._settings.period, _SHORTEST_PERIOD))

    def _reload(self) -> None:
        if (text := self._file.take_if_new()) is None:
            return
        try:
            # The flags count only until there has been a file.
            self._settings, notes = parse_file(text, self._flags) or (self._settings or self._flags, [])
        except ValueError as error:
            outcome = "the previous settings stay in force" if self._settings else "the shards stay as they are"
            notes = [f"{error}; {outcome}"]
        self._file.report(notes)

    async def _write(self, step: Write) -> None:
        entry = self._shards.entry(Key("", step.shard))
        if step.nodes is None:
            with suppress(NotFound):
                await self._client.delete(NODE_SHARD, Key("", step.shard), uid=entry.uid if entry else None)
            log.info("shard deleted", shard=step.shard)
            return
        spec = {"spec": {"nodesDesired": list(step.nodes)}}
        if entry:
            await self._shards.patch(entry, spec)
        else:
            head = {"apiVersion": NODE_SHARD.api_version, "kind": NODE_SHARD.kind, "metadata": {"name": step.shard}}
            try:
                await self._client.create(NODE_SHARD, head | spec)
            except AlreadyExists:
                raise Conflict(409, "Conflict", f"the cache of NodeShard {step.shard} lags") from None
        log.info("shard written", shard=step.shard, nodes=len(step.nodes))

    def _request_changed(self, _key: Key, old: CpuRequest | None, new: CpuRequest | None) -> None:
        for request, sign in ((old, -1), (new, 1)):
            if request:
                self._requested[request.node] += sign * request.cpu
                if not self._requested[request.node]:
                    del self._requested[request.node]
        policies = self._settings.policies if self._settings and self._settings.follow_nodes else ()
        if any(isinstance(policy, AllocationRate) for policy in policies):
            self.enqueue(_ALL, after=_BATCH_SECONDS)

    def _node_changed(self, _key: Key, old: NodeView | None, new: NodeView | None) -> None:
        if (settings := self._settings) and settings.follow_nodes:
            labels = (policy.warmup_label for policy in settings.policies if isinstance(policy, Warmup))
            if old is None or new is None or old.cpu != new.cpu or differ_in(labels, old, new):
                self.enqueue(_ALL, after=_BATCH_SECONDS)
