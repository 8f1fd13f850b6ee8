"""The API verbs. Objects go in and come out as plain JSON, so no field is ever lost to a model."""

import builtins
import copy
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractContextManager, aclosing, nullcontext
from enum import StrEnum
from typing import Any, Self
from urllib.parse import urlencode

from pumice.api.kinds import EVENT, POD, Kind
from pumice.api.objects import JsonObject, Key
from pumice.kube.config import Cluster
from pumice.kube.errors import error_from_status
from pumice.kube.listing import Listing
from pumice.kube.pacing import TokenBucket, Traffic
from pumice.kube.transport import JSON, Request, Transport
from pumice.kube.wire import LineSplitter, decode, encode, watch_event

PAGE_SIZE = 500
# An error cannot take the first form, so it still comes as JSON.
_LEAST_ANSWER = f"application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"

Query = Mapping[str, str | int | None]


class PatchType(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    APPLY = "application/apply-patch+yaml"


class Client:
    """Use as `async with Client(cluster) as client`. Every call has a deadline and raises only KubeError."""

    def __init__(self, cluster: Cluster, *, agent: str = "pumice", qps: float = 0, burst: int = 0) -> None:
        self.server = cluster.server
        self.writes = Traffic()
        """Every write but those of events, which give way to them."""
        self._transport = Transport(cluster, agent, TokenBucket(qps, max(burst or qps, 1)) if qps > 0 else None)

    async def __aenter__(self) -> Self:
        try:
            await self._transport.check_credentials()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    def bearing(self, token: str) -> Self:
        """A client for someone's token. It shares the connections of this one, which must have no credentials."""
        twin = copy.copy(self)
        twin._transport = self._transport.bearing(token)
        return twin

    def fence(self, check: Callable[[], None] | None) -> None:
        """Call `check` just before every write from now on. It stops the write by raising."""
        self._transport.before_write = check

    async def get(self, kind: Kind, key: Key) -> JsonObject:
        return await self.request("GET", kind.path(*key))

    async def list(
        self, kind: Kind, namespace: str = "", *, label_selector: str = "", field_selector: str = ""
    ) -> builtins.list[JsonObject]:
        pages = self.pages(kind, namespace, label_selector=label_selector, field_selector=field_selector)
        return [item async for page in pages for item in page["items"]]

    async def pages(
        self, kind: Kind, namespace: str = "", *, label_selector: str = "", field_selector: str = ""
    ) -> AsyncGenerator[JsonObject]:
        """The pages of one consistent list. Raises Gone if it expires on the way."""
        listing = self.start_list(kind, namespace, label_selector=label_selector, field_selector=field_selector)
        async with aclosing(listing.pages()) as pages:
            async for page in pages:
                yield page

    def start_list(
        self, kind: Kind, namespace: str = "", *, label_selector: str = "", field_selector: str = ""
    ) -> Listing:
        """Like `pages`, but the requests begin now. Read the result or close it."""
        path = kind.path(namespace)
        query: Query = {"limit": PAGE_SIZE, "labelSelector": label_selector, "fieldSelector": field_selector}
        return Listing(
            lambda token: self._transport.send(Request("GET", _target(path, {**query, "continue": token}), gzip=True))
        )

    async def watch(
        self, kind: Kind, query: Query, *, silence: float, namespace: str = ""
    ) -> AsyncGenerator[builtins.list[JsonObject]]:
        """Yield events in the batches in which they arrive; the first is empty. An ERROR event is raised."""
        target = _target(kind.path(namespace), {**query, "watch": "true", "allowWatchBookmarks": "true"})
        lines = LineSplitter()
        async with aclosing(self._transport.stream(target, silence)) as chunks:
            async for chunk in chunks:
                events = [watch_event(line) for line in lines.feed(chunk)]
                if events and events[-1]["type"] == "ERROR":
                    yield events[:-1]
                    raise error_from_status(events[-1]["object"])
                yield events

    async def create(self, kind: Kind, body: JsonObject, *, query: Query | None = None) -> JsonObject:
        return await self._write(kind, "POST", kind.path(body["metadata"].get("namespace", "")), body, query=query)

    async def submit(self, kind: Kind, body: JsonObject, *, query: Query | None = None) -> None:
        """A create whose result nobody reads. That spares the API server a fifth of its work."""
        target = _target(kind.path(body["metadata"].get("namespace", "")), query)
        with self._traffic(kind):
            await self._transport.send(Request("POST", target, encode(body), accept=_LEAST_ANSWER))

    async def replace(self, kind: Kind, body: JsonObject, *, subresource: str = "") -> JsonObject:
        """Whatever `body` leaves out is erased, so send only an object that was read whole."""
        return await self._write(kind, "PUT", kind.path(*Key.of(body), subresource), body)

    async def patch(
        self,
        kind: Kind,
        key: Key,
        body: JsonObject,
        *,
        subresource: str = "",
        patch_type: PatchType = PatchType.MERGE,
        query: Query | None = None,
    ) -> JsonObject:
        """A `metadata.uid` in the body protects a namesake (Invalid); a `resourceVersion`, any change (Conflict)."""
        return await self._write(kind, "PATCH", kind.path(*key, subresource), body, patch_type, query)

    async def delete(
        self,
        kind: Kind,
        key: Key,
        *,
        uid: str | None = None,
        version: str | None = None,
        grace_seconds: int | None = None,
        propagation: str | None = None,
    ) -> JsonObject:
        """Raises Conflict if the object no longer has that UID or version. Success may only start the deletion."""
        options = {
            "preconditions": {"uid": uid, "resourceVersion": version},
            "gracePeriodSeconds": grace_seconds,
            "propagationPolicy": propagation,
        }
        return await self._write(kind, "DELETE", kind.path(*key), options)

    async def bind(self, key: Key, uid: str, node: str, annotations: Mapping[str, str] | None = None) -> None:
        """Raises Conflict if the pod is bound already, even to this node and by an earlier attempt of ours."""
        metadata = {"name": key.name, "uid": uid} | ({"annotations": dict(annotations)} if annotations else {})
        binding = {"metadata": metadata, "target": {"kind": "Node", "name": node}}
        await self._write(POD, "POST", POD.path(*key, "binding"), binding)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = JSON,
        query: Query | None = None,
    ) -> JsonObject:
        """Any call that answers in JSON."""
        data = b"" if body is None else encode(body)
        return decode(await self._transport.send(Request(method, _target(path, query), data, content_type)))

    async def connect_ahead(self, count: int) -> None:
        await self._transport.connect_ahead(count)

    async def read_text(self, path: str) -> str:
        """A GET that does not answer in JSON, such as /readyz."""
        return (await self._transport.send(Request("GET", path))).decode(errors="replace")

    async def _write(
        self,
        kind: Kind,
        method: str,
        path: str,
        body: Any,
        content_type: str = JSON,
        query: Query | None = None,
    ) -> JsonObject:
        with self._traffic(kind):
            return await self.request(method, path, body, content_type=content_type, query=query)

    def _traffic(self, kind: Kind) -> AbstractContextManager[None]:
        return nullcontext() if kind is EVENT else self.writes


def _target(path: str, query: Query | None) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")} if query else None
    return f"{path}?{urlencode(given)}" if given else path
