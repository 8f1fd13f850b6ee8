"""Keeps pods from cards while it is not known how to hand them out, and from nodes whose lock is stuck."""

from collections.abc import Iterable

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.facts.devices import CONFIG_KEY, DeviceConfigMap, LockNews
from pumice_scheduler.engine.features import Feature
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.messages import Notice
from pumice_scheduler.engine.nodes import NodeView
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.deviceshare.ascend import chips
from pumice_scheduler.plugins.deviceshare.nvidia.config import VGPU_CORES, VGPU_MEMORY, VGPU_NUMBER
from pumice_scheduler.plugins.deviceshare.settings import Settings, parse_device_config

_CONFIGURED = frozenset((Feature.VGPU, Feature.VNPU))
_LOCKING = _CONFIGURED | {Feature.GPU_MEMORY}
_OF_ASCEND = "huawei.com/Ascend"
_BUILT_IN = frozenset((VGPU_NUMBER, VGPU_MEMORY, VGPU_CORES, *(chip.resource for chip in chips.BUILT_IN)))


class Guard(Plugin):
    def __init__(self, state: State, arguments: Arguments, settings: Settings) -> None:
        super().__init__(state, arguments)
        self._settings = settings
        self._locks: dict[str, str] = {}
        """By node, the annotation."""

    def pre_filter(self, task: Task) -> Wait | None:
        """The ConfigMap may give any name to a card's resources, so any extended resource may be one."""
        shape, settings = task.shape, self._settings
        extended = [name for name in shape.requests if "/" in name]
        if not (settings.reads_config and (extended or shape.features)):
            return None
        if not self.state.catalog[DeviceConfigMap].readable and (extended or _asks_for(shape, _CONFIGURED)):
            return _wait(f"the scheduler has not read the ConfigMap {settings.config_map}; its /readyz says why")
        fault = parse_device_config(settings.config_text(self.state)).fault
        # The built-in values apply then, and would bind a pod that has other names without a card.
        if fault and self._mentioned(shape) - _BUILT_IN:
            return _wait(f"{CONFIG_KEY} in the ConfigMap {settings.config_map} is malformed: {fault}")
        return None

    def hear(self, notice: Notice) -> None:
        if not isinstance(notice, LockNews):
            return
        if notice.is_held:
            self._locks[notice.node] = notice.annotation
        elif self._locks.get(notice.node) == notice.annotation:
            del self._locks[notice.node]
        if node := self.state.nodes.by_name.get(notice.node):
            self.state.nodes.touch(node)
        self.state.announce(Change.NODES)

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        if self._locks and (_asks_for(shape, _LOCKING) or self._mentioned(shape)):
            locked = nodes.tracked(self, lambda node: node.name in self._locks) != 0
            annotations = " or ".join(sorted(set(self._locks.values())))
            yield Refusal(f"node(s) were locked by the annotation {annotations}", locked)

    def _mentioned(self, shape: Shape) -> set[str]:
        """Those of its extended resources that occur in the ConfigMap, which may be malformed."""
        text = self._settings.config_text(self.state)
        return {name for name in shape.requests if "/" in name and name in text}


def _asks_for(shape: Shape, features: frozenset[Feature]) -> bool:
    return not features.isdisjoint(shape.features) or any(name.startswith(_OF_ASCEND) for name in shape.requests)


def _wait(message: str) -> Wait:
    return Wait(message, Code.SCHEDULER_ERROR, Change.NODES)
