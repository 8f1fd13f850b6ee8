"""The configuration objects that make an API server call the webhooks: the sandbox's, and the chart's."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from pumice.api import kinds
from pumice.api.keys import DEFAULT_SCHEDULER_NAME, QOS_LEVEL
from pumice.api.objects import JsonObject
from pumice_admission.hooks import HOOKS, Hook

USUAL_PATHS = (
    *("/jobs/mutate", "/jobs/validate", "/queues/mutate", "/queues/validate", "/podgroups/validate"),
    *("/cronjobs/validate", "/jobflows/validate", "/jobtemplates/validate", "/volcanojobs/validate"),
    *("/hyperjobs/validate", "/hypernodes/validate", "/commands/validate"),
)
"""Those that are on by default. No pod is hooked by these."""

# What `rules.command.commanded_queue` says, in CEL.
_COMMANDS_A_QUEUE = (
    f"has(object.target) && object.target.apiVersion == '{kinds.QUEUE.api_version}'"
    f" && object.target.kind == '{kinds.QUEUE.kind}' && object.target.name != ''"
    " && !has(object.metadata.deletionTimestamp)"
)
OFFLINE_PODS = {
    "name": "offline-pod",
    "expression": f"has(object.metadata.annotations) && '{QOS_LEVEL}' in object.metadata.annotations"
    f" && object.metadata.annotations['{QOS_LEVEL}'] == 'BE'",
}
"""The match condition that narrows /pods/mutate to what --batch-resources needs."""

# This is how long an outage can hold up a pod of another scheduler.
_OTHER_PODS_TIMEOUT_SECONDS = 2


@dataclass(frozen=True)
class ServiceReference:
    """The Service that the webhook's replicas stand behind."""

    namespace: str
    name: str
    port: int = 443


def webhook_configurations(
    server: str | ServiceReference,
    ca_bundle: bytes = b"",
    paths: Iterable[str] = USUAL_PATHS,
    exempt_namespaces: Sequence[str] = ("kube-system",),
    scheduler_names: Sequence[str] = (DEFAULT_SCHEDULER_NAME,),
    *,
    only_offline_pods: bool = False,
) -> list[JsonObject]:
    """One object for each path, for a server behind a Service or at a URL such as https://127.0.0.1:8443.

    Without a PEM `ca_bundle`, the field is left for the server or cert-manager to fill in.
    An object may hold several webhooks. One that has no `namespaceSelector` must not be given any.
    """
    return [
        {
            "apiVersion": hook.configuration_kind.api_version,
            "kind": hook.configuration_kind.kind,
            "metadata": {"name": hook.configuration_name},
            "webhooks": [
                _webhook(hook, server, ca_bundle, exempt_namespaces) | scope
                for scope in _scopes(hook, scheduler_names, only_offline_pods)
            ],
        }
        for hook in (HOOKS[path] for path in paths)
    ]


def encode_bundle(ca_bundle: bytes) -> str:
    return base64.b64encode(ca_bundle).decode()


def _webhook(
    hook: Hook, server: str | ServiceReference, ca_bundle: bytes, exempt_namespaces: Sequence[str]
) -> JsonObject:
    client: JsonObject = (
        {"url": server.rstrip("/") + hook.path}
        if isinstance(server, str)
        else {"service": asdict(server) | {"path": hook.path}}
    )
    webhook: JsonObject = {
        "name": hook.name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": client | ({"caBundle": encode_bundle(ca_bundle)} if ca_bundle else {}),
        "rules": [
            {
                "apiGroups": [hook.kind.group],
                "apiVersions": [hook.kind.version],
                "resources": [hook.kind.plural],
                "operations": list(hook.operations),
            }
        ],
        "failurePolicy": "Fail",
        "matchPolicy": "Equivalent",
        "sideEffects": "None",
        "timeoutSeconds": 10,
    }
    # A Command reaches its Queue from any namespace, so an exempt one would be a way around the check.
    if exempt_namespaces and hook.kind != kinds.COMMAND:
        exempt = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": list(exempt_namespaces)}
        webhook["namespaceSelector"] = {"matchExpressions": [exempt]}
    return webhook


def _scopes(hook: Hook, scheduler_names: Sequence[str], only_offline_pods: bool) -> list[JsonObject]:
    """What sets each webhook of a path apart, so that an outage blocks only what has to be judged."""
    if hook.kind == kinds.COMMAND:
        return [_only_if("commands-a-queue", _COMMANDS_A_QUEUE)]
    if hook.kind != kinds.POD:
        return [{}]
    is_ours = f"has(object.spec.schedulerName) && object.spec.schedulerName in {json.dumps(list(scheduler_names))}"
    ours = _only_if("our-scheduler", is_ours)
    if not hook.mutates:
        return [ours]
    # Resource groups steer pods whatever their scheduler, so the others are sent too, but get in without an answer.
    lenient = {"name": f"others.{hook.name}", "failurePolicy": "Ignore", "timeoutSeconds": _OTHER_PODS_TIMEOUT_SECONDS}
    scopes = [ours, lenient | _only_if("another-scheduler", f"!({is_ours})")]
    for scope in scopes if only_offline_pods else ():
        scope["matchConditions"].append(dict(OFFLINE_PODS))
    return scopes


def _only_if(name: str, expression: str) -> JsonObject:
    return {"matchConditions": [{"name": name, "expression": expression}]}
