"""Makes one cluster of the sandbox a member of another."""

import base64

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice.api.rights import DISPATCH_MEMBER, Rights
from pumice.kube.client import Client
from pumice_sandbox.builders import manifest
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.services import SYSTEM_NAMESPACE, grant

HUB_USER = "pumice-hub"


async def admit_hub(member: ControlPlane, client: Client) -> bytes:
    """Grant a hub what it needs in this cluster and no more. Returns its kubeconfig, which names no file."""
    await grant(client, HUB_USER, Rights(DISPATCH_MEMBER, (), ""))
    return member.kubeconfig_for(HUB_USER).read_bytes()


def kubeconfig_secret(name: str, kubeconfig: bytes) -> JsonObject:
    data = {"kubeconfig": base64.b64encode(kubeconfig).decode()}
    return manifest(kinds.SECRET, name, namespace=SYSTEM_NAMESPACE, data=data)
