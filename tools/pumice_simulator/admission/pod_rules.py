"""Those of Kubernetes' rules for a pod that relate one field to another. Its schema has the rest.

They are the ones that people commonly break, not all. They expect values of the right types.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from pumice.api.objects import JsonObject
from pumice.api.quantity import NANOS_PER_UNIT, nanos
from pumice.api.resources import is_extended_resource
from pumice_admission.rules.template import quantity_faults
from pumice_admission.rules.verdict import Finding, Findings
from pumice_simulator.admission.conformance import did_you_mean, quoted
from pumice_simulator.admission.metadata_rules import key_fault, label_faults, metadata_faults

_PLAIN_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_HUGE_PAGES = "hugepages-"

Placed = tuple[str, JsonObject]


def pod_template_faults(template: JsonObject, path: str) -> Findings:
    yield from metadata_faults(template.get("metadata", {}), f"{path}.metadata")
    yield from pod_spec_faults(template.get("spec", {}), f"{path}.spec")


def pod_spec_faults(spec: JsonObject, path: str) -> Findings:
    if not spec.get("containers"):
        yield Finding(f"{path}.containers", "is required: a pod needs at least one container")
    containers = [*_items(spec, "containers", path), *_items(spec, "initContainers", path)]
    volumes = _items(spec, "volumes", path)
    yield from _repeats(containers, "name")
    yield from _repeats(volumes, "name")
    for where, volume in volumes:
        if len(sources := [key for key in volume if key != "name"]) > 1:
            yield Finding(where, f"may have only one source, not {' and '.join(sources)}")
    names = {volume.get("name", "") for _, volume in volumes}
    for where, container in containers:
        yield from _container_faults(container, where, names)
    yield from label_faults(spec.get("nodeSelector", {}), f"{path}.nodeSelector")
    for where, toleration in _items(spec, "tolerations", path):
        yield from _toleration_faults(toleration, where)
    for field in ("affinity", "topologySpreadConstraints"):
        for where, expression in _expressions(spec.get(field), f"{path}.{field}"):
            yield from _expression_faults(expression, where)


def _container_faults(container: JsonObject, path: str, volumes: set[str]) -> Findings:
    mounts = _items(container, "volumeMounts", path)
    yield from _repeats(mounts, "mountPath")
    yield from _repeats(_items(container, "ports", path), "name")
    for where, mount in mounts:
        if (name := mount.get("name")) and name not in volumes:
            yield Finding(f"{where}.name", f"the pod has no volume {quoted(name)}")
    for where, variable in _items(container, "env", path):
        if variable.get("value") and "valueFrom" in variable:
            yield Finding(f"{where}.valueFrom", "cannot be given together with value")
    yield from _resource_faults(container.get("resources", {}), f"{path}.resources")


def _resource_faults(resources: JsonObject, path: str) -> Findings:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    for where, amounts in ((f"{path}.requests", requests), (f"{path}.limits", limits)):
        yield from quantity_faults(amounts, where)
        for name, amount in amounts.items():
            if "/" not in name and name not in _PLAIN_RESOURCES and not name.startswith(_HUGE_PAGES):
                hint = did_you_mean(name, _PLAIN_RESOURCES) or "; a device has a domain, as nvidia.com/gpu has"
                yield Finding(f"{where}[{name}]", f"is not a resource of containers{hint}")
            elif is_extended_resource(name) and nanos(amount or 0) % NANOS_PER_UNIT:
                yield Finding(f"{where}[{name}]", f"must be a whole number, not {amount}")
    for name, request in requests.items():
        exact = is_extended_resource(name) or name.startswith(_HUGE_PAGES)
        if name not in limits:
            if exact:
                yield Finding(f"{path}.requests[{name}]", "needs a limit of the same amount")
        elif (excess := nanos(request or 0) - nanos(limits[name] or 0)) > 0 or (exact and excess):
            relation = "equal" if exact else "not exceed"
            yield Finding(f"{path}.requests[{name}]", f"{request} must {relation} the limit, {limits[name]}")


def _toleration_faults(toleration: JsonObject, path: str) -> Findings:
    exists = toleration.get("operator") == "Exists"
    if not toleration.get("key") and not exists:
        yield Finding(f"{path}.operator", "must be Exists when there is no key")
    if exists and toleration.get("value"):
        yield Finding(f"{path}.value", "must be empty when the operator is Exists")
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        yield Finding(f"{path}.effect", "must be NoExecute when tolerationSeconds is set")


def _expression_faults(expression: JsonObject, path: str) -> Findings:
    operator, count = expression.get("operator"), len(expression.get("values", ()))
    if expression.get("key") and (fault := key_fault(expression["key"])):
        yield Finding(f"{path}.key", fault)
    if operator in ("In", "NotIn") and not count:
        yield Finding(f"{path}.values", f"is required with the operator {operator}")
    elif operator in ("Exists", "DoesNotExist") and count:
        yield Finding(f"{path}.values", f"must be empty with the operator {operator}")
    elif operator in ("Gt", "Lt") and count != 1:
        yield Finding(f"{path}.values", f"must have exactly one item with the operator {operator}")


def _expressions(value: Any, path: str) -> Iterator[Placed]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _expressions(item, f"{path}[{index}]")
    elif isinstance(value, dict):
        yield from _items(value, "matchExpressions", path)
        for key, item in value.items():
            if key != "matchLabels":
                yield from _expressions(item, f"{path}.{key}")


def _items(owner: JsonObject, field: str, path: str) -> list[Placed]:
    return [(f"{path}.{field}[{index}]", item) for index, item in enumerate(owner.get(field, ()))]


def _repeats(items: Iterable[Placed], field: str) -> Findings:
    seen = set()
    for where, item in items:
        if (text := item.get(field)) and text in seen:
            yield Finding(f"{where}.{field}", f"{quoted(text)} is used twice")
        seen.add(text)
