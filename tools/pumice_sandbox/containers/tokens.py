"""ServiceAccount tokens for one pod's projected volumes."""

import time

from pumice.api.kinds import POD, SERVICE_ACCOUNT
from pumice.api.objects import JsonObject
from pumice.kube.client import Client

_RENEW_AT = 0.8  # of a token's life, as the kubelet does


class Tokens:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._issued: dict[tuple[str, int], tuple[str, float]] = {}

    async def get(self, pod: JsonObject, request: JsonObject) -> str:
        audience, seconds = wanted = request.get("audience", ""), request["expirationSeconds"]
        if wanted not in self._issued or time.time() > self._issued[wanted][1]:
            self._issued[wanted] = await self._issue(pod, audience, seconds), time.time() + _RENEW_AT * seconds
        return self._issued[wanted][0]

    async def _issue(self, pod: JsonObject, audience: str, seconds: int) -> str:
        metadata = pod["metadata"]
        spec = {
            "audiences": [audience] if audience else [],
            "expirationSeconds": seconds,
            "boundObjectRef": {"apiVersion": "v1", "kind": POD.kind, "name": metadata["name"], "uid": metadata["uid"]},
        }
        path = SERVICE_ACCOUNT.path(metadata["namespace"], pod["spec"]["serviceAccountName"], "token")
        return str((await self._client.request("POST", path, {"spec": spec}))["status"]["token"])
