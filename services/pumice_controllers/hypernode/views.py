"""HyperNodes, cut down to what their controllers read."""

from collections.abc import Sequence
from typing import NamedTuple

from pumice.api.hypernode import HyperNodeSpec
from pumice.api.objects import JsonObject

SOURCE = "volcano.sh/network-topology-source"
"""The label that says which source of discovery owns a HyperNode."""


class HyperNodeView(NamedTuple):
    name: str
    labels: dict[str, str]
    spec: HyperNodeSpec
    node_count: int | None = None
    conditions: Sequence[JsonObject] = ()
    deleting: bool = False

    @property
    def source(self) -> str:
        return self.labels.get(SOURCE, "")

    def without_status(self) -> "HyperNodeView":
        return self._replace(node_count=None, conditions=())


def hyper_node_view(raw: JsonObject) -> HyperNodeView:
    metadata, status = raw["metadata"], raw.get("status") or {}
    return HyperNodeView(
        name=metadata["name"],
        labels=metadata.get("labels") or {},
        spec=HyperNodeSpec.model_validate(raw.get("spec") or {}),
        node_count=status.get("nodeCount"),
        conditions=status.get("conditions") or (),
        deleting="deletionTimestamp" in metadata,
    )
