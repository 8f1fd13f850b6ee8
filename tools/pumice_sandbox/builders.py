"""Short builders of valid manifests, for the demo, the benchmarks and the tests.

Keyword arguments in camelCase go into the object's spec as they are: `job("a", task("w", 4), minAvailable=2)`.
"""

from collections.abc import Mapping
from typing import Any

from pumice.api import keys
from pumice.api.kinds import JOB, POD, POD_GROUP, QUEUE, Kind
from pumice.api.objects import JsonObject
from pumice_sandbox.nodes import GPU

Amount = str | int | float | None
Strings = Mapping[str, str] | None


def manifest(
    kind: Kind,
    name: str,
    *,
    namespace: str = "default",
    labels: Strings = None,
    annotations: Strings = None,
    **top_level: Any,
) -> JsonObject:
    metadata = _present(name=name, namespace=kind.namespaced and namespace, labels=labels, annotations=annotations)
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **top_level}


def pod_template(
    *,
    cpu: Amount = 1,
    memory: Amount = None,
    gpu: int = 0,
    run_time: str | None = None,
    exit_code: int = 0,
    labels: Strings = None,
    annotations: Strings = None,
    **spec: Any,
) -> JsonObject:
    """One container whose requests equal its limits. Without `run_time` it runs for ever."""
    amounts = {name: str(amount) for name, amount in {"cpu": cpu, "memory": memory, GPU: gpu}.items() if amount}
    container = {"name": "main", "image": "busybox", "resources": {"requests": amounts, "limits": dict(amounts)}}
    simulation = _present(**{keys.SIMULATED_RUN_TIME: run_time, keys.SIMULATED_EXIT_CODE: exit_code and str(exit_code)})
    return {
        "metadata": _present(labels=labels, annotations={**simulation, **(annotations or {})}),
        "spec": {"restartPolicy": "Never", "containers": [container], **spec},
    }


def pod(name: str, group: str | None = None, *, namespace: str = "default", **template_fields: Any) -> JsonObject:
    """A pod for Pumice to schedule, with the arguments of `pod_template`."""
    template = pod_template(**{"schedulerName": keys.DEFAULT_SCHEDULER_NAME, **template_fields})
    if group:
        template["metadata"].setdefault("annotations", {})[keys.GROUP_NAME] = group
    return manifest(POD, name, namespace=namespace, **template["metadata"], spec=template["spec"])


def task(name: str, replicas: int, fields: JsonObject | None = None, **template_fields: Any) -> JsonObject:
    """A task of a Job. `fields` are the task's own, such as minAvailable; the rest go to `pod_template`."""
    return {"name": name, "replicas": replicas, "template": pod_template(**template_fields), **(fields or {})}


def job(
    name: str,
    *tasks: JsonObject,
    namespace: str = "default",
    labels: Strings = None,
    annotations: Strings = None,
    **spec: Any,
) -> JsonObject:
    spec = {"tasks": list(tasks), **spec}
    return manifest(JOB, name, namespace=namespace, labels=labels, annotations=annotations, spec=spec)


def pod_group(
    name: str,
    min_member: int,
    queue: str = keys.DEFAULT_QUEUE,
    *,
    namespace: str = "default",
    labels: Strings = None,
    annotations: Strings = None,
    **spec: Any,
) -> JsonObject:
    spec = {"minMember": min_member, "queue": queue, **spec}
    return manifest(POD_GROUP, name, namespace=namespace, labels=labels, annotations=annotations, spec=spec)


def queue(
    name: str, weight: int = 1, *, labels: Strings = None, annotations: Strings = None, **spec: Any
) -> JsonObject:
    return manifest(QUEUE, name, labels=labels, annotations=annotations, spec={"weight": weight, **spec})


def exit_now(code: int = 0) -> JsonObject:
    """The merge patch that makes a pod on a simulated node exit."""
    return {"metadata": {"annotations": {keys.SIMULATED_RUN_TIME: "0s", keys.SIMULATED_EXIT_CODE: str(code)}}}


def _present(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value}
