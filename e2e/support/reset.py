"""Takes the shared control plane back to how it started, much faster than a new one could start."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from pumice.api.kinds import MUTATING_WEBHOOKS, NAMESPACE, VALIDATING_WEBHOOKS
from pumice.api.objects import Key
from pumice.kube.errors import ApiError, Conflict, NotFound
from pumice_sandbox.discovery import api_versions, served_kinds
from pumice_sandbox.services import WEBHOOK_REFUSAL
from pumice_sandbox.tasks import for_each

_MOST_PASSES = 50
# The API server keeps these itself, and may add one after the baseline was taken.
_SELF_MANAGED = {
    "apiservices",
    "endpoints",
    "flowschemas",
    "ipaddresses",
    "prioritylevelconfigurations",
    "servicecidrs",
}


@dataclass(frozen=True)
class Baseline:
    kinds: list
    names: set

    @classmethod
    async def take(cls, client):
        served = [
            kind for version in await api_versions(client) for kind in await served_kinds(client, version, "watch")
        ]
        kinds = list({kind.resource: kind for kind in reversed(served) if kind.plural not in _SELF_MANAGED}.values())
        return cls(kinds, {(kind, Key.of(raw)) for kind, raw in await _everything(client, kinds)})

    async def restore(self, client):
        """Built-in controllers may replace what is being removed, so go on until a pass finds nothing."""
        await self._remove(client, await self._additions(client, [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS]))
        for _ in range(_MOST_PASSES):
            additions = await self._additions(client, self.kinds)
            if not additions:
                return
            # A namespace goes last: it is removed without waiting for its controller, which would strand its contents.
            contents = [(kind, raw) for kind, raw in additions if kind != NAMESPACE]
            await self._remove(client, contents or additions)
        raise AssertionError(f"cannot remove {[f'{kind.kind} {Key.of(raw)}' for kind, raw in additions]}")

    async def _additions(self, client, kinds):
        return [(kind, raw) for kind, raw in await _everything(client, kinds) if (kind, Key.of(raw)) not in self.names]

    async def _remove(self, client, objects):
        async def remove(each):
            try:
                await _force_delete(client, *each)
            except ApiError as error:
                # Webhooks that belong to the baseline keep a queue until its jobs and children have gone.
                if WEBHOOK_REFUSAL not in error.message:
                    raise

        await for_each(objects, remove)


async def _everything(client, kinds):
    lists = await asyncio.gather(*(client.list(kind) for kind in kinds))
    return [(kind, raw) for kind, items in zip(kinds, lists, strict=True) for raw in items]


async def _force_delete(client, kind, raw):
    key = Key.of(raw)
    with suppress(NotFound, Conflict):
        if raw["metadata"].get("finalizers"):
            await client.patch(kind, key, {"metadata": {"finalizers": None}})
        left = await client.delete(kind, key, grace_seconds=0, propagation="Background")
        if kind == NAMESPACE and left["kind"] == NAMESPACE.kind:
            await client.replace(kind, {**left, "spec": {}}, subresource="finalize")
