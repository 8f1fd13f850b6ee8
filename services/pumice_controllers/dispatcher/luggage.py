"""Reads from the hub what a job needs on a member."""

from dataclasses import dataclass, field

from pumice.api import kinds
from pumice.api.keys import parse_bool
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import Forbidden
from pumice_controllers.dispatcher.hub import Hub, fetch
from pumice_controllers.dispatcher.references import Reference, accounts, priority_classes, references
from pumice_controllers.dispatcher.views import lineage
from pumice_controllers.job.views import JobView

MAX_OBJECTS = 100
_ACCOUNT_TOKEN = "kubernetes.io/service-account-token"
_ENFORCES_SECRETS = "kubernetes.io/enforce-mountable-secrets"

Item = tuple[kinds.Kind, JsonObject]


class Refused(Exception):
    """The job cannot be sent to this member now. The text says why, and holds nothing of a Secret's content."""


@dataclass(repr=False)
class Luggage:
    ground: list[Item] = field(default_factory=list)
    """What must exist before the job can be created, in order."""
    mounted: list[Item] = field(default_factory=list)


async def pack(hub: Hub, job: JobView) -> Luggage:
    """Raises Refused."""
    classes, named = priority_classes(job), references(job)
    users = [name for name in accounts(job) if name != "default" or any(each.kind is kinds.SECRET for each in named)]
    if (count := len(classes) + len(named) + len(users)) > MAX_OBJECTS:
        what = "ConfigMaps, Secrets, ServiceAccounts and PriorityClasses"
        raise Refused(f"the job names {count} {what}, and the limit is {MAX_OBJECTS}")
    queues = [terms.name for terms in reversed(lineage(job.spec.queue, hub.queue_terms()))]
    luggage = Luggage()
    try:
        for kind, names in (
            (kinds.NAMESPACE, [job.key.namespace]),
            (kinds.QUEUE, queues),
            (kinds.PRIORITY_CLASS, classes),
        ):
            for name in names:
                if raw := await fetch(hub.client, kind, Key("", name)):
                    luggage.ground.append((kind, raw))
        # No pod is ever made on the hub, so what its admission would refuse is refused here.
        known = {name: await _account(hub, Key(job.key.namespace, name)) for name in users}
        read: dict[tuple[kinds.Kind, str], JsonObject | None] = {}
        for reference in named:
            kind, name = reference.kind, reference.name
            if kind is kinds.SECRET:
                _check_mountable(hub, job.key.namespace, reference, known[reference.account])
            if (kind, name) not in read:
                read[kind, name] = await fetch(hub.client, kind, Key(job.key.namespace, name))
            if (raw := read[kind, name]) is None and not reference.optional:
                raise Refused(f"{kind.kind} {name} does not exist on the hub")
            if raw and raw.get("type") == _ACCOUNT_TOKEN:
                raise Refused(f"Secret {name} is a service account's token for the hub, and is never copied")
    except Forbidden as error:
        raise Refused(f"the dispatcher cannot read what the job needs: {error}") from None
    luggage.mounted = [(kind, raw) for (kind, _), raw in read.items() if raw]
    return luggage


async def _account(hub: Hub, key: Key) -> JsonObject | None:
    if (account := await fetch(hub.client, kinds.SERVICE_ACCOUNT, key)) is None and key.name != "default":
        raise Refused(f"ServiceAccount {key.name} does not exist on the hub, so its namesake on a member is not used")
    return account


def _check_mountable(hub: Hub, namespace: str, secret: Reference, account: JsonObject | None) -> None:
    if namespace == hub.install_namespace:
        raise Refused(f"Secret {secret.name} is in {namespace}, whose Secrets are never copied")
    if account and parse_bool((account["metadata"].get("annotations") or {}).get(_ENFORCES_SECRETS, "")):
        listed = (*(account.get("secrets") or ()), *(account.get("imagePullSecrets") or ()))
        if all(entry.get("name") != secret.name for entry in listed):
            raise Refused(f"ServiceAccount {secret.account} does not let its pods mount Secret {secret.name}")
