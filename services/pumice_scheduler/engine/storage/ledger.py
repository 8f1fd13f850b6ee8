"""The storage objects of the cluster, and whom a change to one concerns."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, assert_never

from pumice.api.objects import Key
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.nodes import NodeTable
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.storage.claims import Claim, Claims
from pumice_scheduler.engine.storage.inputs import (
    CapacityInfo,
    ClaimInfo,
    ClassInfo,
    CsiNodeInfo,
    DriverInfo,
    StorageInfo,
    StorageSettings,
    VolumeInfo,
)

K = TypeVar("K")
V = TypeVar("V")


class Storage:
    def __init__(self, nodes: NodeTable, touch: Callable[[Job], None], announce: Callable[[Change], None]) -> None:
        self.settings = StorageSettings()
        self.claims = Claims(nodes, self._driver_of)
        self.volumes: dict[str, VolumeInfo] = {}
        self.classes: dict[str, ClassInfo] = {}
        self.csi_nodes: dict[str, CsiNodeInfo] = {}
        self.drivers: dict[str, DriverInfo] = {}
        self.capacities: dict[Key, CapacityInfo] = {}
        self.free_volumes: dict[str, dict[str, VolumeInfo]] = {}
        """By class and name. Some may have been chosen already: see `Claims.chosen_volumes`."""
        self.limited_nodes: Counter[str] = Counter()
        """By driver, how many nodes have an attach limit."""
        self.supply_stamp = 0
        """Grows whenever the free volumes or the capacities change."""
        self._nodes, self._touch, self._announce = nodes, touch, announce
        self._set_aside: dict[Key, dict[str, VolumeInfo]] = {}
        self._claims_of_volume: dict[str, dict[Key, Claim]] = {}

    def volume_set_aside_for(self, claim: ClaimInfo) -> VolumeInfo | None:
        """The volume that names an unbound claim, and that Kubernetes will therefore bind to it."""
        volumes = (volume for _, volume in sorted(self._set_aside.get(claim.key, {}).items()))
        return next((v for v in volumes if v.is_for(claim.key, claim.uid) and v.traits.satisfy(claim.traits)), None)

    def configure(self, settings: StorageSettings) -> None:
        if settings != self.settings:
            self.settings = settings
            self._review_all()

    def apply(self, info: StorageInfo, *, gone: bool = False) -> None:
        match info:
            case ClaimInfo():
                self._set_claim(self.claims.claim(info.key), None if gone else info)
            case VolumeInfo():
                self._set_volume(info.name, None if gone else info)
            case ClassInfo():
                _put(self.classes, info.name, None if gone else info)
                self._review_all()
            case CsiNodeInfo():
                self._set_csi_node(info.name, None if gone else info)
            case DriverInfo():
                _put(self.drivers, info.name, None if gone else info)
                self._announce(Change.VOLUMES)
            case CapacityInfo():
                _put(self.capacities, info.key, None if gone else info)
                self.supply_stamp += 1
                self._announce(Change.VOLUMES)
            case _:
                assert_never(info)

    def _set_claim(self, claim: Claim, info: ClaimInfo | None) -> None:
        old, claim.info = claim.info, info
        if old and old.volume:
            _file(self._claims_of_volume, old.volume, claim.key, None)
        if info and info.volume:
            _file(self._claims_of_volume, info.volume, claim.key, claim)
        if not info or info.bound:
            claim.given_up_on.clear()
            self._drop_choice(claim)
        elif old and old.selected_node and not info.selected_node:
            claim.given_up_on[old.selected_node] = claim.given_up_on.get(old.selected_node, 0) + 1
            self._drop_choice(claim)
        self._review(claim)
        self.claims.forget_if_unused(claim)

    def _set_volume(self, name: str, info: VolumeInfo | None) -> None:
        old = _put(self.volumes, name, info)
        concerned = list(self._claims_of_volume.get(name, {}).values())
        for volume, entry in ((old, None), (info, info)):
            if volume and volume.free:
                _file(self.free_volumes, volume.traits.storage_class, name, entry)
                self.supply_stamp += 1
            if volume and volume.claim:
                _file(self._set_aside, volume.claim, name, entry)
                concerned += filter(None, [self.claims.by_key.get(volume.claim)])
        if (chooser := self.claims.chosen_volumes.get(name)) and not (info and info.free):
            self._drop_choice(chooser)  # it is gone, or by now says itself whose it is
            concerned.append(chooser)
        for claim in concerned:
            self._review(claim)
        if info and info.free:
            self._announce(Change.VOLUMES)

    def _set_csi_node(self, name: str, info: CsiNodeInfo | None) -> None:
        old = _put(self.csi_nodes, name, info)
        self.limited_nodes.subtract(old.limits.keys() if old else ())
        self.limited_nodes.update(info.limits.keys() if info else ())
        if node := self._nodes.by_name.get(name):
            self._nodes.touch(node)
            self._announce(Change.VOLUMES)

    def _drop_choice(self, claim: Claim) -> None:
        if claim.choice:
            self.claims.drop_choice(claim)
            self._announce(Change.VOLUMES)

    def _review_all(self) -> None:
        for claim in self.claims.by_key.values():
            self._review(claim)

    def _review(self, claim: Claim) -> None:
        """Something about the claim has changed: count it under the right driver, and wake those who wait with it."""
        old_driver = claim.driver
        self.claims.recount(claim)
        if claim.nodes and old_driver not in ("", claim.driver):
            self._announce(Change.VOLUMES)
        for job in claim.jobs:
            if job.unplaced:
                self._touch(job)

    def _driver_of(self, claim: Claim) -> str:
        """That of the volume that it has or is to get, or else that of its class."""
        if (info := claim.info) is None:
            return ""
        volume = self.volumes.get(info.volume) or self.volume_set_aside_for(info)
        chosen = self.volumes.get(claim.choice.volume) if claim.choice else None
        source = volume or chosen or self.classes.get(info.traits.storage_class)
        return source.driver if source and source.driver not in self.settings.ignored_provisioners else ""


def _put(objects: dict[K, V], key: K, new: V | None) -> V | None:
    """Returns what was there."""
    old = objects.pop(key, None)
    if new is not None:
        objects[key] = new
    return old


def _file(index: dict[K, dict[Any, V]], under: K, key: Hashable, entry: V | None) -> None:
    _put(index.setdefault(under, {}), key, entry)
    if not index[under]:
        del index[under]
