"""Has the API server validate pod templates, by creating them as PodTemplates in a dry run."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

import orjson
from prometheus_client import Counter

from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice.kube.client import Client
from pumice.kube.errors import ApiError, KubeError
from pumice_admission.rules.likeness import checked_part
from pumice_admission.rules.trial import Report, read_refusal

# The API server waits 10 s for a review, and reading a large job takes some of that.
DEADLINE_SECONDS = 4.0
MAX_REMEMBERED = 10_000
_LONGEST_REMEMBERED_REPORT = 2_000
# An upgrade of Kubernetes changes what is valid.
_REMEMBER_SECONDS = 600.0
# A review gets only some of the connections, so that small jobs pass a large one.
_AT_ONCE, _AT_ONCE_PER_REVIEW = 32, 8

_OUT_OF_TIME = Report(why_unchecked=f"the API server did not get to it within {DEADLINE_SECONDS:.0f} s")

CHECKS = Counter(
    "pumice_admission_template_checks_total", "Pod templates: tried in a dry run, cached, or unchecked", ["result"]
)
_CACHED, _TRIED, _UNCHECKED = (CHECKS.labels(result) for result in ("cached", "tried", "unchecked"))


class TemplateTrials:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._remembered: OrderedDict[bytes, tuple[float, Report]] = OrderedDict()
        self._under_way: dict[bytes, asyncio.Task[Report]] = {}
        self._connections = asyncio.Semaphore(_AT_ONCE)

    async def reports(self, namespace: str, templates: Sequence[JsonObject]) -> list[Report]:
        """One for each template, within the deadline. What could not be tried says why, and nothing is raised."""
        keys = [_key(namespace, each) for each in templates]
        known = {key: report for key in keys if (report := self._recall(key))}
        _CACHED.inc(len(known))
        if not (untried := {key: each for key, each in zip(keys, templates, strict=True) if key not in known}):
            return [known[key] for key in keys]
        failures: list[Report] = []

        async def work(backlog: Iterator[tuple[bytes, JsonObject]]) -> None:
            # Whatever stopped one dry run would stop thousands more.
            while not failures and (entry := next(backlog, None)):
                known[entry[0]] = report = self._recall(entry[0]) or await self._shared_trial(namespace, *entry)
                if report.why_unchecked:
                    failures.append(report)

        with suppress(TimeoutError):
            async with asyncio.timeout(DEADLINE_SECONDS):
                backlog = iter(untried.items())
                await asyncio.gather(*(work(backlog) for _ in range(min(len(untried), _AT_ONCE_PER_REVIEW))))
        fallback = Report(why_unchecked=failures[0].why_unchecked) if failures else _OUT_OF_TIME
        _UNCHECKED.inc(sum(bool(known.get(key, fallback).why_unchecked) for key in untried))
        return [known.get(key, fallback) for key in keys]

    def _recall(self, key: bytes) -> Report | None:
        expiry, report = self._remembered.get(key, (0.0, None))
        if expiry <= time.monotonic():
            return None
        self._remembered.move_to_end(key)
        return report

    def _remember(self, key: bytes, report: Report) -> None:
        if not report.why_unchecked and len(repr(report)) <= _LONGEST_REMEMBERED_REPORT:
            self._remembered[key] = (time.monotonic() + _REMEMBER_SECONDS, report)
            self._remembered.move_to_end(key)
            if len(self._remembered) > MAX_REMEMBERED:
                self._remembered.popitem(last=False)

    async def _shared_trial(self, namespace: str, key: bytes, template: JsonObject) -> Report:
        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(self._trial(namespace, key, template))
        # The review that started it may give up before others that wait for it.
        return await asyncio.shield(self._under_way[key])

    async def _trial(self, namespace: str, key: bytes, template: JsonObject) -> Report:
        report = Report()
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), self._connections:
                report = await self._dry_run(namespace, template, "Strict")
                if report.unknown:  # they hide every other fault
                    report = replace(await self._dry_run(namespace, template, "Ignore"), unknown=report.unknown)
        except TimeoutError:
            return replace(report, why_unchecked=_OUT_OF_TIME.why_unchecked)
        except KubeError as error:
            return replace(report, why_unchecked=f"a dry run as a PodTemplate failed: {error}")
        finally:
            del self._under_way[key]
        _TRIED.inc()
        self._remember(key, report)
        return report

    async def _dry_run(self, namespace: str, template: JsonObject, validation: str) -> Report:
        body = {"metadata": {"generateName": "pumice-dry-run-", "namespace": namespace}, "template": template}
        try:
            await self._client.submit(kinds.POD_TEMPLATE, body, query={"dryRun": "All", "fieldValidation": validation})
        except ApiError as error:
            if (report := read_refusal(template, error.message, error.causes)) is None:
                raise
            return report
        return Report()


def _key(namespace: str, template: JsonObject) -> bytes:
    return sha256(orjson.dumps([namespace, checked_part(template)], option=orjson.OPT_SORT_KEYS)).digest()
