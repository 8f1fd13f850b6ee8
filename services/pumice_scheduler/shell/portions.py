"""MULTI_SCHEDULER_ENABLE: the replicas of a StatefulSet split nodes and PodGroups by hash, and never talk."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b

from pumice.api.keys import GROUP_NAME
from pumice.api.objects import JsonObject
from pumice.runtime.errors import StartupError

MAX_REPLICAS = 100


def replica_for(name: str, replicas: int) -> int:
    """Rendezvous hashing: one more replica takes a part from each of the others, and nothing else moves."""
    return max(range(replicas), key=lambda replica: blake2b(f"{replica}/{name}".encode(), digest_size=8).digest())


@dataclass(frozen=True)
class Portion:
    ordinal: int
    replicas: int

    def has_node(self, raw: JsonObject) -> bool:
        return self._has(raw["metadata"]["name"])

    def has_group(self, raw: JsonObject) -> bool:
        return self._has(f"{raw['metadata']['namespace']}/{raw['metadata']['name']}")

    def has_pod(self, raw: JsonObject) -> bool:
        """A pod goes with its group, whatever owns it. One on a node of ours counts there in any case."""
        metadata, node = raw["metadata"], raw["spec"].get("nodeName")
        group = (metadata.get("annotations") or {}).get(GROUP_NAME, "")
        return self._has(f"{metadata['namespace']}/{group}") or (bool(node) and self._has(node))

    def _has(self, name: str) -> bool:
        return replica_for(name, self.replicas) == self.ordinal


def portion_of(environment: Mapping[str, str]) -> Portion | None:
    if environment.get("MULTI_SCHEDULER_ENABLE") != "true":
        return None
    count, pod = environment.get("SCHEDULER_NUM", "1"), environment.get("SCHEDULER_POD_NAME", "")
    if count not in map(str, range(1, MAX_REPLICAS + 1)):
        raise StartupError(f"SCHEDULER_NUM must be a number from 1 to {MAX_REPLICAS}, not {count!r}")
    if (ordinal := pod.rpartition("-")[2]) not in map(str, range(int(count))):
        raise StartupError(f"SCHEDULER_POD_NAME must end in a dash and a number below {count}, but is {pod!r}")
    return Portion(int(ordinal), int(count))
