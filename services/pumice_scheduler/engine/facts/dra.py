"""The kinds of dynamic resource allocation. They announce nothing: the plugin knows whom a change can help."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.facts.dra_claims import Allocation, ClaimSpec, expressions_of, spec_of
from pumice_scheduler.engine.facts.dra_devices import Device, PoolId, Reach, counters_of, unknown_field
from pumice_scheduler.engine.reasons import Change

FINALIZER = "resource.kubernetes.io/delete-protection"
"""Kubernetes frees the devices of a claim that has it, once the claim's last pod has ended."""

_SLICE_FIELDS = frozenset(
    ("driver", "pool", "nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection", "devices", "sharedCounters")
)


@dataclass(frozen=True, slots=True)
class DeviceClassInfo(Fact):
    kind = kinds.DEVICE_CLASS
    news = Change.NONE
    selectors: tuple[str, ...]
    config: list[JsonObject] = field(repr=False)

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        spec = raw.get("spec") or {}
        return cls(key_of(raw), expressions_of(spec.get("selectors")), spec.get("config") or [])


@dataclass(frozen=True, slots=True)
class SliceInfo(Fact):
    kind = kinds.RESOURCE_SLICE
    news = Change.NONE
    pool: PoolId
    generation: int
    slices_in_pool: int
    devices: tuple[Device, ...]
    counters: dict[tuple[str, str], int]

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        spec = raw["spec"]
        pool = PoolId(str(spec["driver"]), str(spec["pool"]["name"]))
        reach = None if spec.get("perDeviceNodeSelection") else Reach.of(spec)
        unsupported = unknown_field(spec, _SLICE_FIELDS)
        return cls(
            key_of(raw),
            pool,
            int(spec["pool"].get("generation", 0)),
            int(spec["pool"].get("resourceSliceCount", 1)),
            tuple(Device.of(each, pool, reach, unsupported) for each in spec.get("devices") or ()),
            counters_of(spec.get("sharedCounters"), "name"),
        )


class Consumer(NamedTuple):
    """An entry of a claim's reservedFor."""

    uid: str
    name: str
    resource: str = "pods"
    group: str = ""

    def as_json(self) -> JsonObject:
        entry = {"resource": self.resource, "name": self.name, "uid": self.uid}
        return entry | {"apiGroup": self.group} if self.group else entry


@dataclass(frozen=True, slots=True)
class ResourceClaimInfo(Fact):
    kind = kinds.RESOURCE_CLAIM
    news = Change.NONE
    uid: str
    spec: ClaimSpec
    owner: str = ""
    """The UID of its controller."""
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    allocation: Allocation | None = None
    consumers: tuple[Consumer, ...] = ()

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        metadata, status = raw["metadata"], raw.get("status") or {}
        allocation = status.get("allocation")
        return cls(
            key_of(raw),
            metadata["uid"],
            spec_of(raw.get("spec")),
            next((each["uid"] for each in metadata.get("ownerReferences") or () if each.get("controller")), ""),
            "deletionTimestamp" in metadata,
            tuple(metadata.get("finalizers") or ()),
            None if allocation is None else Allocation.of(allocation),
            tuple(
                Consumer(each["uid"], each["name"], each["resource"], each.get("apiGroup", ""))
                for each in status.get("reservedFor") or ()
            ),
        )

    def is_reserved_for(self, uid: str) -> bool:
        return any(each.uid == uid for each in self.consumers)


@dataclass(frozen=True, slots=True)
class ClaimTemplateInfo(Fact):
    kind = kinds.RESOURCE_CLAIM_TEMPLATE
    news = Change.NONE
    spec: ClaimSpec

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        return cls(key_of(raw), spec_of((raw.get("spec") or {}).get("spec")))


FACTS: tuple[type[Fact], ...] = (DeviceClassInfo, SliceInfo, ClaimTemplateInfo, ResourceClaimInfo)
