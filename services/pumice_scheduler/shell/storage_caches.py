"""The storage kinds. All are optional: without one, only the pods that need it wait."""

from dataclasses import dataclass, replace
from typing import Any

from pumice.api import kinds
from pumice.kube.informer import Informer
from pumice.runtime.manager import Manager
from pumice_scheduler.engine.storage.inputs import (
    CapacityInfo,
    ClaimInfo,
    ClassInfo,
    CsiNodeInfo,
    DriverInfo,
    StorageSettings,
    VolumeInfo,
)


@dataclass(frozen=True)
class StorageCaches:
    claims: Informer[ClaimInfo]
    volumes: Informer[VolumeInfo]
    informers: list[Informer[Any]]
    """All of them, in the order in which the engine takes them in with the least work."""
    flags: StorageSettings

    @classmethod
    def watch(cls, manager: Manager, flags: StorageSettings) -> "StorageCaches":
        claims = manager.informer(kinds.PERSISTENT_VOLUME_CLAIM, ClaimInfo.of)
        volumes = manager.informer(kinds.PERSISTENT_VOLUME, VolumeInfo.of)
        others: list[Informer[Any]] = [
            manager.informer(kinds.STORAGE_CLASS, ClassInfo.of),
            manager.informer(kinds.CSI_NODE, CsiNodeInfo.of),
        ]
        if flags.checks_capacity:
            others.append(manager.informer(kinds.CSI_DRIVER, DriverInfo.of))
            others.append(manager.informer(kinds.CSI_STORAGE_CAPACITY, CapacityInfo.of))
        return cls(claims, volumes, [*others, volumes, claims], flags)

    def settings(self) -> StorageSettings:
        return replace(self.flags, unreadable=frozenset(each.kind for each in self.informers if not each.available))
