"""Which domains hold a node, and which is the tightest around several."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pumice.api.objects import JsonObject
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.network.tree import Domain, Fault, build_tree
from pumice_simulator.cluster.notes import MALFORMED


class Places:
    def __init__(self, hyper_nodes: Iterable[JsonObject], labels: Mapping[str, Mapping[str, str]]) -> None:
        """`labels` has every node."""
        infos, unreadable = [], []
        for raw in hyper_nodes:
            try:
                infos.append(HyperNodeInfo.of(raw))
            except MALFORMED:
                name = raw["metadata"]["name"]
                unreadable.append(Fault(name, "Unreadable", f"HyperNode {name} cannot be read, and is ignored"))
        self.tree = build_tree(infos, labels)
        self.faults = [*unreadable, *self.tree.faults]
        self._around: defaultdict[str, list[Domain]] = defaultdict(list)
        for domain in self.tree.domains.values():
            for name in domain.nodes:
                self._around[name].append(domain)

    def around(self, node: str) -> list[Domain]:
        """Lowest tier first, without the top."""
        return self._around.get(node, [])

    def tightest(self, nodes: Iterable[str]) -> Domain:
        """The top if no HyperNode has them all."""
        names = set(nodes)
        return next((each for each in self.around(min(names, default="")) if names <= each.nodes), self.tree.top)

    def leaves(self, nodes: Iterable[str]) -> set[str]:
        """The lowest HyperNode of each node that has one."""
        return {around[0].name for node in nodes if (around := self.around(node))}
