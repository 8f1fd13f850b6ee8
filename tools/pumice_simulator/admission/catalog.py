"""The kinds that can be checked without a cluster, and their schemas."""

from functools import cache

from pumice.api import kinds
from pumice.api.crd import DEFINITIONS
from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject
from pumice_admission.rules.verdict import Finding
from pumice_simulator.admission.builtin_schemas import model_names, model_schema
from pumice_simulator.admission.conformance import did_you_mean

LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
BATCH_CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs")

_DEFINITIONS = {definition.kind: definition for definition in DEFINITIONS}
# An Event's model has another name, and that of a CRD contains itself.
_KINDS = {
    (kind.api_version, kind.kind): kind
    for kind in (*vars(kinds).values(), LIMIT_RANGE, RUNTIME_CLASS, BATCH_CRON_JOB)
    if isinstance(kind, Kind) and kind not in (kinds.EVENT, kinds.CUSTOM_RESOURCE_DEFINITION)
}
_MODELS = {kinds.RESOURCE_CLAIM: "ResourceV1ResourceClaim"}
_GROUPS = {kind.group for kind in _KINDS.values()}
_OWN_GROUPS = {kind.group for kind in _DEFINITIONS}


def known_kind(raw: JsonObject) -> Kind | None:
    return _KINDS.get((raw["apiVersion"], raw["kind"]))


@cache
def schema_of(kind: Kind) -> JsonObject:
    if kind not in _DEFINITIONS:
        return model_schema(_MODELS.get(kind, f"V1{kind.kind}"))
    schema: JsonObject = _DEFINITIONS[kind].to_json()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return schema | {"properties": schema["properties"] | {"metadata": model_schema("V1ObjectMeta")}}


def ignores_status(kind: Kind) -> bool:
    """Whether the API server drops the status of a new object of a custom kind, and so does not check it."""
    return kind in _DEFINITIONS and _DEFINITIONS[kind].status_subresource


def kind_fault(api_version: str, name: str) -> Finding | None:
    """For a kind that is not known here: why no cluster has it. None if some cluster may."""
    group = api_version.rpartition("/")[0]
    homes = [version for version, kind in _KINDS if kind == name]
    if homes and (group in _GROUPS or "volcano" in group):
        return Finding("apiVersion", f"there is no {name} in {api_version}; it is in {' and '.join(homes)}")
    if group in _OWN_GROUPS or (group in _GROUPS and not any(model.endswith(name) for model in model_names())):
        hint = did_you_mean(name, [kind for version, kind in _KINDS if version == api_version])
        return Finding("kind", f"there is no {name} in {api_version}{hint}")
    return None
