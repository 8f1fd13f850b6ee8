"""Judges a request: looks up what the rules of its path need, and applies them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.meta import Resource
from pumice.api.objects import Key
from pumice.api.podgroup import PodGroup
from pumice.api.queue import Queue
from pumice.kube.errors import KubeError
from pumice_admission.hooks import CREATE, DELETE, UPDATE, Hook
from pumice_admission.lookups import Lookups
from pumice_admission.review import Request
from pumice_admission.rules import job, job_update, pod, podgroup, queue
from pumice_admission.rules.limits import nesting_faults
from pumice_admission.rules.unsupported import unsupported
from pumice_admission.rules.verdict import Finding, Malformed, Verdict, read


class Reviewer:
    def __init__(self, lookups: Lookups, scheduler_names: Sequence[str], queue_policy: queue.QueuePolicy) -> None:
        self._lookups = lookups
        self._scheduler_names = scheduler_names
        self._default_scheduler = scheduler_names[0]
        self._queue_policy = queue_policy
        self._rules: dict[str, Callable[[Request], Awaitable[Verdict]]] = {
            "/jobs/mutate": self._mutate_job,
            "/jobs/validate": self._validate_job,
            "/queues/mutate": self._mutate_queue,
            "/queues/validate": self._validate_queue,
            "/podgroups/mutate": self._mutate_pod_group,
            "/podgroups/validate": self._validate_pod_group,
            "/pods/validate": self._validate_pod,
        }

    def has_rules_for(self, hook: Hook) -> bool:
        """Any other path admits everything. It is served because Volcano's configuration objects may call it."""
        return hook.path in self._rules

    async def judge(self, hook: Hook, request: Request) -> Verdict:
        """Raises KubeError if something that the verdict depends on cannot be read."""
        if request.operation not in hook.operations:
            return Verdict([Finding("request.operation", f"{hook.path} judges only {', '.join(hook.operations)}")])
        if too_deep := [*nesting_faults(request.object or {})] or [*nesting_faults(request.old_object or {})]:
            return Verdict(too_deep)
        try:
            verdict = await self._rules[hook.path](request) if self.has_rules_for(hook) else Verdict()
            if request.operation == CREATE and not hook.mutates:
                return replace(verdict, warnings=[*unsupported(hook.kind, request.new), *verdict.warnings])
        except Malformed as error:
            return Verdict(error.faults)
        return verdict

    async def _mutate_job(self, request: Request) -> Verdict:
        if request.operation == UPDATE:
            return Verdict(mutated=job_update.default_job_update(request.new, request.old, self._default_scheduler))
        return Verdict(mutated=job.default_job(request.new, self._default_scheduler))

    async def _validate_job(self, request: Request) -> Verdict:
        if request.operation == UPDATE:
            return job_update.validate_job_update(request.new, request.old, self._default_scheduler)
        new = job.read_job(request.new, self._default_scheduler)
        return job.validate_job(new, await self._lookups.destination(new.spec.queue))

    async def _mutate_queue(self, request: Request) -> Verdict:
        return Verdict(mutated=queue.default_queue(request.new))

    async def _validate_queue(self, request: Request) -> Verdict:
        if request.operation == DELETE:
            doomed = read(Queue, request.old)
            return queue.validate_queue_deletion(doomed, await self._lookups.queues(), self._queue_policy)
        new, old = read(Queue, request.new), read(Queue, request.old) if request.operation == UPDATE else None
        stored = await self._lookups.queues() if queue.concerns_other_queues(new, old) else []
        return queue.validate_queue(new, old, stored, self._queue_policy)

    async def _mutate_pod_group(self, request: Request) -> Verdict:
        if not podgroup.follows_namespace(request.new, read(Resource, request.new).metadata):
            return Verdict()
        try:
            namespace = await self._lookups.namespace(request.namespace)
        except KubeError as error:
            return Verdict(warnings=[Finding("spec.queue", f"stays default, as the namespace cannot be read: {error}")])
        return Verdict(mutated=podgroup.in_queue_of_namespace(request.new, namespace))

    async def _validate_pod_group(self, request: Request) -> Verdict:
        group = read(PodGroup, request.new)
        destination = await self._lookups.destination(group.spec.queue or DEFAULT_QUEUE)
        owner = None if destination.takes_work else podgroup.owning_job(group.metadata)
        owning_job = await self._lookups.job(Key(request.namespace, owner.name)) if owner else None
        return podgroup.validate_pod_group(group, destination, owning_job)

    async def _validate_pod(self, request: Request) -> Verdict:
        return pod.validate_pod(read(pod.Pod, request.new), self._scheduler_names)
