"""The volumes of a pod that bear on where it may run."""

from collections.abc import Iterator
from typing import NamedTuple

from pumice.api.objects import JsonObject, Key

_SOURCES = frozenset(
    ("persistentVolumeClaim", "ephemeral", "awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd")
)


class ClaimUse(NamedTuple):
    key: Key
    owner: str
    """For a generic ephemeral volume, the UID of the pod, which must own the claim."""


class Disk(NamedTuple):
    """An inline volume that two pods on a node can have only if both merely read it."""

    identity: tuple[str, ...]
    read_only: bool


class VolumeUse(NamedTuple):
    claims: tuple[ClaimUse, ...]
    disks: tuple[Disk, ...]


def volume_use(metadata: JsonObject, spec: JsonObject) -> VolumeUse | None:
    volumes = [volume for volume in spec.get("volumes") or () if not _SOURCES.isdisjoint(volume)]
    if not volumes:
        return None
    namespace, claims = metadata["namespace"], {}
    for volume in volumes:
        if "ephemeral" in volume:
            claims[Key(namespace, f"{metadata['name']}-{volume['name']}")] = metadata["uid"]
        elif source := volume.get("persistentVolumeClaim"):
            claims.setdefault(Key(namespace, source["claimName"]), "")
    disks = tuple(disk for volume in volumes for disk in _disks(volume))
    return VolumeUse(tuple(ClaimUse(*claim) for claim in claims.items()), disks)


def _disks(volume: JsonObject) -> Iterator[Disk]:
    if source := volume.get("awsElasticBlockStore"):
        yield Disk(("ebs", source["volumeID"]), read_only=False)
    elif source := volume.get("gcePersistentDisk"):
        yield Disk(("gce", source["pdName"]), bool(source.get("readOnly")))
    elif source := volume.get("iscsi"):
        yield Disk(("iscsi", source["iqn"]), bool(source.get("readOnly")))
    elif source := volume.get("rbd"):
        for monitor in source["monitors"]:
            yield Disk(("rbd", monitor, source.get("pool", ""), source["image"]), bool(source.get("readOnly")))
