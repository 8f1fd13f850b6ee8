"""A store that a list and a watch keep current."""

from collections.abc import Callable

import structlog

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject
from pumice.kube.client import Client, PatchType
from pumice.kube.listwatch import CacheState, ListWatch, Source, Timing
from pumice.kube.store import Entry, Projection, Store, T

log = structlog.get_logger()


class Informer(Store[T]):
    """While the kind cannot be read, the last contents stay and `available` is false."""

    def __init__(
        self,
        client: Client,
        kind: Kind,
        project: Projection[T],
        *,
        field_selector: str = "",
        namespace: str = "",
        timing: Timing | None = None,
    ) -> None:
        super().__init__(project)
        self.kind = kind
        self._client = client
        self._state_handlers: list[Callable[[], None]] = []
        source = Source(kind, field_selector, namespace)
        self.feed = ListWatch(client, source, self, self._state_changed, timing or Timing())

    def __bool__(self) -> bool:
        """An empty cache is still a cache."""
        return True

    @property
    def available(self) -> bool:
        return self.feed.state is CacheState.SYNCED

    @property
    def settled(self) -> bool:
        """Whether it is known yet if the kind can be read."""
        return self.feed.state is not CacheState.SYNCING

    def on_state_change(self, handler: Callable[[], None]) -> None:
        self._state_handlers.append(handler)

    async def run(self) -> None:
        await self.feed.run()

    async def patch(
        self, base: Entry[T], body: JsonObject, *, subresource: str = "", patch_type: PatchType = PatchType.MERGE
    ) -> JsonObject:
        """Patch the object only if it still is as `base` saw it (else Conflict). The cache shows the result at once."""
        guarded = {**body, "metadata": {**body.get("metadata", {}), "resourceVersion": base.version}}
        written = await self._client.patch(self.kind, base.key, guarded, subresource=subresource, patch_type=patch_type)
        self.advance(base, written)
        return written

    async def apply(self, base: Entry[T], body: JsonObject, manager: str, *, subresource: str = "") -> None:
        """Like `patch`, by server-side apply: `manager` takes these fields over, and drops any others that it had."""
        metadata = {"name": base.key.name, "resourceVersion": base.version}
        whole = {"apiVersion": self.kind.api_version, "kind": self.kind.kind, "metadata": metadata, **body}
        query = {"fieldManager": manager, "force": "true"}
        written = await self._client.patch(
            self.kind, base.key, whole, subresource=subresource, patch_type=PatchType.APPLY, query=query
        )
        self.advance(base, written)

    def _state_changed(self) -> None:
        for handler in self._state_handlers:
            try:
                handler()
            except Exception:
                log.exception("cache handler failed", resource=self.kind.resource)
