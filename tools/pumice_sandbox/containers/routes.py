"""Where a connection to a Service's cluster IP may go."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pumice.api.kinds import SERVICE
from pumice.api.objects import JsonObject, Key
from pumice.kube.events import Subject
from pumice_sandbox.containers.actions import port_number
from pumice_sandbox.containers.names import cluster_ip, is_published, selected_by
from pumice_sandbox.containers.sources import all_containers


class Endpoint(NamedTuple):
    address: str
    port: int


@dataclass(frozen=True)
class Route:
    service: Subject
    protocol: str
    front: Endpoint
    backends: tuple[Endpoint, ...]


def routes(services: Iterable[JsonObject], pods: Sequence[JsonObject]) -> Iterator[Route]:
    """One for each port that has a ready pod. As with kube-proxy, a pod that is being deleted is the last resort."""
    for service in services:
        if not (address := cluster_ip(service)):
            continue
        subject = Subject(SERVICE, Key.of(service), service["metadata"]["uid"])
        ready = [pod for pod in selected_by(service, pods) if is_published(pod, service)]
        staying = [pod for pod in ready if "deletionTimestamp" not in pod["metadata"]]
        for port in service["spec"]["ports"]:
            if backends := _endpoints(staying, port) or _endpoints(ready, port):
                yield Route(subject, port["protocol"], Endpoint(address, port["port"]), backends)


def _endpoints(pods: Iterable[JsonObject], port: JsonObject) -> tuple[Endpoint, ...]:
    return tuple(
        Endpoint(pod["status"]["podIP"], number)
        for pod in pods
        if (number := port_number(port["targetPort"], *all_containers(pod)))
    )
