"""Which chip a pod gets in MindCluster mode."""

from collections.abc import Sequence
from typing import NamedTuple

from pumice_scheduler.plugins.deviceshare.ascend.slices import NO, OF_310P, SHARED, WHOLE, YES, Model, Place, Slice

_MOST_CORES_BY_GROUPS = {3: 2, 4: 1}
_BARRED_BY = {YES: (YES, SHARED), SHARED: (YES,), NO: ()}


class Request(NamedTuple):
    family: str
    cores: int
    dvpp: str
    is_high: bool


class Board(NamedTuple):
    """A node's chips."""

    model: Model
    cores: int
    """Of each."""
    chips: tuple[int, ...]

    def slices_for(self, request: Request) -> list[Slice]:
        """Empty if these chips cannot be split so."""
        if request.cores % self.cores == 0:
            return [WHOLE]
        if request.dvpp not in _BARRED_BY:
            return []
        return self.model.slices_for(request.cores, request.dvpp, is_high=request.is_high)


class Tenant(NamedTuple):
    place: Place
    dvpp: str = SHARED
    group: str | None = None
    is_unconfirmed: bool = False
    is_companion: bool = False
    """Whether it is being placed together with the pod in question. It cannot be confirmed before that is bound."""
    request: Request | None = None


class Choice(NamedTuple):
    place: Place
    is_downgraded: bool = False


def choose_chips(request: Request, board: Board, *outlooks: Sequence[Tenant]) -> Choice | None:
    """There is room for it whichever of these sets of tenants is on the node."""
    if not (slices := board.slices_for(request)) or not all(
        _is_alike(t, slices[0], board) for o in outlooks for t in o
    ):
        return None
    tenants = {chip: [[t for t in outlook if chip in t.place.chips] for outlook in outlooks] for chip in board.chips}
    if slices == [WHOLE]:
        free, count = [chip for chip in board.chips if not any(tenants[chip])], request.cores // board.cores
        return Choice(Place(tuple(free[:count]), WHOLE)) if len(free) >= count else None
    for wanted in slices:
        fitting = [
            chip
            for chip in board.chips
            if all(_has_room(wanted, request.dvpp, board, each) for each in tenants[chip] or [[]])
        ]
        if fitting:
            best = min(fitting, key=lambda chip: max(map(_preference, tenants[chip]), default=()))
            return Choice(Place((best,), wanted), wanted is not slices[0])
    return None


def _is_alike(tenant: Tenant, wanted: Slice, board: Board) -> bool:
    """The device plugin cannot tell waiting pods of different templates apart."""
    if not tenant.is_unconfirmed or tenant.place.slice == wanted:
        return True
    return tenant.request is not None and board.slices_for(tenant.request)[:1] == [wanted]


def _has_room(wanted: Slice, dvpp: str, board: Board, tenants: Sequence[Tenant]) -> bool:
    if any((t.is_unconfirmed and not t.is_companion) or t.dvpp in _BARRED_BY[dvpp] for t in tenants):
        return False
    if board.model.family == OF_310P:
        groups = len({tenant.group for tenant in tenants} - {None})
        if wanted.cores > _MOST_CORES_BY_GROUPS.get(min(groups, max(_MOST_CORES_BY_GROUPS)), board.cores):
            return False
    slices = [wanted, *(tenant.place.slice for tenant in tenants)]
    return sum(each.cores for each in slices) <= board.cores and sum(each.cpus for each in slices) <= board.model.cpus


def _preference(tenants: Sequence[Tenant]) -> tuple[int, ...]:
    """The chip with the least free, but one with an unconfirmed pod only if there is no other."""
    slices = [tenant.place.slice for tenant in tenants]
    is_unsettled = any(tenant.is_unconfirmed for tenant in tenants)
    return is_unsettled, -sum(each.cores for each in slices), -sum(each.cpus for each in slices)
