"""What the API server does to new objects of its own kinds, as far as it bears on scheduling."""

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice_admission.rules.verdict import Finding, Findings
from pumice_simulator.admission.catalog import BATCH_CRON_JOB, LIMIT_RANGE, RUNTIME_CLASS
from pumice_simulator.admission.knowledge import KnownObjects
from pumice_simulator.admission.pod_rules import pod_spec_faults, pod_template_faults

_HIGHEST_USER_PRIORITY = 10**9
_POD_DEFAULTS = {"schedulerName": "default-scheduler", "restartPolicy": "Always", "terminationGracePeriodSeconds": 30}
_BRIEFLY_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_TOLERATION_SECONDS = 300
_SERVERS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET)


def complete(kind: kinds.Kind, raw: JsonObject, known: KnownObjects) -> list[Finding]:
    """Gives `raw` its defaults in place, and returns its faults. Its values must have the right types."""
    metadata, spec = raw["metadata"], raw.get("spec", {})
    match kind:
        case kinds.POD:
            _default_pod(spec, known.all(LIMIT_RANGE, metadata["namespace"]))
            # A pod that a cluster has stored keeps what its classes said at the time.
            classes = [] if metadata.get("uid") else [*_set_priority(spec, known), *_set_runtime(spec, known)]
            return [*pod_spec_faults(spec, "spec"), *classes]
        case kinds.NODE if "capacity" in raw.get("status", {}):
            raw["status"].setdefault("allocatable", dict(raw["status"]["capacity"]))
        case kinds.NAMESPACE:
            metadata.setdefault("labels", {})["kubernetes.io/metadata.name"] = metadata["name"]
        case kinds.PRIORITY_CLASS:
            if raw.setdefault("value", 0) > _HIGHEST_USER_PRIORITY and not metadata["name"].startswith("system-"):
                return [Finding("value", f"must be at most {_HIGHEST_USER_PRIORITY}, not {raw['value']}")]
        case kinds.BATCH_JOB:
            return [*_workload_faults(spec, "spec", ("Never", "OnFailure"))]
    if kind == BATCH_CRON_JOB:
        job = spec.get("jobTemplate", {}).get("spec", {})
        return [*_workload_faults(job, "spec.jobTemplate.spec", ("Never", "OnFailure"))]
    return [*_workload_faults(spec, "spec", ("Always",))] if kind in _SERVERS else []


def _workload_faults(spec: JsonObject, path: str, restart_policies: tuple[str, ...]) -> Findings:
    template = spec.get("template", {})
    yield from pod_template_faults(template, f"{path}.template")
    if (template.get("spec", {}).get("restartPolicy") or "Always") not in restart_policies:
        yield Finding(f"{path}.template.spec.restartPolicy", f"must be {' or '.join(restart_policies)} in this kind")
    labels = template.get("metadata", {}).get("labels", {})
    if not spec.get("selector", {}).get("matchLabels", {}).items() <= labels.items():
        yield Finding(f"{path}.template.metadata.labels", f"must match {path}.selector")


def _default_pod(spec: JsonObject, limit_ranges: list[JsonObject]) -> None:
    spec |= {field: value for field, value in _POD_DEFAULTS.items() if spec.get(field, "") == ""}
    ranges = [item for each in limit_ranges for item in each.get("spec", {}).get("limits", ())]
    for container in (*spec.get("containers", ()), *spec.get("initContainers", ())):
        resources = container.setdefault("resources", {})
        _fill(resources, "requests", resources.get("limits", {}))
        for item in ranges:
            if item.get("type") == "Container":
                limits = item.get("max", {}) | item.get("default", {})
                _fill(resources, "limits", limits)
                _fill(resources, "requests", item.get("min", {}) | limits | item.get("defaultRequest", {}))
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port["hostPort"] = port.get("hostPort") or port.get("containerPort", 0)
    tolerations = spec.setdefault("tolerations", [])
    tolerated = {each.get("key", "") for each in tolerations if each.get("effect", "") in ("", "NoExecute")}
    tolerations += [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": _TOLERATION_SECONDS}
        for key in _BRIEFLY_TOLERATED
        if tolerated.isdisjoint(("", key))
    ]


def _fill(owner: JsonObject, field: str, defaults: JsonObject) -> None:
    if defaults:
        owner[field] = defaults | owner.get(field, {})


def _set_priority(spec: JsonObject, known: KnownObjects) -> Findings:
    name = spec.get("priorityClassName")
    chosen = known.find(kinds.PRIORITY_CLASS, name) if name else known.default_priority_class()
    if chosen is None and known.partial:
        return
    if chosen is None and name:
        yield Finding("spec.priorityClassName", f"no PriorityClass with name {name} was found")
        return
    if chosen:
        spec["priorityClassName"] = chosen["metadata"]["name"]
    value, policy = (chosen or {}).get("value", 0), (chosen or {}).get("preemptionPolicy") or "PreemptLowerPriority"
    for field, from_class in (("priority", value), ("preemptionPolicy", policy)):
        if spec.setdefault(field, from_class) != from_class:
            yield Finding(f"spec.{field}", f"must be left out: it comes from the PriorityClass, and is {from_class}")


def _set_runtime(spec: JsonObject, known: KnownObjects) -> Findings:
    """A class that is not known is taken to add nothing: snapshots do not hold these."""
    if not (name := spec.get("runtimeClassName")) or not (runtime := known.find(RUNTIME_CLASS, name)):
        return
    scheduling = runtime.get("scheduling", {})
    for key, value in scheduling.get("nodeSelector", {}).items():
        if spec.setdefault("nodeSelector", {}).setdefault(key, value) != value:
            yield Finding(f"spec.nodeSelector[{key}]", f"conflicts with that of the RuntimeClass {name}")
    _fill(spec, "overhead", runtime.get("overhead", {}).get("podFixed", {}))
    spec["tolerations"] += [each for each in scheduling.get("tolerations", ()) if each not in spec["tolerations"]]
