"""A ServiceAccount with the least rights of a service, and its token in a file, as a pod has them."""

import itertools

from e2e.chaos.waiting import persistently
from pumice.api import kinds
from pumice.api.objects import Key
from pumice.kube.errors import AlreadyExists, NotFound
from pumice_sandbox.services import SYSTEM_NAMESPACE


class Account:
    def __init__(self, service, control_plane, client):
        self._name, self._client = f"pumice-{service}", client
        self.token_file = control_plane.workspace.folder / f"{service}.token"
        self._anchors = (Key(SYSTEM_NAMESPACE, f"{self._name}-token-{number}") for number in itertools.count())
        self._anchor = None

    async def create(self):
        """The roles are the sandbox's, which has them from `pumice.api.rights`."""
        await self._client.create(kinds.SERVICE_ACCOUNT, _named(self._name, SYSTEM_NAMESPACE))
        subject = {"kind": kinds.SERVICE_ACCOUNT.kind, "name": self._name, "namespace": SYSTEM_NAMESPACE}
        for role, binding in ((kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING), (kinds.ROLE, kinds.ROLE_BINDING)):
            grant = {"roleRef": {"apiGroup": role.group, "kind": role.kind, "name": self._name}, "subjects": [subject]}
            namespace = SYSTEM_NAMESPACE if binding.namespaced else ""
            await self._client.create(binding, _named(f"{self._name}-account", namespace) | grant)
        await self.rotate()

    async def rotate(self):
        """A token is valid only while the Secret that it is bound to exists, so deleting that revokes it."""
        client, old, new = self._client, self._anchor, next(self._anchors)
        await persistently(lambda: client.create(kinds.SECRET, _named(new.name, new.namespace)), done_if=AlreadyExists)
        path = kinds.SERVICE_ACCOUNT.path(SYSTEM_NAMESPACE, self._name, "token")
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": kinds.SECRET.kind, "name": new.name}}
        issued = await persistently(lambda: client.request("POST", path, {"spec": spec}))
        draft = self.token_file.with_suffix(".new")
        draft.write_text(issued["status"]["token"])
        draft.replace(self.token_file)
        self._anchor = new
        if old:
            await persistently(lambda: client.delete(kinds.SECRET, old), done_if=NotFound)


def _named(name, namespace):
    return {"metadata": {"name": name, "namespace": namespace}}
