"""Host names. A cluster's DNS records are written into each pod's /etc/hosts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pumice.api.objects import JsonObject

_DOMAIN = "svc.cluster.local"
_LONGEST_HOST_NAME = 63


@dataclass(frozen=True)
class Record:
    address: str
    name: str  # within the namespace
    namespace: str


def host_name(pod: JsonObject) -> str:
    return str(pod["spec"].get("hostname") or pod["metadata"]["name"][:_LONGEST_HOST_NAME].rstrip("-."))


def cluster_ip(service: JsonObject) -> str:
    """Nothing if it is headless."""
    return str(service["spec"].get("clusterIP", "")).removeprefix("None")


def selected_by(service: JsonObject, pods: Iterable[JsonObject]) -> list[JsonObject]:
    namespace, selector = service["metadata"]["namespace"], service["spec"].get("selector")
    if not selector or service["spec"].get("type") == "ExternalName":
        return []
    return [
        pod
        for pod in pods
        if pod["metadata"]["namespace"] == namespace and selector.items() <= pod["metadata"].get("labels", {}).items()
    ]


def is_published(pod: JsonObject, service: JsonObject) -> bool:
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"]["conditions"])
    wanted = ready or bool(service["spec"].get("publishNotReadyAddresses"))
    return wanted and pod["status"]["phase"] in ("Pending", "Running")


def records(services: Iterable[JsonObject], pods: Sequence[JsonObject]) -> Iterator[Record]:
    """A Service names its cluster IP. A headless one names its ready pods, and each that has it as its subdomain."""
    for service in services:
        name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
        if address := cluster_ip(service):
            yield Record(address, name, namespace)
            continue
        for pod in selected_by(service, pods):
            if is_published(pod, service):
                if pod["spec"].get("subdomain") == name and "hostname" in pod["spec"]:
                    yield Record(pod["status"]["podIP"], f"{pod['spec']['hostname']}.{name}", namespace)
                yield Record(pod["status"]["podIP"], name, namespace)


def hosts_file(pod: JsonObject, known: Iterable[Record]) -> str:
    namespace, address, own_name = pod["metadata"]["namespace"], pod["status"]["podIP"], host_name(pod)
    subdomain = pod["spec"].get("subdomain")
    own = [Record(address, f"{own_name}.{subdomain}", namespace)] if subdomain else []
    lines = [
        ["127.0.0.1", "localhost"],
        [address, *(name for record in own for name in _spellings(record, namespace)), own_name],
        *([alias["ip"], *alias.get("hostnames", ())] for alias in pod["spec"].get("hostAliases", ())),
        *([record.address, *_spellings(record, namespace)] for record in known if record not in own),
    ]
    return "".join(" ".join(line) + "\n" for line in lines)


def _spellings(record: Record, seen_from: str) -> list[str]:
    """All that a pod's DNS search list would complete."""
    qualified = f"{record.name}.{record.namespace}"
    short = [record.name] if record.namespace == seen_from else []
    return [f"{qualified}.{_DOMAIN}", f"{qualified}.svc", qualified, *short]
