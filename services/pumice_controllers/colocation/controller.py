"""Annotates the pods that a ColocationConfiguration selects, and says in its status where it is in force."""

import asyncio
import math
import time
from collections.abc import Collection
from contextlib import suppress

from pumice.api.colocation_config_map import CONFIG_MAP_NAME, AgentConfig, ConfigError, read_config
from pumice.api.kinds import COLOCATION_CONFIGURATION, CONFIG_MAP
from pumice.api.objects import Key
from pumice.kube.errors import NotFound
from pumice.kube.events import Subject
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice.runtime.metrics import LiveMetric
from pumice_controllers.caches import Caches
from pumice_controllers.colocation.annotator import Annotator
from pumice_controllers.colocation.on_demand import OnDemand
from pumice_controllers.colocation.reach import UNREADABLE, NodeCensus, Reach, pod_reach
from pumice_controllers.colocation.status import Standing, standing, status_patch, stored_condition
from pumice_controllers.colocation.views import SILENCE_SECONDS, Configuration
from pumice_controllers.nodes import NodeView

_CENSUS = Key("", "*")
_STATUS = "status of "  # no pod's name has a space
# Every agent is told of each write of a status, so changes of pods and nodes are gathered for this long.
_BATCH_SECONDS = 1.0
_EDIT_SECONDS = 0.1

_LABELS = ["configuration"]
_IN_FORCE = LiveMetric("pumice_colocation_in_force", "Whether a ColocationConfiguration is in force anywhere", _LABELS)
_NODES = LiveMetric("pumice_colocation_nodes", "Nodes on which a ColocationConfiguration is in force", _LABELS)
_PODS = LiveMetric("pumice_colocation_pods", "Pods that carry a ColocationConfiguration's memoryQos", _LABELS)


