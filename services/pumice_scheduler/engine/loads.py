"""How busy each node was measured to be. A sample outlasts a change of configuration, and expires by the clock."""

from pumice_scheduler.engine.nodes import NodeTable
from pumice_scheduler.engine.resources import CPU, MEMORY
from pumice_scheduler.engine.samples import Load, LoadSamples
from pumice_scheduler.engine.shapes import NOMINAL_CPU, NOMINAL_MEMORY

WINDOW_SECONDS = 600.0
"""A sample is an average over this long."""
LIFETIME_SECONDS = 300.0
PLUGINS_THAT_READ_LOADS = "usage", "rescheduling"

NOMINAL = {CPU: NOMINAL_CPU, MEMORY: NOMINAL_MEMORY}
"""The measured resources, each with the column in which a pod without a request counts too."""


class Loads:
    def __init__(self, table: NodeTable) -> None:
        self.by_node: dict[str, Load] = {}
        self.requested: dict[str, dict[str, int]] = {}
        """What each node's pods requested when its sample came, which cannot show those that were placed later."""
        self.version = 0
        """Grows whenever a figure comes, changes or goes."""
        self.next_expiry: float | None = None
        self.last_rescheduling: float | None = None
        """Kept here so that a reload does not start the interval anew."""
        self._table = table

    def take(self, samples: LoadSamples, now: float) -> None:
        for name in list(self.by_node) if samples.by_node is None else ():
            self._drop(name)
        for name, load in (samples.by_node or {}).items():
            if load.time + LIFETIME_SECONDS > now:
                self._put(name, load)
        self._schedule()

    def expire(self, now: float) -> None:
        if self.next_expiry is not None and self.next_expiry <= now:
            for name in [name for name, load in self.by_node.items() if load.time + LIFETIME_SECONDS <= now]:
                self._drop(name)
            self._schedule()

    def _put(self, name: str, load: Load) -> None:
        node, old = self._table.by_name.get(name), self.by_node.get(name)
        requested = {resource: node.used.get(nominal, 0) if node else 0 for resource, nominal in NOMINAL.items()}
        if old is None or old.percent != load.percent or self.requested[name] != requested:
            self._note_change(name)
        self.by_node[name], self.requested[name] = load, requested

    def _drop(self, name: str) -> None:
        del self.by_node[name], self.requested[name]
        self._note_change(name)

    def _note_change(self, name: str) -> None:
        self.version += 1
        if node := self._table.by_name.get(name):
            self._table.touch(node)

    def _schedule(self) -> None:
        self.next_expiry = min((load.time + LIFETIME_SECONDS for load in self.by_node.values()), default=None)
