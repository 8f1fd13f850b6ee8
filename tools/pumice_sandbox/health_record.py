"""The sandbox's services are no pods, so a ConfigMap tells `pumice doctor` where their /readyz is."""

from collections.abc import Mapping

from pumice.api.kinds import CONFIG_MAP
from pumice.kube.client import Client
from pumice_sandbox.builders import manifest

HEALTH_RECORD = "pumice-sandbox-health"


async def record_health_addresses(client: Client, namespace: str, addresses: Mapping[str, str]) -> None:
    """`addresses` has the HOST:PORT of each service, by its name."""
    await client.create(CONFIG_MAP, manifest(CONFIG_MAP, HEALTH_RECORD, namespace=namespace, data=dict(addresses)))
