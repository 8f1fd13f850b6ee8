"""The NodeShard kind: the nodes that one of several schedulers may use."""

from typing import Annotated

from pydantic import Field

from pumice.api.fields import Required, Time
from pumice.api.meta import Model, Resource


class NodeShardSpec(Model):
    nodes_desired: Annotated[tuple[str, ...], Required] = Field((), description="The nodes assigned to the shard.")


class NodeShardStatus(Model):
    nodes_in_use: tuple[str, ...] = Field((), description="Nodes that the scheduler uses now.")
    nodes_to_add: tuple[str, ...] = Field((), description="Nodes that are assigned but not yet in use.")
    nodes_to_remove: tuple[str, ...] = Field((), description="Nodes that are in use but no longer assigned.")
    last_update_time: Time | None = Field(None, description="When the scheduler last wrote this status.")


class NodeShard(Resource):
    """The nodes that the scheduler of the same name may use, when several schedulers share a cluster."""

    spec: NodeShardSpec = Field(default_factory=NodeShardSpec, description="The assignment.")
    status: NodeShardStatus = Field(default_factory=NodeShardStatus, description="How far the scheduler follows it.")
