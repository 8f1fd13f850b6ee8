"""Which configuration each pod is to carry, and running counts of the pods of each. No I/O."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from pumice.api.objects import Key
from pumice_controllers.colocation.views import RESET, Marks, PodRule, PodView


class PodBook:
    """The rules of one namespace. The counts follow each change, so a status costs no walk over the pods."""

    def __init__(self, rules: Iterable[PodRule] = (), pods: Iterable[PodView] = ()) -> None:
        self.rules = sorted(rules, key=lambda rule: (rule.created, rule.key), reverse=True)
        self.selected = Counter[Key]()
        self.won = Counter[Key]()
        """Pods that no newer rule selects."""
        self.carried: dict[Key, Counter[str]] = {rule.key: Counter() for rule in self.rules}
        """Of those, the ones that are annotated already, by node."""
        for pod in pods:
            self.count(pod, 1)

    def wanted(self, pod: PodView) -> Marks:
        if rule := next(self._matching(pod.labels), None):
            return Marks(rule.key.name, rule.settings)
        return Marks(None, RESET) if pod.marks.in_effect else pod.marks

    def count(self, pod: PodView, change: int) -> None:
        for rank, rule in enumerate(self._matching(pod.labels)):
            self.selected[rule.key] += change
            if rank == 0:
                self.won[rule.key] += change
                if pod.marks == (rule.key.name, rule.settings):
                    nodes = self.carried[rule.key]
                    nodes[pod.node] += change
                    if not nodes[pod.node]:
                        del nodes[pod.node]

    def _matching(self, labels: Mapping[str, str]) -> Iterator[PodRule]:
        return (rule for rule in self.rules if rule.selector.matches(labels))
