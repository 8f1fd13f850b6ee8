"""The other objects from which a pod's variables and files are made."""

import base64
from collections.abc import Callable
from dataclasses import dataclass

from pumice.api.kinds import CONFIG_MAP, NODE, PERSISTENT_VOLUME_CLAIM, SECRET, Kind
from pumice.api.objects import JsonObject, Key

SOURCE_KINDS = (CONFIG_MAP, SECRET, PERSISTENT_VOLUME_CLAIM, NODE)

Find = Callable[[Kind, Key], JsonObject | None]


class CannotStart(Exception):
    """A container must wait. The reason and the message go into its status, so they never hold a secret's value."""

    def __init__(self, message: str, reason: str = "CreateContainerConfigError") -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Sources:
    pod: JsonObject
    find: Find

    def get(self, kind: Kind, name: str) -> JsonObject:
        if (found := self.find(kind, self._key(kind, name))) is None:
            raise CannotStart(f'{kind.kind.lower()} "{name}" not found')
        return found

    def data(self, kind: Kind, reference: JsonObject) -> dict[str, bytes]:
        """The contents of a ConfigMap or Secret; nothing if it is optional and absent."""
        name = _name_in(reference)
        if reference.get("optional") and self.find(kind, self._key(kind, name)) is None:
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
            raise CannotStart(f"couldn't find key {key} in {kind.kind} {self._key(kind, _name_in(reference))}")
        return value

    def _key(self, kind: Kind, name: str) -> Key:
        return Key(self.pod["metadata"]["namespace"] if kind.namespaced else "", name)


def all_containers(pod: JsonObject) -> list[JsonObject]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def _name_in(reference: JsonObject) -> str:
    return str(reference.get("name") or reference.get("secretName", ""))