class ColocationController(Controller):
    """One key stands for the census of all objects. Each other key annotates one pod, or writes one status."""

    def __init__(self, name: str, caches: Caches, install_namespace: str, namespaces: Collection[str]) -> None:
        super().__init__(name, self.reconcile, workers=4, core=False)
        self._caches, self._namespaces = caches, namespaces
        self._objects, self._nodes = caches.colocation_configurations, caches.nodes
        self._annotator = Annotator(caches, self.enqueue, self._census_soon)
        self._config_map_key = Key(install_namespace, CONFIG_MAP_NAME)
        self._config_map = OnDemand(caches.manager.health, self._make_config_map_cache)
        self._node_census: NodeCensus | Reach | None = None
        """Or why there can be none."""
        self._nodes_are_stale = True
        self._standings: dict[Key, Standing] = {}
        self.needs(self._objects)
        self.needs(self._nodes, required=False)
        self.needs(caches.pods, required=False)
        self._objects.subscribe(self._object_changed)
        self._nodes.subscribe(self._node_changed)
        _IN_FORCE.read_from(lambda: [(str(key), each.status == "True") for key, each in self._standings.items()])
        _NODES.read_from(lambda: [(str(key), each.nodes) for key, each in self._standings.items()])
        _PODS.read_from(lambda: [(str(key), each.pods) for key, each in self._standings.items()])

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._annotator.stop()
            self._config_map.stop()

    def resync(self) -> None:
        self._nodes_are_stale = True
        self.enqueue(_CENSUS)

    async def reconcile(self, key: Key) -> Result:
        if key == _CENSUS:
            return await self._take_census()
        if key.name.startswith(_STATUS):
            await self._write_status(Key(key.namespace, key.name.removeprefix(_STATUS)))
        else:
            await self._annotator.annotate(key)
        return Result.done()

    async def _take_census(self) -> Result:
        objects = dict(self._objects.items())
        again = Result(self._annotator.follow([each.rule for each in objects.values() if each.rule]))
        if not objects:
            self._config_map.stop()
            self._node_census, self._standings = None, {}
            return again
        config_map, pods = self._config_map.start(), self._annotator.cache
        if not config_map.settled:
            return again
        if self._nodes_are_stale or self._node_census is None or self._seconds_to_lapse() <= 0:
            self._nodes_are_stale, self._node_census = False, None
            self._node_census = await self._count_nodes(config_map, objects.values())
        self._standings = {
            key: standing(self._parts(each, self._node_census))
            for key, each in objects.items()
            # An object that has changed meanwhile has asked for the next census.
            if self._objects.get(key) == each and (not each.rule or (pods and pods.settled))
        }
        for key, found in self._standings.items():
            if status_patch(objects[key], found, time.time()):
                self.enqueue(Key(key.namespace, _STATUS + key.name))
        if (seconds := self._seconds_to_lapse()) < math.inf:
            self.enqueue(_CENSUS, after=min(seconds, SILENCE_SECONDS) + _EDIT_SECONDS)
        return again

    def _seconds_to_lapse(self) -> float:
        return self._node_census.holds_until - time.time() if isinstance(self._node_census, NodeCensus) else math.inf

    async def _count_nodes(
        self, config_map: Informer[dict[str, str]], objects: Collection[Configuration]
    ) -> NodeCensus | Reach:
        for cache in (self._nodes, config_map):
            if not cache.available:
                return Reach(UNREADABLE, f"the controller cannot read {cache.kind.plural}; see its /readyz")
        data, layers = config_map.get(self._config_map_key), [each.layer for each in objects]
        labelled = [node for node in self._nodes.values() if node.colocation]

        def count() -> NodeCensus:
            config = AgentConfig() if data is None else read_config(data)
            return NodeCensus(config, layers, self._namespaces, labelled, time.time())

        try:
            return await asyncio.to_thread(count)  # users decide how long this takes, and the lease cannot wait
        except ConfigError as error:
            return Reach(UNREADABLE, f"the ConfigMap {self._config_map_key} cannot be used: {error}")

    def _parts(self, stored: Configuration, census: NodeCensus | Reach) -> list[Reach]:
        key, parts = stored.layer.key, []
        if stored.layer.values:
            parts.append(census if isinstance(census, Reach) else census.reaches[key])
        if stored.rule_fault:
            parts.append(Reach(*stored.rule_fault))
        elif stored.rule and (pods := self._annotator.cache) and pods.available:
            applying = frozenset() if isinstance(census, Reach) else census.applying_memory_qos
            parts.append(pod_reach(key, self._annotator.book(key.namespace), applying))
        elif stored.rule:
            parts.append(Reach(UNREADABLE, "the controller cannot read pods; see its /readyz"))
        return parts

    async def _write_status(self, key: Key) -> None:
        entry, found = self._objects.entry(key), self._standings.get(key)
        if entry is None or found is None or not (patch := status_patch(entry.value, found, time.time())):
            return
        with suppress(NotFound):
            await self._objects.patch(entry, {"status": patch}, subresource="status")
            if found.status != "True" and found.reason not in ("Pending", stored_condition(entry.value).get("reason")):
                subject = Subject(COLOCATION_CONFIGURATION, key, entry.uid)
                self._caches.manager.events.warning(subject, found.reason, found.message)

    def _make_config_map_cache(self) -> Informer[dict[str, str]]:
        namespace, name = self._config_map_key
        cache: Informer[dict[str, str]] = self._caches.unmanaged(
            CONFIG_MAP, "agent", lambda raw: raw.get("data") or {}, f"metadata.name={name}", namespace
        )
        cache.subscribe(lambda *_: self.resync())
        cache.on_state_change(self.resync)
        return cache

    def _census_soon(self) -> None:
        self.enqueue(_CENSUS, after=_BATCH_SECONDS)

    def _object_changed(self, key: Key, old: Configuration | None, new: Configuration | None) -> None:
        if old and new and old.generation == new.generation:
            self._census_soon()
        else:
            self._standings.pop(key, None)
            self._nodes_are_stale = True
            self.enqueue(_CENSUS, after=_EDIT_SECONDS)

    def _node_changed(self, _key: Key, old: NodeView | None, new: NodeView | None) -> None:
        if len(self._objects) and any(node and node.colocation for node in (old, new)) and not _is_renewal(old, new):
            self._nodes_are_stale = True
            self._census_soon()


def _is_renewal(old: NodeView | None, new: NodeView | None) -> bool:
    """Whether an agent has merely been heard from again, as it is with each new offer."""
    if not (old and new and old.colocation and new.colocation and old.colocation.lapses <= new.colocation.lapses):
        return False
    now = time.time()
    return old.labels == new.labels and old.colocation.at(now) == new.colocation.at(now)
