"""What a scheduler's setup adds to the rules of its pods. Each scheduler shows its setup on the root Queue."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import orjson

from pumice.api import keys
from pumice.api.objects import JsonObject


class NodeGroupRule(NamedTuple):
    """The settings of the plugin `nodegroup`."""

    strict: bool
    inherits: bool


class Setup(NamedTuple):
    plugins: frozenset[str] = frozenset()
    node_labels: tuple[tuple[str, str], ...] = ()
    """A node needs any one of these; empty for all nodes."""
    hard_shard: str | None = None
    node_groups: NodeGroupRule | None = None


class Territory(NamedTuple):
    """The nodes that one scheduler gives to the pods of one queue."""

    node_labels: tuple[tuple[str, str], ...] = ()
    shard: frozenset[str] | None = None
    groups: frozenset[str | None] | None = None
    """Among them, None stands for the nodes without a group."""
    shuns_revocable: bool = False

    def has(self, node: str, labels: dict[str, str]) -> bool:
        return (
            (not self.node_labels or any(labels.get(key) == value for key, value in self.node_labels))
            and (self.shard is None or node in self.shard)
            and (self.groups is None or labels.get(keys.NODE_GROUP) in self.groups)
            and not (self.shuns_revocable and labels.get(keys.REVOCABLE_ZONE))
        )


EVERYWHERE = Territory()


def setups(annotations: Mapping[str, str]) -> dict[str, Setup]:
    """By the name that pods ask for. A garbled one is left out."""
    found: dict[str, Setup] = {}
    for name, text in annotations.items():
        if name.startswith(keys.SCHEDULER_PROFILE_PREFIX):
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                profile = orjson.loads(text)
                found |= dict.fromkeys(map(str, profile["schedulerNames"]), _setup(profile))
    return found


def _setup(profile: JsonObject) -> Setup:
    plugins = {plugin["name"]: plugin for tier in profile["configuration"]["tiers"] for plugin in tier["plugins"]}
    shard, entry, rule = profile.get("shard") or {}, plugins.get("nodegroup"), None
    if entry and entry.get("enablePredicate", True):
        strict = keys.parse_bool(str((entry.get("arguments") or {}).get("strict")))
        rule = NodeGroupRule(strict is not False, bool(entry.get("enableHierarchy")))
    labels = tuple((str(key), str(value)) for key, value in profile.get("nodeSelector") or ())
    return Setup(frozenset(plugins), labels, str(shard["name"]) if shard.get("mode") == "hard" else None, rule)


def shard_nodes(raw: JsonObject) -> frozenset[str]:
    """Of a NodeShard: those that its scheduler has claimed and is to keep."""
    desired, in_use = (raw.get("spec") or {}).get("nodesDesired"), (raw.get("status") or {}).get("nodesInUse")
    return frozenset(desired or ()).intersection(in_use or ())
