"""The network of a snapshot."""

from pumice.api.kinds import HYPER_NODE, NODE
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.network.tree import Domain
from pumice_simulator.hardware.places import Places


def places_of(snapshot: Snapshot) -> Places:
    labels = {raw["metadata"]["name"]: raw["metadata"].get("labels") or {} for raw in snapshot.of(NODE)}
    return Places(snapshot.of(HYPER_NODE), labels)


def tier_words(domain: Domain) -> str:
    return f"tier {domain.tier}" + (f", {domain.tier_name}" if domain.tier_name else "")
