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
from pumice_scheduler.plugins.deviceshare.settings import Settings, parse_device_config

_CONFIGURED = frozenset((Feature.VGPU, Feature.VNPU))
_LOCKING = _CONFIGURED | {Feature.GPU_MEMORY}
_OF_ASCEND = "huawei.com/Ascend"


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
        is_known = _asks_for(shape, _CONFIGURED)
        if not self.state.catalog[DeviceConfigMap].readable and (is_known or extended):
            return _wait(f"the scheduler has not read the ConfigMap {settings.config_map}; its /readyz says why")
        text = settings.config_text(self.state)
        if (fault := parse_device_config(text).fault) and (is_known or any(name in text for name in extended)):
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
        if self._locks and _asks_for(shape, _LOCKING):
            locked = nodes.tracked(self, lambda node: node.name in self._locks) != 0
            annotations = " or ".join(sorted(set(self._locks.values())))
            yield Refusal(f"node(s) were locked by the annotation {annotations}", locked)


def _asks_for(shape: Shape, features: frozenset[Feature]) -> bool:
    return not features.isdisjoint(shape.features) or any(name.startswith(_OF_ASCEND) for name in shape.requests)


def _wait(message: str) -> Wait:
    return Wait(message, Code.SCHEDULER_ERROR, Change.NODES)
