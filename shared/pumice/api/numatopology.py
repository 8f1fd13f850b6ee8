"""The Numatopology kind: the NUMA layout of one node."""

from typing import Annotated

from pydantic import Field

from pumice.api.fields import Schema
from pumice.api.meta import Model, Resource

Number = Annotated[int, Schema(minimum=0)]


class NumaResource(Model):
    allocatable: str = Field("", description="What is free; for CPUs a set such as 0-3,8.")
    capacity: Number = Field(0, description="How many there are.")


class CpuPlace(Model):
    numa: Number = Field(0, description="The CPU's NUMA node.")
    socket: Number = Field(0, description="The CPU's socket.")
    core: Number = Field(0, description="The CPU's core.")


class NumatopologySpec(Model):
    policies: dict[str, str] = Field(
        default_factory=dict, description="The kubelet's CPUManagerPolicy and TopologyManagerPolicy."
    )
    res_reserved: dict[str, str] = Field(default_factory=dict, description="What the node keeps back, by resource.")
    numares: dict[str, NumaResource] = Field(default_factory=dict, description="What the node offers, by resource.")
    cpu_detail: dict[str, CpuPlace] = Field(default_factory=dict, description="Where each CPU is, by CPU id.")


class Numatopology(Resource):
    """The NUMA layout of the node of the same name, as an exporter on that node reports it."""

    spec: NumatopologySpec = Field(default_factory=NumatopologySpec, description="The node's policies and CPUs.")
