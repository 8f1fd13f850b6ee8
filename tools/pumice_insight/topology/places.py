"""Which domains hold a node, and which is the tightest around several."""

from collections import defaultdict
from collections.abc import Iterable

from pumice.api.kinds import HYPER_NODE, NODE
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.network.tree import Domain, Fault, build_tree
from pumice_simulator.cluster.notes import MALFORMED


class Places:
    def __init__(self, snapshot: Snapshot) -> None:
        infos, unreadable = [], []
        for key, raw in snapshot.objects.get(HYPER_NODE, {}).items():
            try:
                infos.append(HyperNodeInfo.of(raw))
            except MALFORMED:
                unreadable.append(Fault(key.name, "Unreadable", f"HyperNode {key.name} cannot be read, and is ignored"))
        labels = {raw["metadata"]["name"]: raw["metadata"].get("labels") or {} for raw in snapshot.of(NODE)}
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


def tier_words(domain: Domain) -> str:
    return f"tier {domain.tier}" + (f", {domain.tier_name}" if domain.tier_name else "")
