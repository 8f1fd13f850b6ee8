"""A device as its driver publishes it in a ResourceSlice."""

from collections.abc import Mapping
from typing import NamedTuple

from pumice.api.objects import JsonObject
from pumice.api.quantity import nanos
from pumice.api.selectors import NodeSelectorTerm

_KNOWN_FIELDS = frozenset(
    (
        *("name", "attributes", "capacity", "consumesCounters", "taints", "allowMultipleAllocations"),
        *("nodeName", "nodeSelector", "allNodes", "bindsToNode", "bindingFailureConditions"),
    )
)


class PoolId(NamedTuple):
    driver: str
    name: str


class DeviceId(NamedTuple):
    pool: PoolId
    name: str


class Version(NamedTuple):
    text: str


Attribute = bool | int | str | Version
Terms = tuple[NodeSelectorTerm, ...]


class Reach(NamedTuple):
    """The nodes that can use a device: one by name, those that match the terms, or else all."""

    node: str = ""
    terms: Terms | None = None

    @classmethod
    def of(cls, raw: JsonObject) -> "Reach":
        """From a slice's spec or from a device. One that says nothing reaches no node."""
        if name := raw.get("nodeName"):
            return cls(name)
        return cls() if raw.get("allNodes") else cls(terms=terms_of(raw.get("nodeSelector")) or ())


class Capacity(NamedTuple):
    """In nanos. All but the first two fields are the policy for requests to a device that can be shared."""

    written_name: str
    amount: int
    default: int
    choices: tuple[int, ...]
    least: int
    most: int
    step: int

    @classmethod
    def of(cls, name: str, raw: JsonObject) -> "Capacity":
        amount, policy = nanos(raw["value"]), raw.get("requestPolicy") or {}
        bounds = policy.get("validRange") or {}
        return cls(
            name,
            amount,
            nanos(policy["default"]) if "default" in policy else amount,
            tuple(sorted(map(nanos, policy.get("validValues") or ()))),
            nanos(bounds.get("min", 0)),
            min(amount, nanos(bounds["max"])) if "max" in bounds else amount,
            nanos(bounds.get("step", 0)),
        )

    def consumed_by(self, asked: int | None) -> int | None:
        """What a share takes, rounded up by the policy. None if the policy allows no such amount."""
        if asked is None:
            return self.default
        if self.choices:
            return next((choice for choice in self.choices if choice >= asked), None)
        amount = max(asked, self.least)
        if self.step > 0:
            amount += -(amount - self.least) % self.step
        return amount if amount <= self.most else None


class DeviceTaint(NamedTuple):
    key: str
    value: str
    effect: str


class Device(NamedTuple):
    id: DeviceId
    reach: Reach
    attributes: Mapping[str, Attribute]
    """By DOMAIN/NAME, like `capacity`."""
    capacity: Mapping[str, Capacity]
    counters: Mapping[tuple[str, str], int]
    """What it takes of its pool's counters, by set and name."""
    taints: tuple[DeviceTaint, ...]
    is_shareable: bool
    binds_to_node: bool
    unsupported: str
    """What it has that is not understood here, so that it is never allocated."""

    @classmethod
    def of(cls, raw: JsonObject, pool: PoolId, reach: Reach | None, unsupported: str) -> "Device":
        """`reach` and `unsupported` come from its slice."""
        attributes = ((name, _attribute(each)) for name, each in (raw.get("attributes") or {}).items())
        capacity = (raw.get("capacity") or {}).items()
        counters = counters_of(raw.get("consumesCounters"), "counterSet")
        is_shareable = bool(raw.get("allowMultipleAllocations"))
        if is_shareable and counters:
            unsupported = "both allowMultipleAllocations and consumesCounters"
        return cls(
            DeviceId(pool, str(raw["name"])),
            Reach.of(raw) if reach is None else reach,
            {qualified(name, pool.driver): value for name, value in attributes if value is not None},
            {qualified(name, pool.driver): Capacity.of(name, each) for name, each in capacity},
            counters,
            tuple(
                DeviceTaint(each["key"], each.get("value", ""), each["effect"])
                for each in raw.get("taints") or ()
                if each["effect"] in ("NoSchedule", "NoExecute")
            ),
            is_shareable,
            bool(raw.get("bindsToNode")),
            unsupported or unknown_field(raw, _KNOWN_FIELDS),
        )


def qualified(name: str, driver: str) -> str:
    return name if "/" in name else f"{driver}/{name}"


def terms_of(selector: JsonObject | None) -> Terms | None:
    return tuple(map(NodeSelectorTerm.model_validate, selector["nodeSelectorTerms"])) if selector else None


def counters_of(sets: list[JsonObject] | None, name_field: str) -> dict[tuple[str, str], int]:
    return {
        (each[name_field], name): nanos(counter["value"])
        for each in sets or ()
        for name, counter in each["counters"].items()
    }


def unknown_field(raw: JsonObject, known: frozenset[str]) -> str:
    return next((name for name, value in raw.items() if value and name not in known), "")


def _attribute(raw: JsonObject) -> Attribute | None:
    if "version" in raw:
        return Version(str(raw["version"]))
    return next(
        (kind(raw[name]) for name, kind in (("bool", bool), ("int", int), ("string", str)) if name in raw), None
    )
