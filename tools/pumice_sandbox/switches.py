"""A regular tree of HyperNodes over simulated nodes."""

from collections.abc import Sequence

from pumice.api.kinds import HYPER_NODE
from pumice.api.objects import JsonObject
from pumice_sandbox.builders import manifest
from pumice_sandbox.options import TIER_NAMES


def switch_tree(nodes: Sequence[JsonObject], fan_outs: Sequence[int]) -> list[JsonObject]:
    """`fan_outs` has the members of one switch in each tier, lowest first. The last of a tier takes what is left."""
    switches: list[JsonObject] = []
    below = nodes
    for tier, (name, size) in enumerate(zip(TIER_NAMES, fan_outs, strict=False), start=1):
        members = [
            {"type": raw["kind"], "selector": {"exactMatch": {"name": raw["metadata"]["name"]}}} for raw in below
        ]
        specs = (
            {"tier": tier, "tierName": name, "members": members[at : at + size]} for at in range(0, len(below), size)
        )
        below = [manifest(HYPER_NODE, f"{name}-{index}", spec=spec) for index, spec in enumerate(specs)]
        switches += below
    return switches
