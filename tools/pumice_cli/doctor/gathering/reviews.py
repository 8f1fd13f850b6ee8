"""Asks the API server which of its rights a service's account lacks."""

from collections.abc import Iterator
from dataclasses import replace

from pumice.api.objects import Key
from pumice_cli.doctor.facts import Need, Service, Unknown
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.workloads import AGENT, RIGHTS_OF, Workload
from pumice_sandbox.tasks import for_each

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


def needs(service: Service, workload: Workload) -> Iterator[Need]:
    rights = RIGHTS_OF[service.component]
    yield from (Need(right, name=name) for right in rights.cluster for name in right.names or [""])
    if own := _own_object(service, workload):
        for right in rights.namespace:
            names = [own.name] if right.own_only else right.names or [""]
            yield from (Need(right, own.namespace, name) for name in names)


def _own_object(service: Service, workload: Workload) -> Key | None:
    """Its Secret, ConfigMap or Lease."""
    if secret := workload.flag("--certificate-secret"):
        return Key(workload.flag("--webhook-namespace") or workload.key.namespace, secret)
    if service.component == AGENT:
        return Key(workload.key.namespace, RIGHTS_OF[AGENT].own_name)
    return service.lease_key


async def lacking_rights(reader: Reader, service: Service, workload: Workload) -> list[Need] | Unknown:
    wanted = list(needs(service, workload))
    refused: set[tuple[Need, str]] = set()

    async def review(question: tuple[Need, str]) -> None:
        if not await _allowed(reader, workload.account, *question):
            refused.add(question)

    failure = await reader.attempt(for_each([(need, verb) for need in wanted for verb in need.right.verbs], review, 8))
    if failure:
        return failure
    return [
        replace(need, right=replace(need.right, verbs=verbs))
        for need in wanted
        if (verbs := tuple(verb for verb in need.right.verbs if (need, verb) in refused))
    ]


async def _allowed(reader: Reader, account: Key, need: Need, verb: str) -> bool:
    resource, _, subresource = need.right.resource.partition("/")
    spec = {
        "user": f"system:serviceaccount:{account.namespace}:{account.name}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{account.namespace}", "system:authenticated"],
        "resourceAttributes": {
            "verb": verb,
            "group": need.right.group,
            "resource": resource,
            "subresource": subresource,
            "namespace": need.namespace,
            "name": need.name,
        },
    }
    answer = await reader.client.request("POST", _REVIEWS, {"spec": spec})
    return bool(answer["status"]["allowed"])
