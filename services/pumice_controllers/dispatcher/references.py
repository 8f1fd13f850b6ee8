"""The objects that a job's pods name. Templates are stored as written, so any part may have any shape."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeGuard

from pumice.api.fields import DNS_SUBDOMAIN
from pumice.api.kinds import CONFIG_MAP, SECRET, Kind
from pumice.api.objects import JsonObject
from pumice_controllers.job.views import JobView

_NAME = re.compile(DNS_SUBDOMAIN)
_MAX_NAME_LENGTH = 253


class Reference(NamedTuple):
    kind: Kind
    name: str
    optional: bool
    account: str
    """The service account of the pods that name it."""


def references(job: JobView) -> list[Reference]:
    """Of ConfigMaps and Secrets, which are all in the job's own namespace. Not those that the member makes itself."""
    made_there = {(CONFIG_MAP, "kube-root-ca.crt")}
    made_there |= {
        (kind, f"{job.key.name}-{plugin}")
        for kind, plugin in ((CONFIG_MAP, "svc"), (SECRET, "ssh"))
        if plugin in job.spec.plugins
    }
    found = []
    for task in job.spec.tasks:
        spec = _map(task.template.get("spec"))
        for kind, name, optional in _named_in(spec):
            if is_name(name) and (kind, name) not in made_there:
                found.append(Reference(kind, name, optional is True, _account(spec)))
    return list(dict.fromkeys(found))


def priority_classes(job: JobView) -> list[str]:
    names = (_map(task.template.get("spec")).get("priorityClassName") for task in job.spec.tasks)
    return list(dict.fromkeys(name for name in (job.spec.priority_class_name, *names) if name and is_name(name)))


def accounts(job: JobView) -> list[str]:
    return list(dict.fromkeys(_account(_map(task.template.get("spec"))) for task in job.spec.tasks))


def _account(spec: JsonObject) -> str:
    account = spec.get("serviceAccountName") or spec.get("serviceAccount")
    return account if is_name(account) else "default"


def is_name(name: Any) -> TypeGuard[str]:
    return isinstance(name, str) and len(name) <= _MAX_NAME_LENGTH and bool(_NAME.fullmatch(name))


def _named_in(spec: JsonObject) -> Iterator[tuple[Kind, Any, Any]]:
    def either(holder: Any, config_map: str, secret: str) -> Iterator[tuple[Kind, Any, Any]]:
        for kind, field in ((CONFIG_MAP, config_map), (SECRET, secret)):
            source = _map(_map(holder).get(field))
            yield kind, source.get("secretName") or source.get("name"), source.get("optional")

    for pull_secret in _maps(spec.get("imagePullSecrets")):
        yield SECRET, pull_secret.get("name"), True
    for volume in _maps(spec.get("volumes")):
        for holder in (volume, *_maps(_map(volume.get("projected")).get("sources"))):
            yield from either(holder, "configMap", "secret")
        for driver in map(_map, volume.values()):
            yield SECRET, _map(driver.get("secretRef") or driver.get("nodePublishSecretRef")).get("name"), False
        yield SECRET, _map(volume.get("azureFile")).get("secretName"), False
    for container in (*_maps(spec.get("initContainers")), *_maps(spec.get("containers"))):
        for source in _maps(container.get("envFrom")):
            yield from either(source, "configMapRef", "secretRef")
        for variable in _maps(container.get("env")):
            yield from either(variable.get("valueFrom"), "configMapKeyRef", "secretKeyRef")


def _map(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _maps(value: Any) -> list[JsonObject]:
    return [_map(item) for item in value] if isinstance(value, list) else []
