"""Which pods a rule is about."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from pumice.api.objects import JsonObject
from pumice.api.selectors import Requirement

Labels = Mapping[str, str]
Requirements = frozenset[Requirement]


def requirements_of(selector: JsonObject) -> list[Requirement]:
    expressions = map(Requirement.model_validate, selector.get("matchExpressions") or ())
    return [*equal_to(selector.get("matchLabels") or {}), *expressions]


def equal_to(labels: Labels) -> list[Requirement]:
    return [Requirement(key=key, operator="In", values=(value,)) for key, value in labels.items()]


class Scope(NamedTuple):
    """The namespaces that are named, and those whose labels meet the requirements."""

    names: frozenset[str]
    requirements: Requirements | None = None

    def covers(self, namespace: str, labels_of: Callable[[str], Labels | None]) -> bool:
        """A namespace whose labels cannot be read is covered, so that no anti-affinity is broken meanwhile."""
        if namespace in self.names or self.requirements is None:
            return namespace in self.names
        labels = labels_of(namespace)
        return labels is None or all(requirement.matches(labels) for requirement in self.requirements)


@dataclass(frozen=True, eq=False)
class Selection:
    """The pods that are in all the scopes and meet all the requirements. Interned, so compared by identity."""

    scopes: frozenset[Scope]
    requirements: Requirements

    @property
    def namespaces(self) -> frozenset[str] | None:
        """No pod of another namespace is selected. None if any may be."""
        named = [scope.names for scope in self.scopes if scope.requirements is None]
        return frozenset.intersection(*named) if named else None

    @property
    def reads_namespace_labels(self) -> bool:
        return any(scope.requirements for scope in self.scopes)

    def matches(self, namespace: str, labels: Labels, labels_of: Callable[[str], Labels | None]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements) and all(
            scope.covers(namespace, labels_of) for scope in self.scopes
        )


class Pick(NamedTuple):
    """The pods of one selection, less those of a part of it.

    Jobs that each shun all jobs but their own then share the whole, and a pod is counted twice, not once for each job.
    """

    whole: Selection
    less: Selection | None = None

    @property
    def signed(self) -> tuple[tuple[Selection, int], ...]:
        return ((self.whole, 1), (self.less, -1)) if self.less else ((self.whole, 1),)

    def takes(self, selected_by: Container[Selection]) -> bool:
        return self.whole in selected_by and self.less not in selected_by


_selections: WeakValueDictionary[object, Selection] = WeakValueDictionary()


def pick(scopes: Iterable[Scope], requirements: list[Requirement]) -> Pick:
    scopes = frozenset(scopes)
    # The API server appends what mismatchLabelKeys asks for, so the last exclusion is the likeliest to be a job's own.
    excluded = next((each for each in reversed(requirements) if each.operator == "NotIn"), None)
    whole = frozenset(requirements) - {excluded}
    if excluded is None:
        return Pick(_selection(scopes, whole))
    included = Requirement(key=excluded.key, operator="In", values=excluded.values)
    return NOBODY if included in whole else Pick(_selection(scopes, whole), _selection(scopes, whole | {included}))


def _selection(scopes: frozenset[Scope], requirements: Requirements) -> Selection:
    key = scopes, requirements
    return _selections.get(key) or _selections.setdefault(key, Selection(*key))


NOBODY = pick([Scope(frozenset())], [])
