"""A pod's manifest in the making."""

from collections.abc import Iterable, Sequence

from pumice.api.objects import JsonObject
from pumice_controllers.job.ledger import Slot


class PodDraft:
    """The spec and its containers are copies. All below them is shared with the template: replace it, never edit it."""

    def __init__(self, slot: Slot, template_spec: JsonObject, annotations: dict[str, str]) -> None:
        self.slot = slot
        self.annotations = annotations
        self.spec = dict(template_spec)
        for part in ("initContainers", "containers"):
            if self.spec.get(part):
                self.spec[part] = [dict(container) for container in self.spec[part]]

    @property
    def containers(self) -> list[JsonObject]:
        return self.spec.get("containers") or []

    @property
    def all_containers(self) -> list[JsonObject]:
        return [*(self.spec.get("initContainers") or ()), *self.containers]

    def add_volume(self, volume: JsonObject, mount: JsonObject) -> None:
        """It is mounted in all containers, except one that has something else at that path."""
        append(self.spec, "volumes", [volume])
        for container in self.all_containers:
            if all(own.get("mountPath") != mount["mountPath"] for own in container.get("volumeMounts") or ()):
                append(container, "volumeMounts", [{"name": volume["name"], **mount}])

    def add_port(self, containers: Iterable[JsonObject], name: str, number: int) -> None:
        for container in containers:
            # On the host's network every port is a host port, which only one of the running containers may claim.
            exclusive = self.spec.get("hostNetwork") and any(container is each for each in self.containers)
            declared = [port for each in (self.containers if exclusive else [container]) for port in _ports(each)]
            if all(port.get("containerPort") != number for port in declared):
                name_is_free = all(port.get("name") != name for port in _ports(container))
                append(container, "ports", [{"containerPort": number} | ({"name": name} if name_is_free else {})])


def add_variables(containers: Iterable[JsonObject], **values: object) -> None:
    """They come after the container's own, and so win."""
    variables = [{"name": name, "value": str(value)} for name, value in values.items()]
    for container in containers:
        append(container, "env", variables)


def append(owner: JsonObject, field: str, items: Sequence[JsonObject]) -> None:
    owner[field] = [*(owner.get(field) or ()), *items]


def _ports(container: JsonObject) -> list[JsonObject]:
    return container.get("ports") or []
