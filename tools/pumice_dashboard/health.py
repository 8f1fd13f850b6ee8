"""How the three services are, judged by their Deployments and Leases and by whether the webhook answers.

The sandbox has neither Deployments nor Leases, so there each service is asked itself.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import TypeAlias

import aiohttp

from pumice.api.kinds import CONFIG_MAP, DEPLOYMENT, LEASE, QUEUE, VALIDATING_WEBHOOKS
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import ApiError, Forbidden, NotFound
from pumice_dashboard.viewer import Viewer
from pumice_insight.units import span
from pumice_sandbox.health_record import HEALTH_RECORD, readyz_urls
from pumice_scheduler.engine.clock import moment

HEALTHY, DEGRADED, DOWN, UNKNOWN = "Healthy", "Degraded", "Down", "Unknown"

Sign: TypeAlias = tuple[str, str]
"""A state, and the observation behind it."""

_USUAL_NAMESPACE = "volcano-system"
_CLOCK_SKEW_SECONDS = 15
_READYZ_SECONDS = 5


@dataclass(frozen=True)
class Service:
    name: str
    duty: str
    app: str
    lease: str = ""


@dataclass(frozen=True)
class Health:
    service: Service
    signs: list[Sign]

    @property
    def state(self) -> str:
        states = {state for state, _ in self.signs}
        return next((state for state in (DOWN, DEGRADED, HEALTHY) if state in states), UNKNOWN)


SERVICES = (
    Service("Scheduler", "Admits jobs to their queues and places their pods", "volcano-scheduler", "volcano"),
    Service("Controllers", "Make each job's pods and follow them", "volcano-controller", "vc-controller-manager"),
    Service("Admission", "Checks jobs and queues as they are submitted", "volcano-admission"),
)


async def read_health(viewer: Viewer) -> list[Health]:
    deployments = await _deployments(viewer.client)
    in_sandbox = {} if deployments else await _sandbox_urls(viewer.client)

    async def health(service: Service) -> Health:
        if url := in_sandbox.get(service.name.lower()):
            return Health(service, [await _readyz(url)])
        own = [each for each in deployments or () if each["metadata"]["labels"]["app"] == service.app]
        signs = [deployment_sign(each) for each in own]
        if not own:
            absent = "You may not list its Deployment." if deployments is None else "It has no Deployment here."
            signs.append((UNKNOWN, absent))
        if service.lease:
            signs.append(await _lease(viewer.client, lease_key(service, own[0] if own else None)))
        else:
            signs.append(await _webhook(viewer))
        return Health(service, signs)

    return list(await asyncio.gather(*map(health, SERVICES)))


def deployment_sign(deployment: JsonObject) -> Sign:
    wanted, ready = deployment["spec"].get("replicas", 1), (deployment.get("status") or {}).get("readyReplicas", 0)
    state = DOWN if not ready else DEGRADED if ready < wanted else HEALTHY
    return state, f"Deployment {Key.of(deployment)} has {ready} of {wanted} replicas ready."


def lease_key(service: Service, deployment: JsonObject | None) -> Key:
    containers = deployment["spec"]["template"]["spec"]["containers"] if deployment else ()
    flags = dict(word.partition("=")[::2] for each in containers for word in each.get("args") or ())
    namespace = flags.get("--lock-object-namespace") or flags.get("--leader-elect-resource-namespace")
    return Key(namespace or _USUAL_NAMESPACE, flags.get("--leader-elect-resource-name") or service.lease)


def lease_sign(lease: JsonObject, now: float) -> Sign:
    spec = lease.get("spec") or {}
    if not (holder := spec.get("holderIdentity")):
        return DOWN, f"Nobody holds the Lease {Key.of(lease)}."
    leader, silence = holder.rpartition("_")[0] or holder, now - moment(spec.get("renewTime"))
    if silence > spec.get("leaseDurationSeconds", 0) + _CLOCK_SKEW_SECONDS:
        return DOWN, f"{leader} has not renewed the Lease {Key.of(lease)} for {span(silence)}."
    return HEALTHY, f"{leader} leads, and renewed its Lease {span(silence)} ago."


async def _deployments(client: Client) -> list[JsonObject] | None:
    selector = f"app in ({','.join(service.app for service in SERVICES)})"
    for namespace in ("", _USUAL_NAMESPACE):
        try:
            return await client.list(DEPLOYMENT, namespace, label_selector=selector)
        except Forbidden:
            continue
    return None


async def _sandbox_urls(client: Client) -> dict[str, str]:
    try:
        return readyz_urls(await client.get(CONFIG_MAP, Key(_USUAL_NAMESPACE, HEALTH_RECORD)), client.server)
    except (Forbidden, NotFound):
        return {}


async def _readyz(url: str) -> Sign:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_READYZ_SECONDS)) as http,
            http.get(url, allow_redirects=False) as response,
        ):
            is_ready = response.status == 200
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return DOWN, "Its process in the sandbox does not answer."
    return (HEALTHY, "Its process in the sandbox is ready.") if is_ready else (DOWN, "Its process is not ready.")


async def _lease(client: Client, key: Key) -> Sign:
    try:
        return lease_sign(await client.get(LEASE, key), time.time())
    except Forbidden:
        return UNKNOWN, f"You may not read the Lease {key}."
    except NotFound:
        return UNKNOWN, f"There is no Lease {key}: it has never run, or runs without an election."


async def _webhook(viewer: Viewer) -> Sign:
    """A dry run stores nothing, and passes through the webhook all the same."""
    if not await viewer.may("create", QUEUE) or not await viewer.may("list", VALIDATING_WEBHOOKS):
        return UNKNOWN, "Testing its webhook takes the rights to create queues and to list webhook configurations."
    hooks = (hook for each in await viewer.client.list(VALIDATING_WEBHOOKS) for hook in each.get("webhooks") or ())
    if not any(QUEUE.plural in rule["resources"] for hook in hooks for rule in hook.get("rules") or ()):
        return UNKNOWN, "No webhook is registered for queues."
    probe = {"apiVersion": QUEUE.api_version, "kind": QUEUE.kind, "metadata": {"generateName": "health-"}, "spec": {}}
    try:
        await viewer.client.create(QUEUE, probe, query={"dryRun": "All"})
    except ApiError as error:
        return (DOWN if error.code >= 500 else UNKNOWN), f"A dry run of a new queue failed: {error}"
    return HEALTHY, "A dry run of a new queue passed its webhook."
