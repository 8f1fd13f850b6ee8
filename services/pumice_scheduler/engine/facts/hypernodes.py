"""HyperNodes."""

from dataclasses import dataclass
from typing import ClassVar, Self

from pumice.api.kinds import HYPER_NODE, Kind
from pumice.api.objects import JsonObject
from pumice.api.selectors import LabelSelector
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.reasons import Change


@dataclass(frozen=True, slots=True)
class HyperNodeInfo(Fact):
    kind: ClassVar[Kind] = HYPER_NODE
    news: ClassVar[Change] = Change.NODES
    uid: str
    tier: int
    tier_name: str
    children: tuple[str, ...]
    """Its members of type HyperNode. The next three select nodes."""
    names: tuple[str, ...]
    patterns: tuple[str, ...]
    selectors: tuple[LabelSelector, ...]
    selects_children_loosely: bool
    """Whether a member of type HyperNode has a pattern or labels, which select nothing."""

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        spec = raw.get("spec") or {}
        members = [(member.get("type"), member.get("selector") or {}) for member in spec.get("members") or ()]
        of_nodes = [selector for kind, selector in members if kind == "Node"]
        of_children = [selector for kind, selector in members if kind == "HyperNode"]
        selectors = (LabelSelector.model_validate(each["labelMatch"]) for each in of_nodes if each.get("labelMatch"))
        return cls(
            key=key_of(raw),
            uid=raw["metadata"].get("uid", ""),
            tier=int(spec.get("tier") or 0),
            tier_name=spec.get("tierName") or "",
            children=_texts(of_children, "exactMatch", "name"),
            names=_texts(of_nodes, "exactMatch", "name"),
            patterns=_texts(of_nodes, "regexMatch", "pattern"),
            selectors=tuple(each for each in selectors if each.match_labels or each.match_expressions),
            selects_children_loosely=any("exactMatch" not in each for each in of_children),
        )


def _texts(selectors: list[JsonObject], way: str, field: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for each in selectors if (text := (each.get(way) or {}).get(field))))


FACTS: tuple[type[Fact], ...] = (HyperNodeInfo,)
