"""The annotations that plugins get to see. Any change to one wakes the scheduler, so the others are left out."""

from collections.abc import Mapping
from types import MappingProxyType

from pumice.api.keys import OFFLINE_JOB_EVICTING, OVERSUBSCRIPTION_CPU, OVERSUBSCRIPTION_MEMORY

Annotations = Mapping[str, str]

FOR_OUTSIDE_PLUGINS = "plugins.pumice.io/"
OF_DEVICES = "hami.io/", "huawei.com/", "nvidia.com/"

_NONE: Annotations = MappingProxyType({})
_OF_MODELS = "volcano.sh/card."
_OF_GPUS = "volcano.sh/gpu-", "volcano.sh/vgpu-", "scheduling.volcano.sh/group-name"
_OF_PODS = FOR_OUTSIDE_PLUGINS, *OF_DEVICES, *_OF_GPUS, _OF_MODELS, "volcano.sh/numa-"
_OF_NODES = FOR_OUTSIDE_PLUGINS, "hami.io/node-register-", "volcano.sh/gpu-", "volcano.sh/node-vgpu-register"
_OF_COLOCATION = OVERSUBSCRIPTION_CPU, OVERSUBSCRIPTION_MEMORY, OFFLINE_JOB_EVICTING
_OF_GROUPS = FOR_OUTSIDE_PLUGINS, _OF_MODELS, "volcano.sh/task-topology-"
_OF_QUEUES = FOR_OUTSIDE_PLUGINS, _OF_MODELS


def of_pod(annotations: Annotations) -> Annotations:
    return _kept(annotations, _OF_PODS)


def of_node(annotations: Annotations) -> Annotations:
    return _kept(annotations, _OF_NODES + _OF_COLOCATION)


def of_group(annotations: Annotations) -> Annotations:
    return _kept(annotations, _OF_GROUPS)


def of_queue(annotations: Annotations) -> Annotations:
    return _kept(annotations, _OF_QUEUES)


def _kept(annotations: Annotations, prefixes: tuple[str, ...]) -> Annotations:
    return {name: text for name, text in annotations.items() if name.startswith(prefixes)} or _NONE
