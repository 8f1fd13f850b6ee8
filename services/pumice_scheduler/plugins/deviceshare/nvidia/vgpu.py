"""vGPU: each container gets memory and cores of registered cards, or MIG instances."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pumice.api.objects import Key
from pumice_scheduler.engine.containers import Container
from pumice_scheduler.engine.features import Feature, is_percentage
from pumice_scheduler.engine.inputs import NodeInfo, PodInfo
from pumice_scheduler.plugins.deviceshare.grants import NodeLock
from pumice_scheduler.plugins.deviceshare.nvidia.cards import NO_CARDS, Demand, Inventory, Slice, Want
from pumice_scheduler.plugins.deviceshare.nvidia.config import (
    BUILT_IN,
    VGPU_CORES,
    VGPU_MEMORY,
    VGPU_NUMBER,
    DeviceConfig,
)
from pumice_scheduler.plugins.deviceshare.nvidia.fitting import Choice, Lack, Order
from pumice_scheduler.plugins.deviceshare.nvidia.scheme import CardGrant, Scheme, slices_of
from pumice_scheduler.plugins.deviceshare.nvidia.vgpu_format import (
    IDS,
    MIG,
    REGISTER,
    VgpuGrant,
    read_ids,
    read_register,
)

MODE, GROUP_POLICY = "volcano.sh/vgpu-mode", "volcano.sh/vgpu-podgroup-policy"
OPERATORS_GROUP = "scheduling.volcano.sh/group-name"
"""It makes no pod a member of a PodGroup, but pods that spread keep apart by it too."""
USE_TYPES, AVOID_TYPES = "nvidia.com/use-gputype", "nvidia.com/nouse-gputype"
LONGEST_WISH = 1024
"""Characters in an annotation that names a mode or types."""

_LOCK = NodeLock("hamivgpu", released_by_node=True)
_LACKS = {
    Lack.REGISTRATION: "no cards are registered",
    Lack.MODE: f"the cards are not in the mode that {MODE} names",
    Lack.CARDS: "{few} (the pod asks for {cards} at once)",
    Lack.TYPE: "{few} of a type that the pod accepts",
    Lack.HEALTH: "{few} in good health",
    Lack.SHARERS: "{few} with room for another sharer",
    Lack.MEMORY: "{few} with {memory} of {config.memory} free",
    Lack.CORES: "{few} with {cores} of {config.cores} free",
    Lack.INSTANCE: "{few} with a free MIG instance for {memory} of {config.memory}",
    Lack.DISTANCE: "{few} without a pod that this one must keep away from",
}


@dataclass(eq=False)
class Vgpu(Scheme):
    feature = Feature.VGPU

    config: DeviceConfig = BUILT_IN
    order: Order = Order.HIGHEST_INDEX
    exclusive_rules: Sequence[Mapping[str, str]] = ()
    locks_nodes: bool = False

    def inventory(self, node: NodeInfo) -> Inventory:
        config, offers = self.config, node.allocatable
        names = (VGPU_NUMBER, config.count), (VGPU_MEMORY, config.memory), (VGPU_CORES, config.cores)
        if REGISTER in node.annotations and all(offers.get(usual) or offers.get(own) for usual, own in names):
            return read_register(node.annotations[REGISTER], config)
        return NO_CARDS

    def demand(self, pod: PodInfo) -> Demand | None:
        ordinary = (each for each in pod.containers if not each.is_init)
        wants = tuple(want for index, each in enumerate(ordinary) if (want := self._want(each, index)))
        if not wants:
            return None
        notes = {name: text[:LONGEST_WISH] for name, text in pod.annotations.items()}
        only = _types(notes.get(USE_TYPES))
        spreads = notes.get(GROUP_POLICY) == "spread"
        shuns = frozenset(mark for mark in self.marks(pod) if spreads or not isinstance(mark, Key))
        return Demand(wants, notes.get(MODE, ""), only, () if only else _types(notes.get(AVOID_TYPES)), shuns)

    def marks(self, pod: PodInfo) -> frozenset[Hashable]:
        """Its groups, and the numbers of the exclusive rules that it matches."""
        rules = (n for n, rule in enumerate(self.exclusive_rules) if rule and rule.items() <= pod.labels.items())
        groups = filter(None, (pod.group, pod.annotations.get(OPERATORS_GROUP)))
        return frozenset((*rules, *(Key(pod.key.namespace, group) for group in groups)))

    def shunned_on(self, inventory: Inventory, demand: Demand) -> frozenset[Hashable]:
        """Exclusive rules are not for MIG, whose instances are kept apart by the hardware."""
        if inventory.empty and inventory.empty[0].model.mode == MIG:
            return frozenset(mark for mark in demand.shuns if isinstance(mark, Key))
        return demand.shuns

    def grant(self, node: str, inventory: Inventory, choice: Choice) -> CardGrant:
        return VgpuGrant(
            slices=slices_of(inventory, choice),
            containers=tuple(each.want.container for each in choice),
            node=node,
            lock=_LOCK if self.locks_nodes else None,
            in_order=True,
        )

    def recorded(self, pod: PodInfo) -> tuple[Slice, ...]:
        return tuple(read_ids(text)) if (text := pod.annotations.get(IDS)) else ()

    def reason(self, lack: Lack, demand: Demand) -> str:
        wants = demand.wants
        memory = (str(want.memory) if want.percentage is None else f"{want.percentage}%" for want in wants)
        detail = _LACKS[lack].format(
            few="no card" if sum(want.cards for want in wants) == 1 else "too few cards",
            cards=max(want.cards for want in wants),
            memory=" and ".join(dict.fromkeys(memory)),
            cores=" and ".join(dict.fromkeys(str(want.cores or "any") for want in wants)),
            config=self.config,
        )
        return f"hami-vgpuDeviceSharing error: {detail}"

    def ignored(self, container: Container) -> Iterator[str]:
        """What it asks of a card and does not get."""
        config = self.config
        asked = [name for name, amount in container.limits.items() if amount]
        shares = [name for name in asked if name in (config.cores, config.percentage) or is_percentage(name)]
        if container.is_init:
            if shares or config.count in asked or config.memory in asked:
                yield "an init container gets no vGPU"
        elif not self._want(container, 0):
            yield from (f"{name} gives no card without {config.count}" for name in shares)
        else:
            unread = (name for name in shares if name not in (config.cores, config.percentage))
            yield from (
                f"{name} needs to be nvidia.resourceMemoryPercentageName in the device ConfigMap" for name in unread
            )

    def _want(self, container: Container, index: int) -> Want | None:
        config, limits = self.config, container.limits
        if not (count := limits.get(config.count, int(config.memory in limits))):
            return None
        amounts = {**container.requests, **limits}
        memory, cores = amounts.get(config.memory, 0), amounts.get(config.cores, 0)
        if (percentage := amounts.get(config.percentage, None if memory else 100)) is not None:
            memory = 0
        return Want(count, memory, percentage, cores, index)


def _types(text: str | None) -> tuple[str, ...]:
    return () if text is None else tuple(dict.fromkeys(text.upper().split(",")))
