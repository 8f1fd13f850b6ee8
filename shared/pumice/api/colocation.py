"""The ColocationConfiguration kind: memory protection for pods that share nodes with batch work."""

from typing import Annotated

from pydantic import Field

from pumice.api.fields import Required, Schema
from pumice.api.meta import Condition, Model, Resource
from pumice.api.selectors import LabelSelector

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


class ColocationSpec(Model):
    selector: LabelSelector | None = Field(
        None, description="The pods of this namespace that are configured. Absent means none, and {} means all."
    )
    memory_qos: MemoryQos | None = Field(None, description="The pods' cgroup memory settings.")


class ColocationStatus(Model):
    conditions: tuple[Condition, ...] = Field((), description="Observations about the configuration.")


class ColocationConfiguration(Resource):
    """Memory protection and throttling for the selected pods."""

    spec: Annotated[ColocationSpec, Required] = Field(
        default_factory=ColocationSpec, description="The pods and their settings."
    )
    status: ColocationStatus = Field(default_factory=ColocationStatus, description="How the configuration fares.")
