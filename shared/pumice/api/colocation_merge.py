"""Merges a node's colocation settings from their layers. The agent acts on the result; the controller reports it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pumice.api import keys
from pumice.api.colocation import ColocationSpec
from pumice.api.colocation_blocks import Blocks, Evicting, Values
from pumice.api.colocation_config_map import AgentConfig
from pumice.api.objects import JsonObject, Key
from pumice.api.schema import structural_schema

GLOBAL_CONFIG, NODES_CONFIG, ANNOTATIONS = "globalConfig", "nodesConfig", "the node's annotations"
TYPES_ANNOTATION = "volcano.sh/oversubscription-types"

Field = tuple[str, str]
Origin = Key | str
"""A ColocationConfiguration, or one of the three names above."""

_TYPES = ("overSubscriptionConfig", "overSubscriptionTypes")
_MARKS = {
    f"{resource.lower()}-{level.lower()}-watermark": ("evictingConfig", f"evicting{resource}{level}Watermark")
    for resource in ("CPU", "Memory")
    for level in ("High", "Low")
}
_MARK_PREFIXES = ("volcano.sh/oversubscription-evicting-", "volcano.sh/evicting-")  # the later one wins
_MARK_PAIRS = [(_MARKS[f"{name}-low-watermark"], _MARKS[f"{name}-high-watermark"]) for name in ("cpu", "memory")]
_LOW_AND_HIGH = [
    *_MARK_PAIRS,
    (("networkQosConfig", "offlineLowBandwidthPercent"), ("networkQosConfig", "offlineHighBandwidthPercent")),
]

NODE_ANNOTATIONS = frozenset({TYPES_ANNOTATION, *(prefix + mark for prefix in _MARK_PREFIXES for mark in _MARKS)})
"""All that the merge reads."""


@dataclass(frozen=True)
class Layer:
    """The agent's blocks in one ColocationConfiguration. `Layer.of` is a projection for a cache."""

    key: Key
    created: str
    values: Values

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        values = ColocationSpec.model_validate(raw.get("spec") or {}).stated()
        return cls(Key.of(raw), raw["metadata"].get("creationTimestamp") or "", values)


@dataclass(frozen=True)
class Merged:
    settings: Blocks | None
    """None if the ConfigMap is invalid for this node, as `fault` says. The agent then keeps what it had."""
    fault: str
    qos_allowed: bool
    oversubscription_allowed: bool
    """Whether the node's labels allow oversubscription, throttling and eviction."""
    origins: dict[Field, Origin]
    """Who had the last word on each field that is not left at its default."""
    rejected: dict[Key, str]
    """The objects that were left out because the result was invalid with them, and why."""
    warnings: tuple[str, ...]
    """Of annotations that were passed over."""


def honoured_namespaces(listed: str, install_namespace: str) -> frozenset[str]:
    """From the flag --colocation-namespaces. `*` stands for all."""
    return frozenset(listed.replace(",", " ").split() or (install_namespace, "default"))


def is_honoured(key: Key, namespaces: Collection[str]) -> bool:
    return key.namespace in namespaces or "*" in namespaces


def allows_oversubscription(labels: Mapping[str, str]) -> bool:
    return bool(keys.parse_bool(labels.get(keys.OVERSUBSCRIPTION, "")))


def allows_qos(labels: Mapping[str, str]) -> bool:
    return bool(keys.parse_bool(labels.get(keys.COLOCATION, ""))) or allows_oversubscription(labels)


def nodes_entry(config: AgentConfig, labels: Mapping[str, str]) -> int | None:
    """The index of the one entry that applies to a node."""
    return next((i for i in reversed(range(len(config.nodes))) if config.nodes[i].selector.matches(labels)), None)


def merge(
    config: AgentConfig,
    objects: Iterable[Layer],
    namespaces: Collection[str],
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
) -> Merged:
    """Defaults, globalConfig, the objects from the oldest on, the last matching nodesConfig entry, annotations."""
    honoured = [layer for layer in objects if layer.values and is_honoured(layer.key, namespaces)]
    layers: dict[Origin, Values] = {GLOBAL_CONFIG: config.global_values}
    layers |= {layer.key: layer.values for layer in sorted(honoured, key=lambda layer: (layer.created, layer.key))}
    if (entry := nodes_entry(config, labels)) is not None:
        layers[NODES_CONFIG] = config.nodes[entry].values
    stack = _Stack(layers)
    rejected: dict[Key, str] = {}
    while (fault := next(_faults(stack.values()), None)) and (culprit := stack.newest_object(fault[0])):
        rejected[culprit] = fault[1]
        stack.remove(culprit)
    own, warnings = _annotated(annotations)
    return Merged(
        None if fault else _blocks(stack.values() | own),
        fault[1] if fault else "",
        allows_qos(labels),
        allows_oversubscription(labels),
        stack.origins() | dict.fromkeys(own, ANNOTATIONS),
        rejected,
        tuple(warnings),
    )


