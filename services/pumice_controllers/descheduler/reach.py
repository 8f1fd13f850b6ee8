"""Narrows the nodes that a pod may use by its volumes, other pods' anti-affinity, and its scheduler's setup."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from pumice.api.node_rules import NodeRules
from pumice.api.objects import Key
from pumice.api.selectors import NodeSelectorTerm
from pumice_controllers.descheduler.pods import Pod, Repulsion
from pumice_controllers.descheduler.queues import Queues
from pumice_controllers.descheduler.schedulers import EVERYWHERE, Territory
from pumice_controllers.descheduler.snapshot import BySelector, Snapshot
from pumice_controllers.fit.views import Need

_Affinities = tuple[tuple[NodeSelectorTerm, ...], ...]


@dataclass(frozen=True, eq=False)
class _Narrowed(NodeRules):
    volumes: _Affinities
    shunned: tuple[tuple[str, set[str]], ...]
    """Labels of nodes, each with the values to stay away from."""
    territory: Territory

    def allow(self, node_name: str, labels: dict[str, str]) -> bool:
        return (
            super().allow(node_name, labels)
            and self.territory.has(node_name, labels)
            and all(any(term.matches(labels, node_name) for term in terms) for terms in self.volumes)
            and not any(labels.get(label) in values for label, values in self.shunned)
        )


class Reach:
    def __init__(self, snapshot: Snapshot, queues: Queues) -> None:
        self._volumes, self._groups, self._queues = snapshot.volumes, snapshot.groups, queues
        self._users: Counter[Key] = Counter()
        self._domains: defaultdict[Repulsion, set[str]] = defaultdict(set)
        for pod in snapshot.pods:
            if (pod.claims or pod.repulsions) and (node := snapshot.nodes.get(pod.node)):
                self._users.update({Key(pod.key.namespace, claim) for claim in pod.claims})
                for term in pod.repulsions:
                    if (domain := node.fit.labels.get(term.topology_key)) is not None:
                        self._domains[term].add(domain)
        self._repulsions = BySelector((term.selector, term) for term in self._domains)
        self._needs: dict[tuple[Need, _Affinities, tuple[Repulsion, ...], Territory], Need] = {}

    def need(self, pod: Pod) -> Need | None:
        """None if where the pod can go is not known."""
        group = self._groups.get(pod.group) if pod.group else None
        if pod.unevaluated or (group and group.has_hard_topology) or (volumes := self._affinities(pod)) is None:
            return None
        terms = self._repulsions.selecting(pod.labels)
        repelling = tuple(term for term in terms if term.namespaces is None or pod.key.namespace in term.namespaces)
        territory = self._queues.territory(pod)
        if not (volumes or repelling) and territory == EVERYWHERE:
            return pod.need
        if (key := (pod.need, volumes, repelling, territory)) not in self._needs:
            own, shunned = pod.need.rules, tuple((term.topology_key, self._domains[term]) for term in repelling)
            rules = _Narrowed(own.selector, own.required, own.preferred, own.tolerations, volumes, shunned, territory)
            self._needs[key] = Need(pod.need.requests, rules)
        return self._needs[key]

    def _affinities(self, pod: Pod) -> _Affinities | None:
        affinities = []
        for claim in (Key(pod.key.namespace, name) for name in pod.claims):
            volume, other_users = self._volumes.get(claim), self._users[claim] - bool(pod.node)
            if volume is None or (other_users and not volume.spans_nodes):
                return None
            if volume.terms is not None:
                affinities.append(volume.terms)
        return tuple(affinities)
