"""Finds the replicas of each service, and reads what belongs to it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pumice.api import kinds
from pumice.api.objects import Key
from pumice.api.rights import RIGHTS
from pumice_cli.doctor.facts import ConfigurationFile, Readyz, Replica, Service, Unknown
from pumice_cli.doctor.gathering import leases, readyz
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.gathering.reviews import lacking_rights
from pumice_cli.doctor.workloads import ADMISSION, ALL_COMPONENTS, COMPONENTS, SCHEDULER, Product, Workload, is_ready
from pumice_sandbox.health_record import HEALTH_RECORD, readyz_urls

_NAME_KEPT = 58  # of its owner's, in a generated name
_MOST_ASKED = 20  # the agent has a pod on every node
_NOT_ASKED = Unknown(f"at most {_MOST_ASKED} pods are asked, the unready ones first")
_CONFIGURATION_FLAGS = {
    (Product.PUMICE, SCHEDULER): "--scheduler-conf",
    (Product.PUMICE, ADMISSION): "--admission-conf",
    (Product.KUBERNETES, SCHEDULER): "--config",
}


async def read_services(
    reader: Reader, namespace: str, workloads: Sequence[Workload], urls: Sequence[str]
) -> list[Service]:
    """At least one for each component, even if nothing of it was found."""
    deployed, outside = await asyncio.gather(
        asyncio.gather(*(_deployed(reader, workload) for workload in workloads)), _outside(reader, namespace, urls)
    )
    services = [*deployed, *outside]
    absent = [name for name in COMPONENTS if all(service.component != name for service in services)]
    services += await asyncio.gather(*(_absent(reader, name, workloads) for name in absent))
    services.sort(key=lambda service: (*ALL_COMPONENTS, "").index(service.component))
    return await asyncio.gather(*(_complete(reader, namespace, service) for service in services))


async def read_other(reader: Reader, workload: Workload) -> Service:
    """A scheduler or controller that is not part of the installation."""
    configuration = await _configuration(reader, workload) if workload.product is Product.KUBERNETES else None
    return Service(workload.component, workload, configuration=configuration)


async def _deployed(reader: Reader, workload: Workload) -> Service:
    pods = await reader.pods(workload.key.namespace, workload.raw["spec"]["selector"])
    if isinstance(pods, Unknown):
        return Service(workload.component, workload, pods_unknown=pods)
    # Two releases in one namespace have the same selector, but a pod is named after its Deployment.
    pods = [pod for pod in pods if Key.of(pod).name.startswith(workload.key.name[:_NAME_KEPT])]
    asked = sorted(pods, key=is_ready)[:_MOST_ASKED]
    answers = await asyncio.gather(*(readyz.from_pod(reader, workload, pod) for pod in asked))
    reports = dict(zip(map(Key.of, asked), answers, strict=True))
    replicas = [Replica(Key.of(pod).name, reports.get(Key.of(pod), _NOT_ASKED), pod) for pod in pods]
    return Service(workload.component, workload, replicas)


async def _absent(reader: Reader, component: str, siblings: Sequence[Workload]) -> Service:
    """A Deployment that was deleted leaves its ServiceAccount behind. One that the chart leaves out has none."""
    for sibling in siblings:
        release = sibling.raw["metadata"].get("labels", {}).get("app.kubernetes.io/instance")
        if sibling.account.name == f"{release}-{sibling.component}":
            account = await reader.get(kinds.SERVICE_ACCOUNT, Key(sibling.key.namespace, f"{release}-{component}"))
            return Service(component, switched_off=account is None)
    return Service(component)


async def _outside(reader: Reader, namespace: str, urls: Sequence[str]) -> list[Service]:
    """Processes count as replicas of one service if they do the same work under the same Lease."""
    components = dict.fromkeys(urls, "") | dict(await _recorded_by_sandbox(reader, namespace))
    reports = await asyncio.gather(*(readyz.from_url(reader, url) for url in components))
    groups: dict[tuple[str, object], list[Replica]] = {}
    for (url, component), report in zip(components.items(), reports, strict=True):
        work: tuple[str, object] = component, None
        if isinstance(report, Readyz):
            work = report.program.removeprefix("pumice-"), (report.scheduler_names, report.leadership.lease)
        groups.setdefault(work, []).append(Replica(url, report))
    return [Service(component, replicas=replicas) for (component, _), replicas in groups.items()]


async def _recorded_by_sandbox(reader: Reader, namespace: str) -> Mapping[str, str]:
    """Components by URL."""
    record = await reader.get(kinds.CONFIG_MAP, Key(namespace, HEALTH_RECORD))
    urls = readyz_urls(record, reader.server) if isinstance(record, dict) else {}
    return {url: component for component, url in urls.items() if component in ALL_COMPONENTS}


async def _complete(reader: Reader, namespace: str, service: Service) -> Service:
    lease_key = service.lease_key
    if not service.found and service.component != ADMISSION:  # the Lease tells of one that runs out of our sight
        lease_key = Key(namespace, RIGHTS[service.component].own_name)
    observing = asyncio.create_task(leases.observe(reader, lease_key, service)) if lease_key else None
    if workload := service.workload:
        lacking, configuration = await asyncio.gather(
            lacking_rights(reader, service, workload), _configuration(reader, workload)
        )
        service = replace(service, lacking=lacking, configuration=configuration)
    return replace(service, lease=await observing) if observing else service


async def _configuration(reader: Reader, workload: Workload) -> ConfigurationFile | None:
    flag = _CONFIGURATION_FLAGS.get((workload.product, workload.component))
    place = workload.mounted_file(flag, "configMap") if flag else None
    if not place:
        return None
    found = await reader.get(kinds.CONFIG_MAP, place.source)
    return ConfigurationFile(place, found.get("data", {}).get(place.entry) if isinstance(found, dict) else found)