class _Stack:
    """For each field the layers that set it, so that leaving one out does not mean merging the rest again."""

    def __init__(self, layers: dict[Origin, Values]) -> None:
        self._layers = layers
        self._rank = {origin: rank for rank, origin in enumerate(layers)}
        self._setters: dict[Field, dict[Origin, None]] = {}
        for origin, values in layers.items():
            for field in values:
                self._setters.setdefault(field, {})[origin] = None

    def origins(self) -> dict[Field, Origin]:
        return {field: next(reversed(setters)) for field, setters in self._setters.items() if setters}

    def values(self) -> Values:
        return _defaults() | {field: self._layers[origin][field] for field, origin in self.origins().items()}

    def newest_object(self, fields: Iterable[Field]) -> Key | None:
        origins = self.origins()
        objects = [origin for field in fields if isinstance(origin := origins.get(field), Key)]
        return max(objects, key=self._rank.__getitem__, default=None)

    def remove(self, origin: Key) -> None:
        for field in self._layers[origin]:
            del self._setters[field][origin]


@cache
def _defaults() -> Values:
    return {(block, name): value for block, fields in Blocks().model_dump().items() for name, value in fields.items()}


@cache
def _limits() -> dict[Field, JsonObject]:
    """The CRD's own, so that the ConfigMap is held to the same."""
    blocks = structural_schema(Blocks)["properties"]
    return {(block, name): limits for block in blocks for name, limits in blocks[block]["properties"].items()}


def _faults(values: Values) -> Iterator[tuple[tuple[Field, ...], str]]:
    for field, value in values.items():
        if fault := _limit_fault(field, value):
            yield (field,), f"{'.'.join(field)} {fault}"
    for low, high in _LOW_AND_HIGH:
        if values[low] > values[high]:
            yield (low, high), f"{'.'.join(low)} ({values[low]}) is above {high[1]} ({values[high]})"


def _limit_fault(field: Field, value: Any) -> str | None:
    limits = _limits()[field]
    if "pattern" in limits and (len(value) > limits["maxLength"] or not re.fullmatch(limits["pattern"], value)):
        return f"is {value[:40]!r}, but may list only cpu and memory, without spaces"
    if value < limits.get("minimum", value):
        return f"is {value}, but must be at least {limits['minimum']}"
    if value > limits.get("maximum", value):
        return f"is {value}, but must be at most {limits['maximum']}"
    return None


def _annotated(annotations: Mapping[str, str]) -> tuple[Values, list[str]]:
    values: Values = {}
    warnings = []
    if types := annotations.get(TYPES_ANNOTATION, "").replace(" ", ""):
        if fault := _limit_fault(_TYPES, types):
            warnings.append(f"the annotation {TYPES_ANNOTATION} {fault}")
        else:
            values[_TYPES] = types
    try:
        values |= _annotated_marks(annotations)
    except ValueError as error:
        warnings.append(f"the node's watermark annotations are ignored: {error}")
    return values, warnings


def _annotated_marks(annotations: Mapping[str, str]) -> Values:
    """All four or none. Those that are not annotated take the built-in defaults, not the configured values."""
    names = {field: p + mark for p in _MARK_PREFIXES for mark, field in _MARKS.items() if p + mark in annotations}
    if not names:
        return {}
    marks = {("evictingConfig", name): value for name, value in Evicting().model_dump().items()}
    for field, name in names.items():
        if not re.fullmatch(r"\+?0*[1-9][0-9]{0,8}", text := annotations[name].strip()[:40]):
            raise ValueError(f"{name} is {text!r}, not a positive whole number")
        marks[field] = int(text)
    for low, high in _MARK_PAIRS:
        if marks[low] >= marks[high]:
            raise ValueError(f"{low[1]} ({marks[low]}) is not below {high[1]} ({marks[high]})")
    return marks


def _blocks(values: Values) -> Blocks:
    nested: dict[str, JsonObject] = {}
    for (block, name), value in values.items():
        nested.setdefault(block, {})[name] = value
    return Blocks.model_validate(nested)
