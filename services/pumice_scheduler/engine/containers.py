"""A pod's containers one by one, for plugins that give each its own cards or CPUs."""

from typing import NamedTuple

from pumice.api.objects import JsonObject
from pumice.api.resources import parse_resources
from pumice_scheduler.engine.resources import CPU, MEMORY, Resources, from_nanos


class Container(NamedTuple):
    name: str
    requests: Resources
    """As written, zeros included."""
    limits: Resources
    is_init: bool
    is_sidecar: bool

    @property
    def is_guaranteed(self) -> bool:
        limits, requests = self.limits, self.requests
        return all(limits.get(name) and requests.get(name, limits[name]) == limits[name] for name in (CPU, MEMORY))


def containers_of(spec: JsonObject) -> tuple[Container, ...]:
    """Init containers come first."""
    return tuple(
        Container(
            each.get("name") or "",
            _amounts(each, "requests"),
            _amounts(each, "limits"),
            is_init,
            is_init and each.get("restartPolicy") == "Always",
        )
        for field, is_init in (("initContainers", True), ("containers", False))
        for each in spec.get(field) or ()
    )


def _amounts(container: JsonObject, section: str) -> Resources:
    return from_nanos(parse_resources((container.get("resources") or {}).get(section)))
