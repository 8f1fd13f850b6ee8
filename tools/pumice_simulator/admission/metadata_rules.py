"""Kubernetes' rules for names, labels and annotations."""

import re
from collections.abc import Mapping

from pumice.api import kinds
from pumice.api.fields import DNS_LABEL, DNS_SUBDOMAIN
from pumice.api.objects import JsonObject
from pumice_admission.rules.job import name_fault
from pumice_admission.rules.verdict import Finding, Findings
from pumice_simulator.admission.conformance import conform, quoted

_MAX_ANNOTATION_BYTES = 256 * 2**10
_LONGEST_SUBDOMAIN = 253
_SUBDOMAIN = re.compile(DNS_SUBDOMAIN)
_LABEL_SCHEMA = {"type": "string", "maxLength": 63, "pattern": f"^{DNS_LABEL}$"}
_SUBDOMAIN_SCHEMA = {"type": "string", "maxLength": _LONGEST_SUBDOMAIN, "pattern": f"^{DNS_SUBDOMAIN}$"}


def name_faults(kind: kinds.Kind, metadata: JsonObject) -> Findings:
    if kind.group != kinds.ROLE.group:  # roles and bindings may have nearly any name
        schema = _LABEL_SCHEMA if kind in (kinds.NAMESPACE, kinds.SERVICE) else _SUBDOMAIN_SCHEMA
        yield from conform(metadata["name"], schema, "metadata.name")[1].invalid
    if kind.namespaced:
        yield from conform(metadata["namespace"], _LABEL_SCHEMA, "metadata.namespace")[1].invalid


def metadata_faults(metadata: JsonObject, path: str) -> Findings:
    yield from label_faults(metadata.get("labels", {}), f"{path}.labels")
    annotations = metadata.get("annotations", {})
    for key in annotations:
        if fault := key_fault(key.lower()):
            yield Finding(f"{path}.annotations[{key}]", fault)
    if sum(len(key) + len(text.encode()) for key, text in annotations.items()) > _MAX_ANNOTATION_BYTES:
        yield Finding(f"{path}.annotations", f"may have at most {_MAX_ANNOTATION_BYTES} bytes in all")


def label_faults(labels: Mapping[str, str], path: str) -> Findings:
    for key, text in labels.items():
        if fault := key_fault(key):
            yield Finding(f"{path}[{key}]", fault)
        elif text and (fault := name_fault(text)):
            yield Finding(f"{path}[{key}]", f"{quoted(text)} cannot be the value of a label: {fault}")


def key_fault(key: str) -> str | None:
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > _LONGEST_SUBDOMAIN or not _SUBDOMAIN.fullmatch(prefix)):
        return f"{quoted(key)} is not a valid key: what stands before the slash must be a domain such as example.com"
    return f"{quoted(key)} is not a valid key: {fault}" if (fault := name_fault(name)) else None
