"""What differs between the modes: how nodes list cards, how pods ask for them, and how the answer is written."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from pumice_scheduler.engine.features import Feature
from pumice_scheduler.engine.inputs import NodeInfo, PodInfo
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.plugins.deviceshare.grants import DeviceGrant
from pumice_scheduler.plugins.deviceshare.nvidia.cards import Demand, Inventory, Slice
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Choice, Lack, Order


@dataclass(frozen=True, slots=True, kw_only=True)
class CardGrant(DeviceGrant):
    slices: tuple[Slice, ...]


class Scheme(ABC):
    feature: ClassVar[Feature]
    order: Order = Order.LOWEST_INDEX

    @abstractmethod
    def inventory(self, node: NodeInfo) -> Inventory: ...

    @abstractmethod
    def demand(self, pod: PodInfo) -> Demand | None: ...

    @abstractmethod
    def grant(self, node: str, inventory: Inventory, choice: Choice) -> CardGrant: ...

    @abstractmethod
    def recorded(self, pod: PodInfo) -> tuple[Slice, ...]:
        """What a bound pod's annotations say that it holds."""

    @abstractmethod
    def reason(self, lack: Lack, demand: Demand) -> str: ...

    def marks(self, pod: PodInfo) -> frozenset[Hashable]:
        """What other pods may shun it for."""
        return frozenset()

    def shunned_on(self, inventory: Inventory, demand: Demand) -> frozenset[Hashable]:
        return demand.shuns

    def held(self, task: Task) -> tuple[Slice, ...]:
        """What an unbound pod's annotations say is left over from another try, or copied from another pod."""
        if task.is_bound and (slices := self.recorded(task.info)):
            return slices
        grant = task.grant(CardGrant)
        return grant.slices if grant else ()


def slices_of(inventory: Inventory, choice: Choice) -> tuple[Slice, ...]:
    return tuple(
        Slice(inventory.ids[each.card], each.want.memory_on(each.before.model), each.want.cores, each.instance)
        for each in choice
    )
