"""What a pod may ask for that only certain plugins understand. Without them it waits, so it is never misplaced."""

from enum import Enum

from pumice_scheduler.engine.resources import Resources

_PERCENTAGES = "/vgpu-memory-percentage", "/gpumem-percentage"
"""How Volcano's and HAMi's names for a share of a card's memory end."""


class Feature(Enum):
    """Each says what the pod has, and what the configuration needs for it."""

    RESOURCE_CLAIMS = "a resource claim", "the predicates plugin and the feature gate DynamicResourceAllocation"
    GPU_MEMORY = "volcano.sh/gpu-memory", "deviceshare.GPUSharingEnable"
    GPU_NUMBER = "volcano.sh/gpu-number", "deviceshare.GPUNumberEnable"
    VGPU = "a vGPU", "deviceshare.VGPUEnable"
    VNPU = "a part of an Ascend NPU", "deviceshare.AscendHAMiVNPUEnable"

    @property
    def refusal(self) -> str:
        return "the pod has {}, which the scheduler's configuration does not evaluate: that needs {}".format(
            *self.value
        )


def features_of(requests: Resources, *, has_claims: bool) -> tuple[Feature, ...]:
    uses = {
        Feature.RESOURCE_CLAIMS: has_claims,
        Feature.GPU_MEMORY: "volcano.sh/gpu-memory" in requests,
        Feature.GPU_NUMBER: "volcano.sh/gpu-number" in requests,
        Feature.VGPU: any(name.startswith("volcano.sh/vgpu-") or is_percentage(name) for name in requests),
        Feature.VNPU: any(map(_is_npu_memory, requests)),
    }
    return tuple(feature for feature, used in uses.items() if used)


def is_of_cards_alone(resource: str) -> bool:
    """Whether it only says how much of a card is wanted. Nodes do not offer it, and queues do not count it."""
    return is_percentage(resource) or _is_npu_memory(resource)


def is_percentage(resource: str) -> bool:
    return resource.endswith(_PERCENTAGES)


def _is_npu_memory(resource: str) -> bool:
    return resource.startswith("huawei.com/Ascend") and resource.endswith("-memory")
