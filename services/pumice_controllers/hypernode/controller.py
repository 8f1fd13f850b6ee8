"""Keeps each HyperNode's status in step with the nodes and with the other HyperNodes."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from pumice.api.kinds import HYPER_NODE
from pumice.api.objects import Key
from pumice.kube.errors import NotFound
from pumice.kube.events import Subject
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice.runtime.metrics import LiveMetric
from pumice_controllers.caches import Caches
from pumice_controllers.hypernode.census import Flaw, Tally, status_patch, summary, take_census
from pumice_controllers.hypernode.members import NodeFinder, selected_labels
from pumice_controllers.hypernode.views import HyperNodeView
from pumice_controllers.nodes import NodeView, differ_in

_CENSUS = Key("", "*")
_BATCH_SECONDS = 0.3
_FAULTS_SHOWN = 10
_INVALID = LiveMetric("pumice_hypernodes_invalid", "HyperNodes whose Valid condition is False", ["reason"])


class HyperNodeController(Controller):
    """One key stands for the census of all HyperNodes. Each other key writes one HyperNode's part of the result."""

    def __init__(self, name: str, caches: Caches) -> None:
        super().__init__(name, self.reconcile, workers=4, core=False)
        self._hyper_nodes, self._nodes, self._events = caches.hyper_nodes, caches.nodes, caches.manager.events
        self._finder: NodeFinder | None = None
        self._tallies: dict[str, Tally] = {}
        self._selected_labels: set[str] = set()
        self.needs(self._hyper_nodes)
        self.needs(self._nodes)
        self._hyper_nodes.subscribe(self._hyper_node_changed)
        self._nodes.subscribe(self._node_changed)
        _INVALID.read_from(lambda: Counter(flaw.reason for _, flaw in self._flaws()).items())

    def resync(self) -> None:
        self.enqueue(_CENSUS)

    def faults(self) -> list[Fault]:
        hint = "correct its members or tier, or the labels that it was discovered from"
        return [Fault(f"HyperNode {name}: {flaw.message}", hint) for name, flaw in self._flaws()[:_FAULTS_SHOWN]]

    async def reconcile(self, key: Key) -> Result:
        await (self._take_census() if key == _CENSUS else self._write_status(key))
        return Result.done()

    async def _take_census(self) -> None:
        specs = {each.name: each.spec for each in self._hyper_nodes.values()}
        self._selected_labels = selected_labels(specs.values())
        if not specs:
            self._finder, self._tallies = None, {}
            return
        # In threads, since users decide how long this takes, and the lease cannot wait.
        self._finder = await asyncio.to_thread(NodeFinder, list(self._nodes.values()), specs.values(), self._finder)
        self._tallies = await asyncio.to_thread(take_census, specs, self._finder)
        for key, stored in self._hyper_nodes.items():
            if (tally := self._tallies.get(key.name)) and status_patch(stored, tally, time.time()):
                self.enqueue(key)

    async def _write_status(self, key: Key) -> None:
        entry, tally = self._hyper_nodes.entry(key), self._tallies.get(key.name)
        if entry is None or tally is None or entry.value.deleting:
            return
        if patch := status_patch(entry.value, tally, time.time()):
            with suppress(NotFound):
                await self._hyper_nodes.patch(entry, {"status": patch}, subresource="status")
                if "conditions" in patch and (flaw := summary(tally.flaws)):
                    self._events.warning(Subject(HYPER_NODE, key, entry.uid), *flaw)

    def _flaws(self) -> list[tuple[str, Flaw]]:
        return sorted((name, flaw) for name, tally in self._tallies.items() if (flaw := summary(tally.flaws)))

    def _hyper_node_changed(self, key: Key, old: HyperNodeView | None, new: HyperNodeView | None) -> None:
        if old and new and old.spec == new.spec:
            self.enqueue(key)
        else:
            self.enqueue(_CENSUS, after=_BATCH_SECONDS)

    def _node_changed(self, _key: Key, old: NodeView | None, new: NodeView | None) -> None:
        if len(self._hyper_nodes) and (old is None or new is None or differ_in(self._selected_labels, old, new)):
            self.enqueue(_CENSUS, after=_BATCH_SECONDS)
