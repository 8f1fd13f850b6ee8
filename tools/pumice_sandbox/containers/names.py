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


def records(services: Iterable[JsonObject], pods: Sequence[JsonObject]) -> Iterator[Record]:
    """A headless Service names the ready pods that it selects, and each of those that has it as its subdomain."""
    for service in services:
        name, namespace, spec = service["metadata"]["name"], service["metadata"]["namespace"], service["spec"]
        if spec.get("clusterIP") != "None" or not spec.get("selector"):
            continue
        for pod in pods:
            labels = pod["metadata"].get("labels", {})
            selected = pod["metadata"]["namespace"] == namespace and spec["selector"].items() <= labels.items()
            if selected and _is_published(pod["status"], spec):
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


def _is_published(status: JsonObject, service_spec: JsonObject) -> bool:
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in status["conditions"])
    return status["phase"] in ("Pending", "Running") and (ready or bool(service_spec.get("publishNotReadyAddresses")))


def _spellings(record: Record, seen_from: str) -> list[str]:
    """All that a pod's DNS search list would complete."""
    qualified = f"{record.name}.{record.namespace}"
    short = [record.name] if record.namespace == seen_from else []
    return [f"{qualified}.{_DOMAIN}", f"{qualified}.svc", qualified, *short]
