"""Reads the arguments that switch on a way of sharing NVIDIA cards."""

from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.deviceshare.nvidia.numbered import GpuNumber, GpuSharing
from pumice_scheduler.plugins.deviceshare.nvidia.plugin import SharedCards
from pumice_scheduler.plugins.deviceshare.nvidia.vgpu_plugin import VgpuCards
from pumice_scheduler.plugins.deviceshare.settings import Settings

VGPU_ENABLE = "deviceshare.VGPUEnable"
_SHARING, _NUMBER = "deviceshare.GPUSharingEnable", "deviceshare.GPUNumberEnable"
_EXCLUSIVE_RULES = "deviceshare.GPUExclusiveRules"


def shared_cards(state: State, arguments: Arguments, settings: Settings) -> SharedCards | None:
    enabled = [name for name in (_SHARING, _NUMBER, VGPU_ENABLE) if arguments.boolean(name, False)]
    if len(enabled) > 1:
        raise ConfigurationError(f"deviceshare: {' and '.join(enabled)} exclude each other")
    if VGPU_ENABLE in enabled:
        return VgpuCards(state, settings, arguments.label_maps(_EXCLUSIVE_RULES))
    arguments.no_effect(_EXCLUSIVE_RULES, f"it needs {VGPU_ENABLE}")
    if _SHARING in enabled:
        return SharedCards(state, GpuSharing(locks_nodes=settings.locks_nodes))
    return SharedCards(state, GpuNumber()) if enabled else None
