"""The GPUs and NPUs that nodes have and pods hold, as their objects record them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from pumice.api.kinds import RESOURCE_CLAIM, RESOURCE_SLICE
from pumice.api.objects import JsonObject, Key
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.resources import Resources
from pumice_scheduler.plugins.deviceshare.ascend import hami_format
from pumice_scheduler.plugins.deviceshare.nvidia import vgpu_format
from pumice_scheduler.plugins.deviceshare.nvidia.cards import MOST_CARDS
from pumice_scheduler.plugins.deviceshare.nvidia.config import BUILT_IN
from pumice_scheduler.plugins.model_limits.models import is_card

GPU, NPU = "GPU", "NPU"

_NUMBER, _INDEX, _UNHEALTHY = "volcano.sh/gpu-number", "volcano.sh/gpu-index", "volcano.sh/gpu-unhealthy-ids"
_NPU_CORE = "huawei.com/npu-core"


class Count(NamedTuple):
    total: int = 0
    free: int = 0
    """Whole, healthy, and on a node that takes pods."""

    def plus(self, other: "Count") -> "Count":
        return Count(self.total + other.total, self.free + other.free)


class Held(NamedTuple):
    """A certain card, or a part of it."""

    card: str
    part: str = ""

    def __str__(self) -> str:
        return f"{self.card} ({self.part})" if self.part else self.card


def in_annotations(annotations: Mapping[str, str]) -> Iterator[Held]:
    """What the scheduler gave a pod. The kubelet's own choice of whole cards is recorded nowhere."""
    for card, memory, cores, instance in vgpu_format.read_ids(annotations.get(vgpu_format.IDS, "")):
        mig = f"MIG {instance.group}-{instance.position}" if instance else ""
        yield Held(card, ", ".join(filter(None, (mig, f"memory {memory}", f"{cores}% of its cores" if cores else ""))))
    yield from (Held(f"GPU {index}") for index in annotations.get(_INDEX, "").split(",") if index)
    yield from (Held(share.card, f"{share.memory} MiB") for share in hami_format.shares_in(annotations))
    chips, _, template = annotations.get(_NPU_CORE, "").partition("-")
    yield from (Held(f"NPU {chip}", template) for chip in chips.split(",") if chip)


def in_claims(snapshot: Snapshot, pod: JsonObject) -> Iterator[Held]:
    made = (pod.get("status") or {}).get("resourceClaimStatuses") or ()
    for entry in (*(pod["spec"].get("resourceClaims") or ()), *made):
        if claim := snapshot.get(RESOURCE_CLAIM, Key(Key.of(pod).namespace, entry.get("resourceClaimName") or "")):
            yield from (Held(each["device"], each["driver"]) for each in _results(claim))


def on_node(node: NodeInfo, requested: Resources, held: Collection[str]) -> dict[str, Count]:
    """By GPU, NPU, or the name of a resource that stands for fixed parts of cards."""
    counts: dict[str, Count] = {}
    for name, total in node.allocatable.items():
        if is_card(name) and not name.startswith("volcano.sh/"):
            kind = GPU if name.endswith("/gpu") else name if name.startswith("nvidia.com/") else NPU
            counts[kind] = counts.get(kind, Count()).plus(Count(total, max(0, total - requested.get(name, 0))))
    # Where cards are shared, the resources count shares.
    for kind, health in ((GPU, _shared_gpus(node)), (NPU, _shared_npus(node))):
        if health:
            counts[kind] = Count(len(health), sum(is_well and card not in held for card, is_well in health.items()))
    return counts


def of_drivers(snapshot: Snapshot) -> dict[str, dict[str, Count]]:
    """By node, the devices that drivers of GPUs and NPUs publish for claims. Partitions of a card are left out."""
    results = (each for claim in snapshot.of(RESOURCE_CLAIM) for each in _results(claim))
    taken = {(each["driver"], each["pool"], each["device"]) for each in results if not each.get("adminAccess")}
    by_node: defaultdict[str, dict[str, Count]] = defaultdict(dict)
    for spec in _newest(raw.get("spec") or {} for raw in snapshot.of(RESOURCE_SLICE)):
        driver = spec["driver"]
        kind = GPU if "gpu" in driver else NPU if "npu" in driver or "ascend" in driver else None
        for device in spec.get("devices") or ():
            is_partition = (device.get("attributes") or {}).get("type", {}).get("string") == "mig"
            if kind and not is_partition and (node := spec.get("nodeName") or device.get("nodeName")):
                is_free = (driver, spec["pool"]["name"], device["name"]) not in taken
                by_node[node][kind] = by_node[node].get(kind, Count()).plus(Count(1, is_free))
    return by_node


def _newest(slices: Iterable[JsonObject]) -> list[JsonObject]:
    pools: defaultdict[tuple[str, str], defaultdict[int, list[JsonObject]]] = defaultdict(lambda: defaultdict(list))
    for spec in slices:
        pools[spec["driver"], spec["pool"]["name"]][spec["pool"].get("generation", 0)].append(spec)
    return [spec for by_generation in pools.values() for spec in by_generation[max(by_generation)]]


def _results(claim: JsonObject) -> list[JsonObject]:
    allocation = (claim.get("status") or {}).get("allocation") or {}
    return (allocation.get("devices") or {}).get("results") or []


def _shared_gpus(node: NodeInfo) -> dict[str, bool]:
    """Whether each is healthy."""
    if register := node.annotations.get(vgpu_format.REGISTER):
        inventory = vgpu_format.read_register(register, BUILT_IN)
        return {name: card.model.healthy for name, card in zip(inventory.ids, inventory.empty, strict=True)}
    unhealthy = node.annotations.get(_UNHEALTHY, "").split(",")
    return {f"GPU {i}": str(i) not in unhealthy for i in range(min(node.capacity.get(_NUMBER, 0), MOST_CARDS))}


def _shared_npus(node: NodeInfo) -> dict[str, bool]:
    registers = (text for name, text in node.annotations.items() if name.startswith(f"{hami_format.REGISTER}Ascend"))
    if cards := {card.id: card.is_healthy for text in registers for card in hami_format.cards_of(text) or ()}:
        return cards
    per_chip = node.labels.get("servertype", "").rpartition("-")[2]
    chips = node.capacity.get(_NPU_CORE, 0) // max(1, int(per_chip)) if per_chip.isdecimal() else 0
    return {f"NPU {chip}": True for chip in range(min(chips, MOST_CARDS))}
