"""Reads everything that the checks need, as much of it at once as can be."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from pumice.api import kinds
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.objects import JsonObject, Key
from pumice_cli.doctor.facts import USUAL_NAMESPACE, Facts, Unknown
from pumice_cli.doctor.gathering import admission
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.gathering.services import read_other, read_services
from pumice_cli.doctor.workloads import ADMISSION, AGENT, SCHEDULER, Product, Workload

K = TypeVar("K")
V = TypeVar("V")


async def survey(reader: Reader, namespace: str | None, urls: Sequence[str]) -> Facts:
    # One namespace is listed by itself too, for a caller who may not list all, or a cluster where that takes long.
    everywhere, here, control_plane, webhooks, crds = await asyncio.gather(
        reader.all(kinds.DEPLOYMENT),
        reader.all(kinds.DEPLOYMENT, namespace or USUAL_NAMESPACE),
        reader.all(kinds.POD, "kube-system", "component=kube-scheduler"),
        admission.read_webhooks(reader),
        _each(
            (kind.resource for kind in kinds.CUSTOM_KINDS),
            lambda name: reader.get(kinds.CUSTOM_RESOURCE_DEFINITION, Key("", name)),
        ),
    )
    deployments = here if isinstance(everywhere, Unknown) else everywhere
    workloads = _recognised(deployments) + _recognised(control_plane)[:1]
    namespace = namespace or home_namespace(workloads)
    ours = [each for each in workloads if each.product is Product.PUMICE and each.key.namespace == namespace]
    daemon_sets = await reader.all(kinds.DAEMON_SET, namespace)
    ours += [each for each in _recognised(daemon_sets) if (each.product, each.component) == (Product.PUMICE, AGENT)]
    known_webhooks = [] if isinstance(webhooks, Unknown) else webhooks
    queue_names = {each.flag("--default-queue") or DEFAULT_QUEUE for each in ours if each.component == SCHEDULER}

    services, others, backends, dry_runs, queues = await asyncio.gather(
        read_services(reader, namespace, ours, urls),
        asyncio.gather(*(read_other(reader, each) for each in workloads if each not in ours and each.active)),
        _each(
            {hook.service for hook in known_webhooks if hook.service}, lambda key: admission.read_backend(reader, key)
        ),
        admission.dry_runs(reader, known_webhooks),
        _each(queue_names or [DEFAULT_QUEUE], lambda name: reader.get(kinds.QUEUE, Key("", name))),
    )
    servers = [service for service in services if service.component == ADMISSION]
    return Facts(
        namespace,
        datetime.now(UTC),
        crds=crds,
        services=services,
        others=others,
        here_unknown=deployments if isinstance(deployments, Unknown) else None,
        agent_unknown=daemon_sets if isinstance(daemon_sets, Unknown) else None,
        elsewhere_unknown=next((each for each in (everywhere, control_plane) if isinstance(each, Unknown)), None),
        webhooks=webhooks,
        backends=backends,
        certificates=await admission.serving_certificates(reader, servers, known_webhooks),
        dry_runs=dry_runs,
        default_queues=queues,
    )


def home_namespace(workloads: Iterable[Workload]) -> str:
    """Of several that hold Pumice: one in which it runs, and then the usual one."""
    ranked = sorted(
        (not each.active, each.key.namespace != USUAL_NAMESPACE, each.key.namespace)
        for each in workloads
        if each.product is Product.PUMICE
    )
    return ranked[0][2] if ranked else USUAL_NAMESPACE


def _recognised(listed: list[JsonObject] | Unknown) -> list[Workload]:
    return [] if isinstance(listed, Unknown) else list(filter(None, map(Workload.recognise, listed)))


async def _each(keys: Iterable[K], read: Callable[[K], Awaitable[V]]) -> dict[K, V]:
    listed = list(keys)
    return dict(zip(listed, await asyncio.gather(*map(read, listed)), strict=True))
