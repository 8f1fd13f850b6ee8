"""Asks for a gang's filter results and scores, in whichever protocol the extender turns out to speak."""

import time
from collections.abc import Sequence
from functools import partial

import orjson

from pumice.api.kinds import NODE
from pumice.api.objects import JsonObject, Key
from pumice_scheduler.plugins.extender.portraits import TaskPortrait
from pumice_scheduler.plugins.extender.questions import Judgement, Placing
from pumice_scheduler.plugins.extender.settings import Protocol, Settings
from pumice_scheduler.shell.extender import replies
from pumice_scheduler.shell.extender.bodies import Bodies
from pumice_scheduler.shell.extender.endpoint import MOST_BYTES, Endpoint, for_each
from pumice_scheduler.shell.extender.errors import CallFailed, NoContact, Objected, describe
from pumice_scheduler.shell.extender.replies import Refused

VOLCANO, KUBE = Protocol.VOLCANO, Protocol.KUBE


class Placer:
    """Serves one question."""

    def __init__(self, endpoint: Endpoint, settings: Settings, bodies: Bodies, topic: Placing) -> None:
        self._endpoint, self._settings, self._bodies, self._topic = endpoint, settings, bodies, topic
        self._verbs = settings.verbs
        self._protocol = VOLCANO
        self._is_in_doubt = False
        """Whether a call has failed in a way that the wrong protocol would explain."""
        self._since = time.monotonic()

    async def judge(self) -> dict[str, Judgement]:
        """Empty if it has to be asked again, with the nodes that Volcano's protocol needs."""
        endpoint, verbs = self._endpoint, [verb for verb in (self._verbs.predicate, self._verbs.prioritize) if verb]
        if not verbs:
            return {task.info.uid: Judgement() for task, _ in self._topic.pods}
        if self._topic.nodes is None and endpoint.protocol is not KUBE:
            return {}
        used = endpoint.protocol = endpoint.protocol or await self._find_protocol(verbs[:1]) or VOLCANO
        judgements = await self._judge_in(used)
        if not self._is_in_doubt or endpoint.server.protocol:
            return judgements
        # Or else an ignorable extender would be passed over, only because it was misunderstood.
        try:
            found = endpoint.protocol = await self._find_protocol(verbs)
        except NoContact:
            return judgements
        if found is not KUBE and self._topic.nodes is None:
            return {}
        return await self._judge_in(found) if found and found is not used else judgements

    async def _judge_in(self, protocol: Protocol) -> dict[str, Judgement]:
        self._protocol = protocol
        judgements: dict[str, Judgement] = {}
        distinct: dict[Judgement, Judgement] = {}

        async def judge_pod(pod: tuple[TaskPortrait, tuple[str, ...]]) -> None:
            judgement = await self._judge_pod(*pod)
            judgements[pod[0].info.uid] = distinct.setdefault(judgement, judgement)

        await for_each(self._topic.pods, judge_pod)
        return judgements

    async def _judge_pod(self, task: TaskPortrait, names: tuple[str, ...]) -> Judgement:
        refused: dict[str, Refused] = {}
        scores: dict[str, float] = {}
        try:
            refused = await self._filter(task, names) if self._verbs.predicate else {}
        except CallFailed as error:
            if failure := self._failure(error):
                return failure
        passed = [name for name in names if name not in refused]
        try:
            scores = await self._score(task, passed) if self._verbs.prioritize and passed else {}
        except CallFailed as error:
            if failure := self._failure(error):
                return failure
        weighted = frozenset((name, scores[name] * self._settings.weight) for name in passed if scores.get(name))
        return Judgement(frozenset(passed), replies.objections(refused), weighted)

    def _failure(self, error: CallFailed) -> Judgement | None:
        if isinstance(error, NoContact):
            self._endpoint.protocol = self._endpoint.server.protocol  # another server may take its place
        else:
            self._is_in_doubt = True
        if self._settings.ignorable and not isinstance(error, Objected):
            return None
        return Judgement(frozenset(), error=describe(error))

    async def _filter(self, task: TaskPortrait, names: tuple[str, ...]) -> dict[str, Refused]:
        verb = self._verbs.predicate
        if self._protocol is KUBE:
            body = orjson.dumps(await self._kube_body(task, names))
            # It may return all the nodes that it was sent.
            read = partial(replies.kube_filter, asked=names)
            return await self._endpoint.call(verb, KUBE, body, read, MOST_BYTES + 2 * len(body), self._since)
        refused: dict[str, Refused] = {}
        failures: dict[str, CallFailed] = {}

        async def ask_about(name: str) -> None:
            body = orjson.dumps(await self._volcano_body(task, name))
            try:
                if why := await self._endpoint.call(verb, VOLCANO, body, replies.volcano_predicate, since=self._since):
                    refused[name] = why
            except CallFailed as error:
                failures[name] = error

        await for_each(names, ask_about)
        if len(failures) == len(names):
            raise failures[names[0]]
        if not self._settings.ignorable:
            refused |= {name: Refused(f"it failed: {error}", True) for name, error in failures.items()}
        return refused

    async def _score(self, task: TaskPortrait, names: Sequence[str]) -> dict[str, float]:
        read = replies.kube_scores if self._protocol is KUBE else replies.volcano_scores
        body = orjson.dumps(await self._scoring_body(self._protocol, task, names))
        return await self._endpoint.call(self._verbs.prioritize, self._protocol, body, read, since=self._since)

    async def _volcano_body(self, task: TaskPortrait, name: str) -> JsonObject:
        assert self._topic.nodes is not None
        return {"task": await self._bodies.task(task), "node": await self._bodies.node(self._topic.nodes[name])}

    async def _kube_body(self, task: TaskPortrait, names: Sequence[str]) -> JsonObject:
        pod = await self._bodies.pod(task)
        if self._settings.caches_nodes:
            return {"Pod": pod, "Nodes": None, "NodeNames": names}
        items = [await self._bodies.objects.whole(NODE, Key("", name)) for name in names]
        return {"Pod": pod, "Nodes": {"metadata": {}, "items": items}, "NodeNames": None}

    async def _scoring_body(self, protocol: Protocol, task: TaskPortrait, names: Sequence[str]) -> JsonObject:
        if protocol is KUBE:
            return await self._kube_body(task, names)
        assert self._topic.nodes is not None
        nodes = [await self._bodies.node(self._topic.nodes[name]) for name in names]
        return {"task": await self._bodies.task(task), "nodes": nodes}

    async def _find_protocol(self, verbs: list[str]) -> Protocol | None:
        """Asks about one pod and one node, and goes by the form of the answer, which is not used otherwise."""
        for verb in verbs:
            is_filter = verb == self._verbs.predicate
            for protocol, body in await self._probes(is_filter=is_filter):
                read = (
                    partial(replies.protocol_of_filter, asked_in=protocol) if is_filter else replies.protocol_of_scores
                )
                try:
                    if found := await self._endpoint.call(verb, protocol, orjson.dumps(body), read):
                        return found
                    break
                except NoContact:
                    raise
                except CallFailed:
                    continue
        return None

    async def _probes(self, *, is_filter: bool) -> list[tuple[Protocol, JsonObject]]:
        """The likeliest first. Only a filter's request can be in both forms at once: `nodes` clashes with `Nodes`."""
        task, names = self._topic.pods[0]
        is_kube_likely, kube = self._endpoint.server.likely is KUBE, await self._kube_body(task, names[:1])
        if self._topic.nodes is None:
            return [(KUBE, kube)]
        if not is_filter:
            probes = [(VOLCANO, await self._scoring_body(VOLCANO, task, names[:1])), (KUBE, kube)]
            return probes[::-1] if is_kube_likely else probes
        volcano = await self._volcano_body(task, names[0])
        return [*([(KUBE, volcano | kube)] if is_kube_likely else []), (VOLCANO, volcano), (KUBE, kube)]
