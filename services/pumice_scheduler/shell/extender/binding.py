"""The calls around a bind: a gang's consent, the news of allocations, and binding by the extender."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

import orjson

from pumice.kube.errors import ApiError, NotLeader
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.extender.portraits import TaskPortrait
from pumice_scheduler.plugins.extender.questions import Clearance, Committing
from pumice_scheduler.plugins.extender.settings import Protocol, Settings
from pumice_scheduler.shell.extender.bodies import Bodies
from pumice_scheduler.shell.extender.endpoint import Endpoint, for_each
from pumice_scheduler.shell.extender.errors import CallFailed, describe
from pumice_scheduler.shell.extender.replies import Fields
from pumice_scheduler.shell.port import Port

_REFUSED = 400
"""A code after which the binder looks at the pod once, and does not try again."""
_ECHO_SECONDS, _LOOK_SECONDS = 5.0, 0.05


async def consent(endpoint: Endpoint, settings: Settings, bodies: Bodies, topic: Committing) -> dict[Clearance, str]:
    """Why each pod that may not be bound may not. The extender is told to free what it allocated for those."""
    refusals: dict[Clearance, str] = {}
    allocated: list[Clearance] = []
    since = time.monotonic()

    async def allocate(clearance: Clearance) -> None:
        body = orjson.dumps({"task": await bodies.task(pod := topic.pods[clearance])})
        try:
            message = await endpoint.call(settings.verbs.allocate, Protocol.VOLCANO, body, _message, since=since)
        except CallFailed as error:
            if not settings.ignorable:
                refusals[clearance] = describe(error)
        else:
            if message:
                refusals[clearance] = f"the extender refuses to allocate pod {pod.info.key.name}: {message}"
            else:
                allocated.append(clearance)

    await for_each([each for each in topic.pods if each.is_managed and settings.verbs.allocate], allocate)
    if len(refusals) > topic.spare:
        refusals = dict.fromkeys(topic.pods, min(refusals.values())) | refusals
    elif settings.verbs.ready and (why := await _why_not_ready(endpoint, settings, bodies, topic)):
        refusals = dict.fromkeys(topic.pods, why)
    undone = (topic.pods[each]._replace(state=TaskState.PENDING) for each in allocated if each in refusals)
    await deallocate(endpoint, settings, bodies, undone)
    return refusals


async def _why_not_ready(endpoint: Endpoint, settings: Settings, bodies: Bodies, topic: Committing) -> str:
    body, verb = orjson.dumps({"job": await bodies.job(topic.job)}), settings.verbs.ready
    try:
        is_ready = await endpoint.call(verb, Protocol.VOLCANO, body, lambda reply: Fields(reply).get("status", bool))
    except CallFailed as error:
        return "" if settings.ignorable else describe(error)
    return "" if is_ready else "the extender says that the job is not ready"


async def deallocate(endpoint: Endpoint, settings: Settings, bodies: Bodies, tasks: Iterable[TaskPortrait]) -> None:
    """What has happened cannot be refused, so a failure is only counted."""
    since = time.monotonic()

    async def tell(task: TaskPortrait) -> None:
        body = orjson.dumps({"task": await bodies.task(task)})
        with suppress(CallFailed):
            await endpoint.call(settings.verbs.deallocate, Protocol.VOLCANO, body, _message, since=since)

    if settings.verbs.deallocate:
        await for_each(tasks, tell)


def _message(reply: object) -> str:
    return Fields(reply).text("errorMessage")


async def bind(port: Port, endpoint: Endpoint, settings: Settings, pod: PodInfo, node: str) -> None:
    """Raises KubeError, like a bind of our own."""
    if not port.manager.health.is_leader():
        raise NotLeader("the lease is lost")
    body = orjson.dumps({"PodName": pod.key.name, "PodNamespace": pod.key.namespace, "PodUID": pod.uid, "Node": node})
    try:
        message = await endpoint.call(settings.verbs.bind, Protocol.KUBE, body, lambda r: Fields(r).text("Error"))
    except CallFailed as error:
        if not settings.ignorable:
            raise ApiError(_REFUSED, message=describe(error)) from None
        await port.manager.client.bind(pod.key, pod.uid, node)
        return
    if message:
        raise ApiError(_REFUSED, message=f"the extender refuses to bind it: {message}")
    # The engine would count the pod on its node for ever, if the extender only said that it had bound it.
    deadline = time.monotonic() + _ECHO_SECONDS
    while (view := port.caches.pods.get(pod.key)) and view.info.uid == pod.uid and not view.info.node:
        if time.monotonic() > deadline:
            raise ApiError(_REFUSED, message="the extender reported success, but has not bound the pod")
        await asyncio.sleep(_LOOK_SECONDS)
