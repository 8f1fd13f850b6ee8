"""Answers the webhook's questions from objects in memory. No coroutine here ever waits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pumice.api import kinds
from pumice.api.keys import DEFAULT_QUEUE, ROOT_QUEUE
from pumice.api.objects import JsonObject, Key
from pumice.api.queue import Queue
from pumice_admission.lookups import Knowledge
from pumice_admission.rules.submission import Destination
from pumice_admission.rules.trial import Report
from pumice_admission.rules.verdict import Malformed, read
from pumice_simulator.admission.builtin_schemas import model_schema
from pumice_simulator.admission.catalog import LIMIT_RANGE, RUNTIME_CLASS, known_kind
from pumice_simulator.admission.conformance import conform
from pumice_simulator.admission.pod_rules import pod_template_faults

_LOOKED_UP = {kinds.QUEUE, kinds.PRIORITY_CLASS, kinds.NAMESPACE, kinds.JOB, LIMIT_RANGE, RUNTIME_CLASS}
_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_BOUNDLESS = "1e40"


class KnownObjects(Knowledge):
    """It starts with what every cluster has. If it is `partial`, a Queue that it lacks is taken to exist."""

    def __init__(self, *, partial: bool) -> None:
        self.partial = partial
        self.presumed: set[tuple[str, str]] = set()
        """The kind and name of whatever was asked for in vain."""
        self._objects: defaultdict[tuple[kinds.Kind, str], dict[str, JsonObject]] = defaultdict(dict)
        self._queues: dict[str, Queue] = {}
        self._children: defaultdict[str | None, set[str]] = defaultdict(set)
        for name in (ROOT_QUEUE, DEFAULT_QUEUE):
            self._note_queue(Queue.model_validate({"metadata": {"name": name}}))
        for name, value in _SYSTEM_CLASSES.items():
            self._objects[kinds.PRIORITY_CLASS, ""][name] = {"metadata": {"name": name}, "value": value}

    def note(self, raw: JsonObject) -> None:
        if (kind := known_kind(raw)) == kinds.QUEUE:
            with suppress(Malformed):
                self._note_queue(read(Queue, raw))
        elif kind in _LOOKED_UP:
            self._objects[kind, _namespace(kind, raw)][raw["metadata"].get("name", "")] = raw

    def forget(self, raw: JsonObject) -> None:
        if (kind := known_kind(raw)) == kinds.QUEUE:
            self._forget_queue(raw["metadata"]["name"])
        elif kind in _LOOKED_UP:
            self._objects[kind, _namespace(kind, raw)].pop(raw["metadata"]["name"], None)

    @contextmanager
    def including(self, queue: JsonObject) -> Iterator[None]:
        before = self._queues.get(queue["metadata"]["name"])
        self.note(queue)
        try:
            yield
        finally:
            self.forget(queue)
            if before:
                self._note_queue(before)

    def all(self, kind: kinds.Kind, namespace: str = "") -> list[JsonObject]:
        return [*self._objects[kind, namespace].values()]

    def find(self, kind: kinds.Kind, name: str) -> JsonObject | None:
        if (found := self._objects[kind, ""].get(name)) is None:
            self.presumed.add((kind.kind, name))
        return found

    def default_priority_class(self) -> JsonObject | None:
        defaults = [each for each in self.all(kinds.PRIORITY_CLASS) if each.get("globalDefault")]
        return min(defaults, key=lambda each: each.get("value", 0), default=None)

    async def destination(self, name: str) -> Destination:
        queue = self._queues.get(name) or (self._presumed_queue(name) if self.partial else None)
        return Destination(name, queue, sorted(self._children[name]))

    def cached_queue(self, name: str) -> Queue | None:
        return self._queues.get(name)

    async def queues(self) -> list[Queue]:
        parents = [name for name, below in self._children.items() if name and below] if self.partial else []
        return [*self._queues.values(), *(self._presumed_queue(name) for name in parents if name not in self._queues)]

    async def access(self, question: JsonObject) -> JsonObject:
        """Files say nothing of who applies them."""
        return {"allowed": True}

    async def _get(self, kind: kinds.Kind, key: Key) -> JsonObject | None:
        return self._objects[kind, key.namespace].get(key.name)

    async def _priority_classes(self, names: list[str]) -> list[JsonObject | None]:
        return [self.find(kinds.PRIORITY_CLASS, name) for name in names]

    def _note_queue(self, queue: Queue) -> None:
        name = queue.metadata.name
        self._forget_queue(name)
        self._queues[name] = queue
        self._children[queue.parent].add(name)

    def _forget_queue(self, name: str) -> None:
        if queue := self._queues.pop(name, None):
            self._children[queue.parent].discard(name)

    def _presumed_queue(self, name: str) -> Queue:
        """An open one that has whatever its children are given."""
        self.presumed.add((kinds.QUEUE.kind, name))
        specs = [self._queues[child].spec for child in self._children[name]]
        plenty = {resource: _BOUNDLESS for spec in specs for resource in (*spec.deserved, *spec.guarantee.resource)}
        spec = {"deserved": plenty, "guarantee": {"resource": plenty}}
        return Queue.model_validate({"metadata": {"name": name}, "spec": spec})


class OfflineTrials:
    """Stands in for the dry runs in which the webhook has the API server check pod templates."""

    async def reports(self, namespace: str, templates: Sequence[JsonObject]) -> list[Report]:
        return [_report(template) for template in templates]


def _report(template: JsonObject) -> Report:
    pruned, misfits = conform(template, model_schema("V1PodTemplateSpec"), "template")
    related = () if misfits.mistyped else pod_template_faults(pruned, "template")
    return Report(misfits.unknown, misfits.mistyped, [*misfits.invalid, *related])


def _namespace(kind: kinds.Kind, raw: JsonObject) -> str:
    return raw["metadata"].get("namespace") or "default" if kind.namespaced else ""
