"""A default StorageClass, and a provisioner that gives every claim of it a volume."""

import asyncio
from contextlib import suppress

from pumice.api.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import AlreadyExists, NotFound
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller, Result
from pumice_sandbox.builders import manifest

PROVISIONER = "pumice.io/simulated"
DEFAULT_CLASS = manifest(
    STORAGE_CLASS,
    "simulated",
    annotations={"storageclass.kubernetes.io/is-default-class": "true"},
    provisioner=PROVISIONER,
)
_ASKED_OF = "volume.kubernetes.io/storage-provisioner"  # set by Kubernetes once the claim's volume is due
_MADE_BY = "pv.kubernetes.io/provisioned-by"


class Provisioner:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._claims: Informer[JsonObject] = Informer(client, PERSISTENT_VOLUME_CLAIM, lambda raw: raw)
        self._volumes: Informer[JsonObject] = Informer(client, PERSISTENT_VOLUME, lambda raw: raw)
        self._maker = Controller("simulated-claims", self._provision)
        self._maker.watch(self._claims)
        self._remover = Controller("simulated-volumes", self._remove_released)
        self._remover.watch(self._volumes)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for part in (self._claims, self._volumes, self._maker, self._remover):
                tasks.create_task(part.run())

    async def _provision(self, key: Key) -> Result:
        claim = self._claims.get(key)
        if claim and _names_us(claim, _ASKED_OF) and "volumeName" not in claim["spec"]:
            with suppress(AlreadyExists):
                await self._client.create(PERSISTENT_VOLUME, _volume_for(claim))
        return Result.done()

    async def _remove_released(self, key: Key) -> Result:
        volume = self._volumes.get(key)
        if volume and _names_us(volume, _MADE_BY) and volume["status"].get("phase") == "Released":
            with suppress(NotFound):
                await self._client.delete(PERSISTENT_VOLUME, key)
        return Result.done()


def _names_us(raw: JsonObject, annotation: str) -> bool:
    return bool(raw["metadata"].get("annotations", {}).get(annotation) == PROVISIONER)


def _volume_for(claim: JsonObject) -> JsonObject:
    metadata, wanted = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    spec = {
        **{field: wanted[field] for field in ("accessModes", "storageClassName", "volumeMode")},
        "capacity": wanted["resources"]["requests"],
        "claimRef": {field: metadata[field] for field in ("namespace", "name", "uid")},
        "persistentVolumeReclaimPolicy": "Delete",
        "csi": {"driver": "simulated.pumice.io", "volumeHandle": name},
    }
    return manifest(PERSISTENT_VOLUME, name, annotations={_MADE_BY: PROVISIONER}, spec=spec)
