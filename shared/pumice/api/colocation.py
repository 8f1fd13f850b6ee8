"""The ColocationConfiguration kind: memory protection for selected pods, and settings for the node agent."""

from typing import Annotated

from pydantic import Field

from pumice.api.colocation_blocks import Blocks
from pumice.api.fields import Count, Required, Schema
from pumice.api.meta import Condition, Model, Resource
from pumice.api.selectors import LabelSelector

# On pods: the object that selects the pod, and its `memoryQos` as JSON.
CONFIG_NAME = "volcano.sh/colocation-config-name"
CONFIG = "volcano.sh/colocation-config"

AGENT_CONDITION = "ColocationReady"
"""On a node. It is absent or Unknown while no agent runs there."""
HEARTBEAT_SECONDS = 300.0
"""How often the agent renews that condition's `lastHeartbeatTime`."""

Percent = Annotated[int, Schema(minimum=0, maximum=100)]


class MemoryQos(Model):
    high_ratio: Annotated[Percent, Schema(default=100)] = Field(
        100, description="memory.high as a percentage of the container's limit. 100 means no throttling."
    )
    low_ratio: Annotated[Percent, Schema(default=0)] = Field(
        0, description="memory.low as a percentage of the container's request."
    )
    min_ratio: Annotated[Percent, Schema(default=0)] = Field(
        0, description="memory.min as a percentage of the container's request."
    )


class ColocationSpec(Blocks):
    selector: LabelSelector | None = Field(
        None, description="The pods of this namespace that are configured. Absent means none, and {} means all."
    )
    memory_qos: MemoryQos | None = Field(None, description="The pods' cgroup memory settings.")


class ColocationStatus(Model):
    conditions: tuple[Condition, ...] = Field((), description="Observations about the configuration.")
    nodes: Count = Field(0, description="The nodes on which the agent's blocks are in force.")
    pods: Count = Field(0, description="The pods that take their memory settings from this object.")


class ColocationConfiguration(Resource):
    """Memory protection and throttling for the selected pods, and settings for the agent on every labelled node."""

    spec: Annotated[ColocationSpec, Required] = Field(
        default_factory=ColocationSpec, description="The settings of pods and of nodes."
    )
    status: ColocationStatus = Field(default_factory=ColocationStatus, description="How the configuration fares.")
