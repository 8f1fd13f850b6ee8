"""What a ResourceClaim asks for, and what it has been given."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

import orjson

from pumice.api.objects import JsonObject
from pumice.api.quantity import QuantityError, nanos
from pumice_scheduler.engine.facts.dra_devices import DeviceId, DeviceTaint, PoolId, Terms, terms_of, unknown_field

MOST_DEVICES = 32
"""Kubernetes' limit for one claim."""

_SECTIONS = frozenset(("requests", "constraints", "config"))
_REQUEST_FIELDS = frozenset(("name", "exactly", "firstAvailable"))
_ASK_FIELDS = frozenset(
    ("name", "deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity")
)
_CONSTRAINT_FIELDS = frozenset(("requests", "matchAttribute", "distinctAttribute"))

Amounts = tuple[tuple[str, int], ...]
"""Nanos by the name of a capacity."""


class _Unsupported(ValueError):
    pass


class DeviceToleration(NamedTuple):
    key: str
    value: str | None
    """None for any."""
    effect: str

    def tolerates(self, taint: DeviceTaint) -> bool:
        return self.key in ("", taint.key) and self.value in (None, taint.value) and self.effect in ("", taint.effect)


@dataclass(frozen=True, slots=True, eq=False)
class Ask:
    """A request's `exactly`, or an entry of its `firstAvailable`."""

    name: str
    """REQUEST or REQUEST/ENTRY."""
    device_class: str
    selectors: tuple[str, ...]
    count: int | None
    """None for all that match."""
    is_admin: bool
    capacity: Amounts
    tolerations: tuple[DeviceToleration, ...]
    written_tolerations: list[JsonObject]

    def is_among(self, requests: tuple[str, ...] | list[str] | None) -> bool:
        """Constraints and configurations that name no request are for all."""
        return not requests or self.name in requests or self.name.partition("/")[0] in requests


class Constraint(NamedTuple):
    requests: tuple[str, ...]
    attribute: str
    is_distinct: bool


@dataclass(frozen=True, eq=False)
class ClaimSpec:
    """Interned, so compared by identity."""

    requests: tuple[tuple[Ask, ...], ...] = ()
    """Each with its alternatives, in order."""
    constraints: tuple[Constraint, ...] = ()
    config: list[JsonObject] = field(default_factory=list, repr=False)
    fault: str = ""
    """Why it cannot be allocated here."""

    @property
    def asks(self) -> Iterator[Ask]:
        return (ask for alternatives in self.requests for ask in alternatives)


class Result(NamedTuple):
    device: DeviceId
    is_admin: bool
    share: Amounts | None
    """None if it has the whole device."""


@dataclass(frozen=True, slots=True)
class Allocation:
    results: tuple[Result, ...]
    terms: Terms | None
    """The nodes that can use it. None for all."""
    text: bytes = field(repr=False, compare=False)
    """All of it as JSON, with the drivers' configuration."""

    @classmethod
    def of(cls, raw: JsonObject) -> "Allocation":
        results = (raw.get("devices") or {}).get("results") or ()
        return cls(tuple(map(_result, results)), terms_of(raw.get("nodeSelector")), _compact(raw))


_specs: WeakValueDictionary[bytes, ClaimSpec] = WeakValueDictionary()


def spec_of(raw: JsonObject | None) -> ClaimSpec:
    return _interned(orjson.dumps((raw or {}).get("devices") or {}, option=orjson.OPT_SORT_KEYS))


@lru_cache(maxsize=64)
def _interned(text: bytes) -> ClaimSpec:
    if spec := _specs.get(text):
        return spec
    devices = orjson.loads(text)
    try:
        _check(devices, _SECTIONS)
        requests = tuple(map(_alternatives, devices.get("requests") or ()))
        constraints = tuple(map(_constraint, devices.get("constraints") or ()))
        spec = ClaimSpec(requests, constraints, devices.get("config") or [])
    except (_Unsupported, QuantityError) as error:  # the claim may hold devices all the same, so it is kept
        spec = ClaimSpec(fault=str(error))
    _specs[text] = spec
    return spec


def expressions_of(selectors: list[JsonObject] | None) -> tuple[str, ...]:
    """A selector of another kind than CEL is an empty expression, which does not compile."""
    return tuple(str((each.get("cel") or {}).get("expression", "")) for each in selectors or ())


def _check(raw: JsonObject, known: frozenset[str]) -> None:
    if name := unknown_field(raw, known):
        raise _Unsupported(f"the field {name} is not supported")


def _alternatives(raw: JsonObject) -> tuple[Ask, ...]:
    _check(raw, _REQUEST_FIELDS)
    if exactly := raw.get("exactly"):
        return (_ask(raw["name"], exactly),)
    if not raw.get("firstAvailable"):
        raise _Unsupported(f"request {raw['name']} has neither exactly nor firstAvailable")
    return tuple(_ask(f"{raw['name']}/{each['name']}", each) for each in raw["firstAvailable"])


def _ask(name: str, raw: JsonObject) -> Ask:
    _check(raw, _ASK_FIELDS)
    if (mode := raw.get("allocationMode") or "ExactCount") not in ("ExactCount", "All"):
        raise _Unsupported(f"allocationMode {mode} is not supported")
    if (count := int(raw.get("count") or 1)) < 0:
        raise _Unsupported(f"request {name} has a negative count")
    tolerations = raw.get("tolerations") or []
    return Ask(
        str(name),
        str(raw["deviceClassName"]),
        expressions_of(raw.get("selectors")),
        None if mode == "All" else count,
        bool(raw.get("adminAccess")),
        _amounts((raw.get("capacity") or {}).get("requests")),
        tuple(map(_toleration, tolerations)),
        tolerations,
    )


def _toleration(raw: JsonObject) -> DeviceToleration:
    value = None if raw.get("operator") == "Exists" else raw.get("value", "")
    return DeviceToleration(raw.get("key", ""), value, raw.get("effect", ""))


def _constraint(raw: JsonObject) -> Constraint:
    _check(raw, _CONSTRAINT_FIELDS)
    if not (attribute := raw.get("matchAttribute") or raw.get("distinctAttribute")):
        raise _Unsupported("a constraint has neither matchAttribute nor distinctAttribute")
    return Constraint(tuple(raw.get("requests") or ()), str(attribute), not raw.get("matchAttribute"))


def _result(raw: JsonObject) -> Result:
    try:
        share = _amounts(raw.get("consumedCapacity")) if raw.get("shareID") else None
    except QuantityError:
        share = None
    return Result(DeviceId(PoolId(raw["driver"], raw["pool"]), raw["device"]), bool(raw.get("adminAccess")), share)


def _amounts(quantities: JsonObject | None) -> Amounts:
    return tuple(sorted((name, max(0, nanos(each))) for name, each in (quantities or {}).items()))


def _compact(raw: JsonObject) -> bytes:
    """orjson's result has room to spare, which a copy has not."""
    return bytes(memoryview(orjson.dumps(raw)))
