"""The questions about jobs, queues and victims."""

import time

import orjson

from pumice.api.objects import JsonObject
from pumice_scheduler.plugins.extender.portraits import TaskPortrait
from pumice_scheduler.plugins.extender.questions import Admitting, Evicting, Overuse
from pumice_scheduler.plugins.extender.settings import Protocol, Settings
from pumice_scheduler.shell.extender import replies
from pumice_scheduler.shell.extender.bodies import Bodies
from pumice_scheduler.shell.extender.endpoint import Endpoint, for_each
from pumice_scheduler.shell.extender.errors import CallFailed
from pumice_scheduler.shell.extender.replies import Fields


async def admission_vote(endpoint: Endpoint, settings: Settings, bodies: Bodies, topic: Admitting) -> int:
    body = orjson.dumps({"job": await bodies.job(topic.job)})
    return await endpoint.call(settings.verbs.enqueueable, Protocol.VOLCANO, body, replies.vote)


async def is_overused(endpoint: Endpoint, settings: Settings, bodies: Bodies, topic: Overuse) -> bool:
    body = orjson.dumps({"queue": await bodies.queue(topic.queue)})
    verb = settings.verbs.overused
    return await endpoint.call(verb, Protocol.VOLCANO, body, lambda reply: Fields(reply).get("overused", bool))


async def victims(endpoint: Endpoint, settings: Settings, bodies: Bodies, topic: Evicting) -> set[str] | None:
    if topic.protocol is Protocol.KUBE:
        body = orjson.dumps(await _proposal(settings, bodies, topic))
        chosen = await endpoint.call(topic.verb, Protocol.KUBE, body, replies.kube_victims)
        return chosen & {task.info.uid for tasks in topic.by_node.values() for task in tasks}
    evictor, since = await bodies.task(topic.evictor), time.monotonic()
    allowed: set[str] = set()
    has_a_say = False

    async def ask_about(tasks: list[TaskPortrait]) -> None:
        nonlocal has_a_say
        body = orjson.dumps({"evictor": evictor, "evictees": [await bodies.task(task) for task in tasks]})
        try:
            chosen = await endpoint.call(topic.verb, Protocol.VOLCANO, body, replies.volcano_victims, since=since)
        except CallFailed:
            if not settings.ignorable:
                raise
            chosen = None
        has_a_say |= chosen is not None
        allowed.update(task.info.uid for task in tasks if chosen is None or task.info.uid in chosen)

    await for_each(topic.by_node.values(), ask_about)
    return allowed if has_a_say else None


async def _proposal(settings: Settings, bodies: Bodies, topic: Evicting) -> JsonObject:
    by_node = {
        node: {
            "Pods": [{"UID": task.info.uid} if settings.caches_nodes else await bodies.pod(task) for task in tasks],
            "NumPDBViolations": 0,
        }
        for node, tasks in topic.by_node.items()
    }
    whole, meta = (None, by_node) if settings.caches_nodes else (by_node, None)
    return {"Pod": await bodies.pod(topic.evictor), "NodeNameToVictims": whole, "NodeNameToMetaVictims": meta}
