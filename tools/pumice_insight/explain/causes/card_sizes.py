"""A pod's part of a shared GPU, against what the cards that it accepts have."""

from typing import NamedTuple

from pumice_insight.explain import edits
from pumice_insight.explain.case import Case
from pumice_insight.explain.explanation import Layer
from pumice_insight.explain.finding import Finding, Fix
from pumice_insight.explain.room import Room
from pumice_scheduler.plugins.deviceshare.nvidia.config import BUILT_IN
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import model_lack
from pumice_scheduler.plugins.deviceshare.nvidia.numbered import GPU_MEMORY, GpuSharing
from pumice_scheduler.plugins.deviceshare.nvidia.usage import cards_in
from pumice_scheduler.plugins.deviceshare.nvidia.vgpu import Vgpu

_CAUSES = "cards-full", "cards-unsuitable", "nodes-busy", "fragmented", "pod-too-large"


class _Offer(NamedTuple):
    free: int
    size: int
    where: str


def with_card_sizes(case: Case, room: Room, finding: Finding) -> Finding:
    """A node's sum of card memory hides that a part must come from one card."""
    if finding.cause not in _CAUSES or not (found := _measure(case, room)):
        return finding
    resource, asked, offers = found
    emptiest, largest = max(offers), max(offer.size for offer in offers)
    if asked > largest:
        headline = f"A pod asks for {asked} of {resource} on one card, and the largest that it accepts has {largest}."
        fixes = [_smaller(case, resource, emptiest.free or largest), Fix("Add nodes with larger cards")]
        return Finding(Layer.DEVICES, "cards-too-small", headline, ["It cannot start, however long it waits."], fixes)
    if asked > emptiest.free:
        finding.details.insert(0, f"The emptiest card, {emptiest.where}, has {emptiest.free} of {emptiest.size} free.")
        finding.fixes += [_smaller(case, resource, emptiest.free)] if emptiest.free else ()
    return finding


def _measure(case: Case, room: Room) -> tuple[str, int, list[_Offer]] | None:
    pod = next((task.info for task in case.live.job.unplaced if task.shape is room.shape), None) if case.live else None
    for scheme, resource in ((Vgpu(BUILT_IN), BUILT_IN.memory), (GpuSharing(), GPU_MEMORY)):
        if not (pod and resource in room.shape.requests and (demand := scheme.demand(pod))):
            continue
        if any(want.percentage is not None for want in demand.wants):
            return None
        offers = [
            _Offer(max(0, use.memory - use.memory_used), use.memory, f"{use.id} of {node.name}")
            for node in room.among(room.present)
            if node.info
            for card, use in zip(scheme.inventory(node.info).empty, cards_in(scheme, node), strict=True)
            if model_lack(card.model, demand) is None
        ]
        return (resource, max(want.memory for want in demand.wants), offers) if offers else None
    return None


def _smaller(case: Case, resource: str, most: int) -> Fix:
    return edits.resubmit(f"Ask for at most {most} of {resource}", case, edits.lowering(case, {resource: most}))
