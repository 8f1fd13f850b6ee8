"""What the rules need to know about the cluster. Nothing is stored, so a dry run needs no care."""

from pumice.api import kinds
from pumice.api.job import Job
from pumice.api.meta import ObjectMeta, Resource
from pumice.api.objects import JsonObject, Key
from pumice.api.queue import Queue
from pumice.kube.client import Client
from pumice.kube.errors import NotFound
from pumice.kube.informer import Informer
from pumice_admission.rules.submission import Destination

ACCESS_REVIEW = kinds.Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", namespaced=False)


class Lookups:
    """Its methods raise KubeError when the API server cannot tell."""

    def __init__(self, client: Client, queues: Informer[Queue]) -> None:
        self._client = client
        self._queues = queues
        self._children = queues.index(lambda queue: (queue.parent,))

    async def destination(self, name: str) -> Destination:
        """The cache may say yes, but only the API server says no: the queue may have changed a moment ago."""
        children = [key.name for key in self._children.keys(name)]
        cached = Destination(name, self._queues.get(Key("", name)), children)
        if self._queues.available and cached.takes_work:
            return cached
        raw = await self._get(kinds.QUEUE, Key("", name))
        if raw is None:
            return Destination(name, None)
        if children or not self._queues.available:
            children = [queue.metadata.name for queue in await self.queues() if queue.parent == name]
        return Destination(name, Queue.model_validate(raw), children)

    def cached_queue(self, name: str) -> Queue | None:
        """Good enough for a warning, and it cannot fail."""
        return self._queues.get(Key("", name))

    async def queues(self) -> list[Queue]:
        """Never from the cache: a whole tree is often applied at once, and each queue is judged by those before it."""
        return [Queue.model_validate(raw) for raw in await self._client.list(kinds.QUEUE)]

    async def job(self, key: Key) -> Job | None:
        raw = await self._get(kinds.JOB, key)
        return None if raw is None else Job.model_validate(raw)

    async def namespace(self, name: str) -> ObjectMeta:
        return Resource.model_validate(await self._get(kinds.NAMESPACE, Key("", name)) or {}).metadata

    async def access(self, question: JsonObject) -> JsonObject:
        """What the API server's authorizers say. Never cached, so a right that is withdrawn is gone at once."""
        status: JsonObject = (await self._client.create(ACCESS_REVIEW, {"metadata": {}, "spec": question}))["status"]
        return status

    async def _get(self, kind: kinds.Kind, key: Key) -> JsonObject | None:
        # Such a name would address the collection or its parent. Nothing can have it.
        if key.name in ("", ".", ".."):
            return None
        try:
            return await self._client.get(kind, key)
        except NotFound:
            return None
