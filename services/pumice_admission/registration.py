"""The configuration objects that make an API server call the webhooks."""

import base64
from collections.abc import Iterable, Sequence

from pumice.api.objects import JsonObject
from pumice_admission.hooks import HOOKS, Hook

USUAL_PATHS = (
    *("/jobs/mutate", "/jobs/validate", "/queues/mutate", "/queues/validate", "/podgroups/validate"),
    *("/cronjobs/validate", "/jobflows/validate", "/jobtemplates/validate", "/volcanojobs/validate"),
    "/hypernodes/validate",
)
"""No pod is hooked by these, so an outage of the webhook stops no other workload."""


def webhook_configurations(
    url: str,
    ca_bundle: bytes,
    paths: Iterable[str] = USUAL_PATHS,
    exempt_namespaces: Sequence[str] = ("kube-system",),
) -> list[JsonObject]:
    """One object for each path, for a server at `url` (such as https://127.0.0.1:8443) that the PEM bundle signs."""
    return [_configuration(HOOKS[path], url.rstrip("/"), ca_bundle, exempt_namespaces) for path in paths]


def encode_bundle(ca_bundle: bytes) -> str:
    return base64.b64encode(ca_bundle).decode()


def _configuration(hook: Hook, url: str, ca_bundle: bytes, exempt_namespaces: Sequence[str]) -> JsonObject:
    webhook: JsonObject = {
        "name": hook.name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url + hook.path, "caBundle": encode_bundle(ca_bundle)},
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
    if exempt_namespaces:
        exempt = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": list(exempt_namespaces)}
        webhook["namespaceSelector"] = {"matchExpressions": [exempt]}
    return {
        "apiVersion": hook.configuration_kind.api_version,
        "kind": hook.configuration_kind.kind,
        "metadata": {"name": hook.configuration_name},
        "webhooks": [webhook],
    }
