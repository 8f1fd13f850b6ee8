"""The devices of one pool, and which of them suit a request."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pumice_scheduler.engine.facts.dra import SliceInfo
from pumice_scheduler.engine.facts.dra_claims import Amounts, Ask, Result
from pumice_scheduler.engine.facts.dra_devices import Device, DeviceId, Reach, qualified
from pumice_scheduler.plugins.dra.selectors import compiled

WHOLE = 2**40
"""How much there is of a device. A share of it takes 1, so that nobody can have it all meanwhile."""
_ANSWERS_KEPT = 64

Stock = Hashable
"""Something that allocations use up: a device, a capacity of a shared device, or a counter of a pool."""
Use = Mapping[Stock, int]


class Draw(NamedTuple):
    stock: Stock
    amount: int
    limit: int


@dataclass(frozen=True, slots=True, eq=False)
class Option:
    """A device for a request, with what that would use up."""

    device: Device
    share: Amounts | None
    draws: tuple[Draw, ...]

    def is_free(self, used: Use) -> bool:
        return all(used.get(stock, 0) + amount <= limit for stock, amount, limit in self.draws)


class Matches(NamedTuple):
    options: list[Option]
    remark: str
    """Why a device that might have suited is not among them."""


class Pool:
    """Only the slices of its latest generation count. It is built anew when one of them changes."""

    def __init__(self, slices: Iterable[SliceInfo]) -> None:
        ordered = sorted(slices, key=lambda each: (-each.generation, each.key))
        current = [each for each in ordered if each.generation == ordered[0].generation]
        self.id = current[0].pool
        devices = [device for each in current for device in each.devices]
        self.devices = {device.id: device for device in devices}
        self.counters = {name: amount for each in current for name, amount in each.counters.items()}
        self.fault = ""
        if len(current) != (expected := current[0].slices_in_pool):
            self.fault = f"a pool of driver {self.id.driver} has {len(current)} of its {expected} slices"
        elif len(self.devices) < len(devices):
            self.fault = f"a pool of driver {self.id.driver} lists a device twice"
        by_reach: dict[Reach, list[Device]] = {}
        for device in devices:
            by_reach.setdefault(device.reach, []).append(device)
        self.batches = [Batch(self, reach, members) for reach, members in by_reach.items()]
        self.nodes = [reach.node for reach in by_reach if reach.node]
        self.is_wide = len(self.nodes) < len(by_reach)
        """Whether it has a device that is not tied to one node."""


class Batch:
    """The devices of a pool that the same nodes reach. It keeps each expression's answers."""

    def __init__(self, pool: Pool, reach: Reach, devices: list[Device]) -> None:
        self.pool, self.reach, self._devices = pool, reach, devices
        self._answers: dict[str, dict[int, bool | str]] = {}
        self._matches: dict[tuple[Ask, tuple[str, ...]], Matches] = {}

    def matches(self, ask: Ask, class_selectors: tuple[str, ...]) -> Matches:
        if (known := self._matches.get((ask, class_selectors))) is None:
            known = self._matches[ask, class_selectors] = self._find(ask, (*class_selectors, *ask.selectors))
            _trim(self._matches)
        return known

    def _find(self, ask: Ask, expressions: tuple[str, ...]) -> Matches:
        options, remark = [], ""
        for index, device in enumerate(self._devices):
            answer = self._passes(index, expressions)
            if answer is False or not _has_capacity(device, ask):
                continue
            option = self._option(device, ask) if answer is True else f"a selector fails on a device: {answer}"
            if isinstance(option, Option):
                options.append(option)
            else:
                remark = remark or option
        return Matches(options, remark)

    def _passes(self, index: int, expressions: tuple[str, ...]) -> bool | str:
        for expression in expressions:
            answers = self._answers.setdefault(expression, {})
            if index not in answers:
                selector = compiled(expression)
                answers[index] = selector if isinstance(selector, str) else selector.test(self._devices[index])
                _trim(self._answers)
            if answers[index] is not True:
                return answers[index]
        return True

    def _option(self, device: Device, ask: Ask) -> Option | str:
        if self.pool.fault:
            return self.pool.fault
        if device.unsupported:
            return f"a device has {device.unsupported}, which is not supported"
        for taint in device.taints:
            if not any(each.tolerates(taint) for each in ask.tolerations):
                return f"a device has the untolerated taint {taint.key}"
        if not device.counters.keys() <= self.pool.counters.keys():
            return "a device consumes a counter that its pool lacks"
        share = None
        if device.is_shareable and (share := _share(device, ask)) is None:
            return "a device's requestPolicy does not allow that capacity"
        return Option(device, share, draws(Result(device.id, ask.is_admin, share), self.pool))


def draws(result: Result, pool: Pool | None) -> tuple[Draw, ...]:
    """A device that is not published at the moment is held all the same."""
    if result.is_admin:
        return ()
    device = pool.devices.get(result.device) if pool else None
    taken = [Draw(result.device, WHOLE if result.share is None else 1, WHOLE)]
    if pool and device:
        taken += [Draw((pool.id, *name), each, pool.counters.get(name, 0)) for name, each in device.counters.items()]
        taken += [_of_capacity(result.device, device, name, amount) for name, amount in result.share or ()]
    return tuple(taken)


def _of_capacity(owner: DeviceId, device: Device, written_name: str, amount: int) -> Draw:
    capacity = device.capacity.get(name := qualified(written_name, owner.pool.driver))
    return Draw((owner, name), amount, capacity.amount if capacity else 0)


def _has_capacity(device: Device, ask: Ask) -> bool:
    offers = ((device.capacity.get(qualified(name, device.id.pool.driver)), amount) for name, amount in ask.capacity)
    return all(capacity and capacity.amount >= amount for capacity, amount in offers)


def _share(device: Device, ask: Ask) -> Amounts | None:
    asked = {qualified(name, device.id.pool.driver): amount for name, amount in ask.capacity}
    share = []
    for name, capacity in device.capacity.items():
        if (amount := capacity.consumed_by(asked.get(name))) is None:
            return None
        share.append((capacity.written_name, amount))
    return tuple(sorted(share))


def _trim(cache: dict[str, dict[int, bool | str]] | dict[tuple[Ask, tuple[str, ...]], Matches]) -> None:
    if len(cache) > _ANSWERS_KEPT:
        cache.clear()
