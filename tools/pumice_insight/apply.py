"""Sends manifests of any kind to an API server."""

from contextlib import suppress

from pumice.api.kinds import NAMESPACE, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import AlreadyExists, ApiError
from pumice_insight.errors import Refused
from pumice_insight.manifests import Manifest
from pumice_sandbox.discovery import api_versions, served_kinds

# As kubectl does: a misspelt field is an error, not something to drop in silence.
_STRICT = {"fieldValidation": "Strict"}
# What `kubectl get -o yaml` adds, and what ties the object to the cluster that it came from.
_FROM_ANOTHER_CLUSTER = ("uid", "resourceVersion", "managedFields", "ownerReferences", "creationTimestamp")


class ApplyError(Refused):
    def __init__(self, manifest: Manifest, cause: object) -> None:
        super().__init__(f"{manifest.source}: {manifest.kind} {manifest.name}: {cause}")


class Applier:
    """Creates each object, or merges it into the one that exists. A namespace is created when first named."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._kinds: dict[tuple[str, str], Kind] = {}
        self._namespaces: set[str] = set()

    async def apply(self, manifest: Manifest) -> tuple[Kind, JsonObject]:
        kind = await self._kind_of(manifest)
        metadata = {
            field: value for field, value in manifest.body["metadata"].items() if field not in _FROM_ANOTHER_CLUSTER
        }
        metadata["namespace"] = str(metadata.get("namespace") or "default") if kind.namespaced else ""
        body = {**manifest.body, "metadata": metadata}
        try:
            await self._ensure_namespace(metadata["namespace"])
            try:
                return kind, await self._client.create(kind, body, query=_STRICT)
            except AlreadyExists:
                return kind, await self._client.patch(kind, Key.of(body), body, query=_STRICT)
        except ApiError as error:
            raise ApplyError(manifest, error) from error

    async def _ensure_namespace(self, name: str) -> None:
        if name and name not in self._namespaces:
            with suppress(AlreadyExists):
                await self._client.create(NAMESPACE, {"metadata": {"name": name}})
            self._namespaces.add(name)

    async def _kind_of(self, manifest: Manifest) -> Kind:
        wanted = (manifest.body["apiVersion"], manifest.kind)
        if not self._kinds:
            for version in await api_versions(self._client):
                self._kinds |= {
                    (version, kind.kind): kind for kind in await served_kinds(self._client, version, "create")
                }
        if wanted not in self._kinds:
            elsewhere = [version for version, kind in self._kinds if kind == manifest.kind]
            hint = f"; it is in {' and '.join(elsewhere)}" if elsewhere else ""
            raise ApplyError(manifest, f"the cluster has no kind {manifest.kind} in {wanted[0]}{hint}")
        return self._kinds[wanted]
