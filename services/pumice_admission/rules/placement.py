"""The shapes of a pod's affinity and tolerations, so that nothing undecodable is ever written into a pod."""

from typing import Annotated, Literal

from pydantic import Field

from pumice.api.meta import Model
from pumice.api.selectors import LabelSelector, NodeSelectorTerm

_Weight = Annotated[int, Field(ge=1, le=100)]


class Toleration(Model):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Lt", "Gt"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    # Volcano reads this key only in lower case. As the field's name, that spelling is taken too.
    tolerationseconds: int | None = Field(None, alias="tolerationSeconds")


class _NodeSelector(Model):
    node_selector_terms: tuple[NodeSelectorTerm, ...]


class _NodePreference(Model):
    weight: _Weight
    preference: NodeSelectorTerm


class _NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[_NodePreference, ...] = ()


class _PodTerm(Model):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class _PodPreference(Model):
    weight: _Weight
    pod_affinity_term: _PodTerm


class _PodAffinity(Model):
    required_during_scheduling_ignored_during_execution: tuple[_PodTerm, ...] = ()
    preferred_during_scheduling_ignored_during_execution: tuple[_PodPreference, ...] = ()


class Affinity(Model):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: _PodAffinity | None = None
    pod_anti_affinity: _PodAffinity | None = None
