"""The annotation that tells the scheduler of a group's pods before they exist, so that its domain has room for them."""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from pumice.api.quantity import QuantityError
from pumice.api.resources import Amounts, format_resources, parse_resources

FULL_SIZE = "pumice.io/full-size"
"""On a PodGroup with a networkTopology: {"worker": {"pods": 4, "requests": {"cpu": "1"}}}, by role."""

MOST_ROLES = 32
_MOST_PODS = 2**31
_REQUESTS = "requests."


class RoleSize(NamedTuple):
    role: str
    pods: int
    requests: tuple[tuple[str, int], ...]
    """Of one pod."""


def format_full_size(roles: Mapping[str, tuple[int, Amounts]]) -> str:
    """From each role's replicas and what a ResourceQuota charges for one. The largest roles are kept."""
    entries = {}
    for role, (pods, usage) in sorted(roles.items(), key=lambda entry: -entry[1][0])[:MOST_ROLES]:
        requests = {name.removeprefix(_REQUESTS): each for name, each in usage.items() if name.startswith(_REQUESTS)}
        entries[role] = {"pods": pods, "requests": format_resources(requests)}
    return orjson.dumps(entries, option=orjson.OPT_SORT_KEYS).decode()


def parse_full_size(text: str) -> tuple[RoleSize, ...]:
    """It is only a hint, so one that cannot be read counts as none."""
    try:
        sizes = tuple(
            RoleSize(role, int(entry["pods"]), tuple(parse_resources(entry.get("requests") or {}).items()))
            for role, entry in list(orjson.loads(text).items())[:MOST_ROLES]
        )
    except (QuantityError, ValueError, TypeError, KeyError, AttributeError):
        return ()
    return tuple(each for each in sizes if 0 < each.pods < _MOST_PODS and all(n >= 0 for _, n in each.requests))
