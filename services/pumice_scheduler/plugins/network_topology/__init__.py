"""Honours soft network topologies, and packs pods without one into few domains. Hard ones are kept without it."""

from collections.abc import Iterable

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.network.fabric import Fabric
from pumice_scheduler.engine.network.zones import DomainSearch
from pumice_scheduler.engine.nodes import Scores
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.resources import CPU, MEMORY, Resources
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.tastes import Taste
from pumice_scheduler.plugins.network_topology.packing import Packing, PackingTaste

_PACK = "hypernode.binpack"


class NetworkTopologyAware(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._network = state.network
        weight = _at_least(arguments, "weight", 1)
        listed = arguments.listed(f"{_PACK}.resources")
        weights = {name: _at_least(arguments, f"{_PACK}.resources.{name}", 1) for name in listed}
        weights |= {name: _at_least(arguments, f"{_PACK}.{name}", 1) for name in (CPU, MEMORY)}
        if (fading := arguments.number(f"{_PACK}.normal-pod.fading", 0.8)) < 0:
            arguments.remark(f"{_PACK}.normal-pod.fading", "is negative, so 0.8 is used")
            fading = 0.8
        self._packing = Packing(state.nodes, weight, weights, fading)
        self._packs_other_pods = arguments.boolean(f"{_PACK}.normal-pod.enable", True) and weight > 0
        most = _at_least(arguments, "hypernode.gradient.evict.max-hypernodes", DomainSearch().most_for_eviction, 1)
        self._search = DomainSearch(most)

    def domain_search(self) -> DomainSearch:
        return self._search

    def domain_score(self, requests: Resources, fabric: Fabric) -> Scores | None:
        return self._packing.of_domains(fabric, requests)

    def tastes(self, task: Task) -> Iterable[Taste]:
        if not (self._packs_other_pods and self._network.is_known) or task.job.spec.topologies:
            return ()
        weighed = self._packing.weighed(task.shape.requests)
        return (PackingTaste(self._packing, self._network, weighed),) if weighed else ()


def _at_least(arguments: Arguments, name: str, default: int, least: int = 0) -> int:
    if (value := arguments.integer(name, default)) >= least:
        return value
    arguments.remark(name, f"is below {least}, so {default} is used")
    return default
