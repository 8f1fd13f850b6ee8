"""Adds the rules of dispatch to the reviews of Jobs."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from pumice.api import dispatch
from pumice.api.meta import ObjectMeta
from pumice.api.objects import JsonObject
from pumice_admission.hooks import UPDATE
from pumice_admission.lookups import Knowledge
from pumice_admission.review import Request
from pumice_admission.rules import dispatch as rules
from pumice_admission.rules.verdict import Finding, Verdict, read

Review = Callable[[Request], Awaitable[Verdict]]


class DispatchReviewer:
    def __init__(self, lookups: Knowledge, mutate_job: Review, validate_job: Review) -> None:
        self._lookups, self._mutate_job, self._validate_job = lookups, mutate_job, validate_job

    async def mutate_job(self, request: Request) -> Verdict:
        verdict = await self._mutate_job(request)
        if (raw := verdict.mutated) is None:
            return verdict
        metadata = _metadata(raw)
        if request.operation == UPDATE:
            return replace(verdict, mutated=rules.marked_as_before(raw, metadata, _metadata(request.old)))
        return replace(verdict, mutated=rules.marked_at_creation(raw, metadata, by_queue=await self._queue_asks(raw)))

    async def validate_job(self, request: Request) -> Verdict:
        verdict = await self._validate_job(request) + request.judged_by(
            lambda raw: rules.validate_marks(_metadata(raw))
        )
        metadata, reserved = _metadata(request.new), []
        if request.operation == UPDATE:
            old = _metadata(request.old)
            verdict += Verdict([*rules.change_faults(metadata, old)])
            reserved = rules.reserved_changes(metadata, old)
        elif dispatch.is_copy(metadata):  # it is spared the global queue, and a hub may adopt or delete it
            reserved = [rules.field_of(dispatch.HUB_UID, "labels")]
        if verdict.faults or not reserved or await self._may_place(request):
            return verdict
        message = (
            f"only a dispatcher may write it, and user {request.user_info.username!r} may not update jobs/placement"
        )
        return verdict + Verdict([Finding(field, message) for field in reserved])

    async def _queue_asks(self, raw: JsonObject) -> bool:
        match raw:
            case {"spec": {"queue": str(name)}}:
                queue = self._lookups.cached_queue(name) or (await self._lookups.destination(name)).queue
                return queue is not None and dispatch.asks_for_dispatch(queue.metadata)
        return False

    async def _may_place(self, request: Request) -> bool:
        user = request.user_info
        question = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        attributes = rules.PLACING | {"namespace": request.namespace}
        return (await self._lookups.access(question | {"resourceAttributes": attributes})).get("allowed") is True


def _metadata(raw: JsonObject) -> ObjectMeta:
    return read(ObjectMeta, raw.get("metadata") or {}, "metadata")
