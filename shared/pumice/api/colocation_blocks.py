"""The blocks that configure the node agent, in its ConfigMap and in a ColocationConfiguration.

The defaults are not in the CRD's schema: a field that the API server filled in would override the layers below it.
"""

from typing import Annotated, Any

from pydantic import Field

from pumice.api.fields import Schema, no_effect
from pumice.api.meta import Model

Values = dict[tuple[str, str], Any]
"""The fields that one layer sets, by the JSON names of block and field."""

Positive = Annotated[int, Schema(minimum=1)]
Share = Annotated[int, Schema(minimum=1, maximum=100)]
BandwidthShare = Annotated[int, Schema(minimum=1, maximum=1000)]
ResourceTypes = Annotated[str, Schema(maxLength=64, pattern="^((cpu|memory)(,(cpu|memory))*)?$")]


class Switch(Model):
    enable: bool = Field(False, description="Whether the feature is on. The default is false.")


class OverSubscription(Model):
    enable: bool = Field(True, description="Whether idle room is offered as batch resources. The default is true.")
    over_subscription_types: ResourceTypes = Field(
        "cpu,memory", description="What is offered: cpu, memory, or the default cpu,memory, without spaces."
    )

    @property
    def types(self) -> frozenset[str]:
        return frozenset(filter(None, self.over_subscription_types.split(",")))


class Evicting(Model):
    cpu_high: Positive = Field(
        80, alias="evictingCPUHighWatermark", description="CPU use, in percent, at which eviction starts (80)."
    )
    memory_high: Positive = Field(
        60, alias="evictingMemoryHighWatermark", description="Memory use, in percent, at which eviction starts (60)."
    )
    cpu_low: Positive = Field(
        30, alias="evictingCPULowWatermark", description="CPU use, in percent, at which the node recovers (30)."
    )
    memory_low: Positive = Field(
        30, alias="evictingMemoryLowWatermark", description="Memory use, in percent, at which the node recovers (30)."
    )


class CpuThrottling(Switch):
    cpu_throttling_threshold: Share = Field(
        80, description="The percentage of allocatable CPU up to which offline pods may fill the node (80)."
    )
    cpu_jitter_limit_percent: Annotated[int, Schema(minimum=0)] = Field(
        1, description="A change of the budget below this percentage is skipped (1)."
    )
    cpu_recover_limit_percent: Positive = Field(
        10, description="The percentage by which the budget may grow in one step (10)."
    )


class NetworkQos(Switch):
    online_bandwidth_watermark_percent: BandwidthShare = Field(
        80, description=no_effect("The online traffic above which offline traffic gets the low share (80).")
    )
    offline_low_bandwidth_percent: BandwidthShare = Field(
        10, description=no_effect("The share of offline traffic while online traffic is high (10).")
    )
    offline_high_bandwidth_percent: BandwidthShare = Field(
        40, description=no_effect("The share of offline traffic while online traffic is low (40).")
    )
    qos_check_interval: Positive = Field(
        10_000_000, description=no_effect("Nanoseconds between two looks at the traffic (10000000).")
    )


class Interference(Model):
    enable: bool = Field(
        True, description="Whether the online pods' stalls are watched. By default they are on nodes that can."
    )
    cpu_pressure_threshold: Share = Field(
        20, description="The percentage of time that an online pod may wait for a CPU (20)."
    )
    memory_pressure_threshold: Share = Field(
        10, description="The percentage of time that an online pod may wait for memory (10)."
    )


class Blocks(Model):
    """One layer of settings, or with the defaults filled in, all of a node's."""

    cpu_qos_config: Switch = Field(default_factory=Switch, description="Online pods get the CPU before offline pods.")
    cpu_burst_config: Switch = Field(
        default_factory=Switch, description="Annotated pods may spend saved quota above their CPU limit."
    )
    memory_qos_config: Switch = Field(
        default_factory=Switch, description="Offline pods lose memory first, on kernels with memory.qos_level."
    )
    memory_qos_v2_config: Switch = Field(
        default_factory=Switch, description="The ratios of memoryQos are written to cgroup v2."
    )
    over_subscription_config: OverSubscription = Field(
        default_factory=OverSubscription, description="Room that is reserved but idle is offered to offline pods."
    )
    evicting_config: Evicting = Field(
        default_factory=Evicting, description="When offline pods are evicted. No low mark may exceed its high mark."
    )
    cpu_throttling_config: CpuThrottling = Field(
        default_factory=CpuThrottling, description="Offline pods are held to the CPU that online pods leave."
    )
    network_qos_config: NetworkQos = Field(
        default_factory=NetworkQos, description="Bandwidth shares. The agent reports this feature as unsupported."
    )
    interference_config: Interference = Field(
        default_factory=Interference, description="Offline pods are throttled, then evicted, while online pods stall."
    )

    def stated(self) -> Values:
        """Equality of models overlooks whether a default was spelled out, and the merge does not."""
        blocks = self.model_dump(exclude_unset=True, include=set(Blocks.model_fields))
        return {(block, name): value for block, fields in blocks.items() for name, value in fields.items()}
