"""The sandbox's services are no pods, so a ConfigMap tells the doctor and the dashboard where their /readyz is."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from pumice.api.kinds import CONFIG_MAP
from pumice.api.objects import JsonObject
from pumice.kube.client import Client
from pumice.kube.loopback import is_loopback
from pumice_sandbox.builders import manifest

HEALTH_RECORD = "pumice-sandbox-health"


async def record_health_addresses(client: Client, namespace: str, addresses: Mapping[str, str]) -> None:
    """`addresses` has the HOST:PORT of each service, by its name."""
    await client.create(CONFIG_MAP, manifest(CONFIG_MAP, HEALTH_RECORD, namespace=namespace, data=dict(addresses)))


def readyz_urls(record: JsonObject, server: str) -> dict[str, str]:
    """By service. Only a cluster on this machine is believed, and only about this machine."""
    urls = {}
    for service, address in record.get("data", {}).items() if is_loopback(urlsplit(server).hostname or "") else ():
        host, _, port = address.rpartition(":")
        if port.isdecimal() and is_loopback(host):
            urls[service] = f"http://{host}:{port}/readyz"
    return urls
