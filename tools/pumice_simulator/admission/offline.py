"""Takes a new object through the steps of an API server: prune and default, mutate, check, validate."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pumice.api import kinds
from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.api.objects import JsonObject
from pumice_admission.hooks import CREATE, HOOKS, Hook
from pumice_admission.registration import USUAL_PATHS
from pumice_admission.review import Request
from pumice_admission.reviewer import Reviewer
from pumice_admission.rules.queue import QueuePolicy
from pumice_admission.rules.verdict import Finding, Verdict
from pumice_simulator.admission.builtin_kinds import complete
from pumice_simulator.admission.catalog import ignores_status, kind_fault, known_kind, schema_of
from pumice_simulator.admission.conformance import conform
from pumice_simulator.admission.knowledge import KnownObjects, OfflineTrials
from pumice_simulator.admission.metadata_rules import metadata_faults, name_faults

_EXEMPT_NAMESPACE = "kube-system"
_LONGEST_NAME_PREFIX = 58


@dataclass(frozen=True)
class Admitted:
    object: JsonObject
    """As it would be stored, but with its status and times. It is of use only if there are no faults."""
    faults: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()


class OfflineAdmission:
    """`objects` are those that exist already, and `paths` the webhooks that are on.

    If they are only a `partial` view of a cluster, a Queue or PriorityClass that is not among them is no fault.
    """

    def __init__(
        self,
        objects: Iterable[JsonObject] = (),
        scheduler_names: Iterable[str] = (DEFAULT_SCHEDULER_NAME,),
        *,
        partial: bool = False,
        paths: Iterable[str] = USUAL_PATHS,
    ) -> None:
        self._known = KnownObjects(partial=partial)
        self._reviewer = Reviewer(self._known, OfflineTrials(), [*scheduler_names], QueuePolicy())
        self._hooks = {(HOOKS[path].kind, HOOKS[path].mutates): HOOKS[path] for path in paths}
        self._serials = itertools.count(1)
        for raw in objects:
            self.note(raw)

    @property
    def presumed(self) -> list[tuple[str, str]]:
        """The kind and name of what a partial view lacked, and was taken to exist."""
        return sorted(self._known.presumed)

    def note(self, raw: JsonObject) -> None:
        """The object is stored from now on, or has changed."""
        self._known.note(raw)

    def forget(self, raw: JsonObject) -> None:
        self._known.forget(raw)

    def admit(self, raw: JsonObject) -> Admitted:
        """Finds the faults of every step, not only the first. It neither changes `raw` nor notes it."""
        if (kind := known_kind(raw)) is None:
            fault = kind_fault(raw["apiVersion"], raw["kind"])
            return Admitted(raw, [fault] if fault else [])
        new, misfits = conform(self._named(kind, raw), schema_of(kind))
        metadata, faults = new["metadata"], misfits.unknown
        if any(fault.field.startswith("metadata") for fault in misfits.mistyped):
            return Admitted(new, [*faults, *misfits.mistyped, *misfits.invalid])
        faults += [*name_faults(kind, metadata), *metadata_faults(metadata, "metadata")]
        mutation = self._review(self._hooks.get((kind, True)), new)
        if mutation.mutated is not None:
            new, misfits = conform(mutation.mutated, schema_of(kind))
        unfit = [*misfits.mistyped, *misfits.invalid]
        if ignores_status(kind) and any(fault.field.startswith("status") for fault in unfit):
            unfit = [fault for fault in unfit if not fault.field.startswith("status")]
            del new["status"]
        faults += [*mutation.faults, *unfit]
        if kind not in kinds.CUSTOM_KINDS and not misfits.mistyped:
            faults += complete(kind, new, self._known)
        validation = self._validate(kind, new)
        # One slip often breaks the schema and a rule as well.
        said = {fault.field for fault in faults}
        faults += [fault for fault in validation.faults if fault.field not in said]
        return Admitted(new, faults, [*mutation.warnings, *validation.warnings])

    def _named(self, kind: kinds.Kind, raw: JsonObject) -> JsonObject:
        metadata = dict(raw["metadata"])
        if not metadata.get("name"):
            metadata["name"] = f"{str(metadata.get('generateName'))[:_LONGEST_NAME_PREFIX]}{next(self._serials):05}"
        if kind.namespaced:
            metadata["namespace"] = metadata.get("namespace") or "default"
        else:
            metadata.pop("namespace", None)
        return raw | {"metadata": metadata}

    def _validate(self, kind: kinds.Kind, new: JsonObject) -> Verdict:
        hook = self._hooks.get((kind, False))
        if kind != kinds.QUEUE or not self._known.partial:
            return self._review(hook, new)
        # Its parent can be presumed only once the queue is known to have one.
        with self._known.including(new):
            return self._review(hook, new)

    def _review(self, hook: Hook | None, new: JsonObject) -> Verdict:
        namespace = new["metadata"].get("namespace", "")
        if hook is None or namespace == _EXEMPT_NAMESPACE:
            return Verdict()
        options = {"fieldValidation": "Strict"}
        request = {"uid": "offline", "operation": CREATE, "namespace": namespace, "object": new, "options": options}
        review = self._reviewer.judge(hook, Request.model_validate(request))
        # Nothing that it asks has to be waited for, so it needs no event loop, and may run inside one.
        try:
            review.send(None)
        except StopIteration as done:
            verdict: Verdict = done.value
            return verdict
        raise RuntimeError(f"the review of {hook.path} waited for something")
