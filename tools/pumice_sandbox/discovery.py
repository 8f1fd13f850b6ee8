"""Asks an API server which kinds it serves."""

from pumice.api.kinds import Kind
from pumice.kube.client import Client
from pumice.kube.errors import NotFound


async def api_versions(client: Client) -> list[str]:
    """Every served version of every group, the preferred version of a group first."""
    groups = (await client.request("GET", "/apis"))["groups"]
    return ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]


async def served_kinds(client: Client, api_version: str, verb: str) -> list[Kind]:
    """The kinds of one of the `api_versions` that support this verb."""
    try:
        listing = await client.request("GET", "/api/v1" if api_version == "v1" else f"/apis/{api_version}")
    except NotFound:  # its CRDs have just gone
        return []
    return [
        Kind(api_version, resource["kind"], resource["name"], resource["namespaced"])
        for resource in listing["resources"]
        if verb in resource["verbs"] and "/" not in resource["name"]
    ]
