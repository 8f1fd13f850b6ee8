"""The rules for a job's `volumeClaim`. The CRD keeps it as it is written, so no schema catches a slip in it."""

from collections.abc import Iterator
from typing import Any

from pumice.api.job import JobSpec
from pumice.api.meta import Model
from pumice.api.objects import JsonObject
from pumice_admission.rules.template import quantity_faults
from pumice_admission.rules.verdict import Finding, Findings, Malformed, Verdict, read

_CLAIM_FIELDS = {
    *("accessModes", "dataSource", "dataSourceRef", "resources", "selector", "storageClassName"),
    *("volumeAttributesClassName", "volumeMode", "volumeName"),
}
_RESOURCES_FIELDS = {"limits", "requests"}
_ACCESS_MODES = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany")
_NO_CLAIM = "no claim can be created"


class _Resources(Model):
    requests: dict[str, Any] | None = None
    limits: dict[str, Any] | None = None


class _ClaimSpec(Model):
    access_modes: tuple[str, ...] | None = None
    resources: _Resources | None = None
    storage_class_name: str | None = None


def judge_claims(spec: JobSpec, *, strict: bool, path: str = "spec", partial: bool = False) -> Verdict:
    """A `strict` client wants unknown fields refused; a patch is `partial`."""
    faults: list[Finding] = []
    warnings: list[Finding] = []
    for position, volume in enumerate(spec.volumes):
        if (raw := volume.volume_claim) is None:
            continue
        here = f"{path}.volumes[{position}].volumeClaim"
        for field in _unknown_fields(raw, here):
            if strict:
                faults.append(Finding(field, "unknown field"))
            else:
                warnings.append(Finding(field, "unknown field: the claim drops it"))
        try:
            claim = read(_ClaimSpec, raw, here)
        except Malformed as error:
            faults += error.faults
            continue
        resources = claim.resources or _Resources()
        faults += quantity_faults(resources.requests or {}, f"{here}.resources.requests")
        faults += quantity_faults(resources.limits or {}, f"{here}.resources.limits")
        warnings += () if partial else _gap_warnings(claim, here)
    return Verdict(faults, warnings)


def _unknown_fields(raw: JsonObject, path: str) -> Iterator[str]:
    yield from (f"{path}.{field}" for field in raw if field not in _CLAIM_FIELDS)
    if isinstance(resources := raw.get("resources"), dict):
        yield from (f"{path}.resources.{field}" for field in resources if field not in _RESOURCES_FIELDS)


def _gap_warnings(claim: _ClaimSpec, path: str) -> Findings:
    """Volcano admits such a job, and a mutating webhook of the cluster may yet complete its claim."""
    if not claim.access_modes or not set(claim.access_modes) <= set(_ACCESS_MODES):
        yield Finding(f"{path}.accessModes", f"{_NO_CLAIM}: list one or more of {', '.join(_ACCESS_MODES)}")
    if not (claim.resources and (claim.resources.requests or {}).get("storage")):
        yield Finding(f"{path}.resources.requests[storage]", f"{_NO_CLAIM}: it needs a size")
