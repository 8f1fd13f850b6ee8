"""The other objects from which a pod's variables and files are made."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from pumice.api.kinds import CONFIG_MAP, NODE, PERSISTENT_VOLUME_CLAIM, SECRET, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import NotFound

_REFERRING_FIELDS = {
    **dict.fromkeys(["configMap", "configMapRef", "configMapKeyRef"], CONFIG_MAP),
    **dict.fromkeys(["secret", "secretRef", "secretKeyRef"], SECRET),
}


class CannotStart(Exception):
    """A container must wait. The reason and the message go into its status, so they never hold a secret's value."""

    def __init__(self, message: str, reason: str = "CreateContainerConfigError") -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Sources:
    pod: JsonObject
    objects: Mapping[tuple[Kind, str], JsonObject]

    def get(self, kind: Kind, name: str) -> JsonObject:
        if (kind, name) not in self.objects:
            raise CannotStart(f'{kind.kind.lower()} "{name}" not found')
        return self.objects[kind, name]

    def data(self, kind: Kind, reference: JsonObject) -> dict[str, bytes]:
        """The contents of a ConfigMap or Secret; nothing if it is optional and absent."""
        name = _name_in(reference)
        if reference.get("optional") and (kind, name) not in self.objects:
            return {}
        source = self.get(kind, name)
        texts, encoded = ({}, "data") if kind == SECRET else (source.get("data", {}), "binaryData")
        return {
            **{key: text.encode() for key, text in texts.items()},
            **{key: base64.b64decode(text or "") for key, text in source.get(encoded, {}).items()},
        }

    def item(self, kind: Kind, reference: JsonObject, key: str) -> bytes | None:
        """One value; None if it is optional and absent."""
        value = self.data(kind, reference).get(key)
        if value is None and not reference.get("optional"):
            name = Key(self.pod["metadata"]["namespace"], _name_in(reference))
            raise CannotStart(f"couldn't find key {key} in {kind.kind} {name}")
        return value


def all_containers(pod: JsonObject) -> list[JsonObject]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def claim_name(pod: JsonObject, volume: JsonObject) -> str | None:
    if "ephemeral" in volume:
        return f"{pod['metadata']['name']}-{volume['name']}"
    name: str | None = volume.get("persistentVolumeClaim", {}).get("claimName")
    return name


async def fetch_sources(client: Client, pod: JsonObject) -> Sources:
    objects = {}
    for kind, name in set(_references(pod)):
        with suppress(NotFound):
            objects[kind, name] = await client.get(kind, Key(pod["metadata"]["namespace"], name))
    return Sources(pod, objects)


def _references(pod: JsonObject) -> Iterator[tuple[Kind, str]]:
    yield NODE, pod["spec"]["nodeName"]
    holders = []
    for container in all_containers(pod):
        holders += [*container.get("envFrom", ()), *(each.get("valueFrom", {}) for each in container.get("env", ()))]
    for volume in pod["spec"].get("volumes", ()):
        holders += [volume, *(volume.get("projected", {}).get("sources") or ())]
        if claim := claim_name(pod, volume):
            yield PERSISTENT_VOLUME_CLAIM, claim
    for holder in holders:
        for field, kind in _REFERRING_FIELDS.items():
            if name := _name_in(holder.get(field, {})):
                yield kind, name


def _name_in(reference: JsonObject) -> str:
    return str(reference.get("name") or reference.get("secretName", ""))
