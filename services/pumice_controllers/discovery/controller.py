"""Runs the sources that the ConfigMap enables, and keeps each one's HyperNodes as it has found them."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

import structlog
from prometheus_client import Counter

from pumice.api.kinds import HYPER_NODE
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import AlreadyExists, ApiError, Conflict, NotFound
from pumice.kube.pacing import doubling_delay
from pumice.kube.store import Entry
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice.runtime.metrics import LEADER_REGISTRY, LiveMetric, Row
from pumice_controllers.caches import Caches
from pumice_controllers.config_file import FAULTS_SHOWN, ConfigFile
from pumice_controllers.discovery.fabric import discover_roce
from pumice_controllers.discovery.labels import deciding_labels, discover_labels
from pumice_controllers.discovery.plan import Domain, Finding, Plan, labels_of, make_plan
from pumice_controllers.discovery.settings import (
    FILE,
    LABEL,
    ROCE,
    UFM,
    Configuration,
    LabelSettings,
    RoceSettings,
    SourceSettings,
    UfmSettings,
    parse_configuration,
)
from pumice_controllers.hypernode.views import HyperNodeView
from pumice_controllers.nodes import NodeView, differ_in
from pumice_controllers.wording import some

log = structlog.get_logger()

_RELOAD = Key("", FILE)
_BATCH_SECONDS = 0.3
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2.0, 300.0
_WRITING_SECONDS, _REFUSED_RETRY_SECONDS = 30.0, 5.0

_SOURCE = ["source"]
_HEALTHY = LiveMetric("pumice_topology_source_healthy", "Whether an enabled source of HyperNodes has no fault", _SOURCE)
_FOUND_AT = LiveMetric(
    "pumice_topology_source_last_success_timestamp_seconds", "When a source last found a topology", _SOURCE
)
_POLLS = Counter(
    "pumice_topology_polls_total", "Polls of UFM: success or error", ["source", "result"], registry=LEADER_REGISTRY
)


@dataclass
class _Source:
    settings: SourceSettings
    finding: Finding = field(default_factory=lambda: Finding(None))
    found_at: float = 0.0
    deciding_labels: set[str] = field(default_factory=set)
    poll_fault: str = ""
    write_faults: list[str] = field(default_factory=list)
    polling: asyncio.Task[None] | None = None

    @property
    def faults(self) -> list[str]:
        return [*filter(None, [self.poll_fault]), *self.finding.faults, *self.write_faults]


class DiscoveryController(Controller):
    """One key reloads the configuration, and each source has a key of its own."""

    def __init__(self, name: str, caches: Caches, config_map: Key) -> None:
        super().__init__(name, self.reconcile, core=False)
        self._client = caches.manager.client
        self._hyper_nodes, self._nodes = caches.hyper_nodes, caches.nodes
        self._file = ConfigFile(caches, config_map, FILE)
        self._configuration = Configuration()
        self._sources: dict[str, _Source] = {}
        self.watch(self._file.cache, lambda _: [_RELOAD])
        self.needs(self._hyper_nodes)
        self.needs(self._nodes)
        self._hyper_nodes.subscribe(self._hyper_node_changed)
        self._nodes.subscribe(self._node_changed)
        _HEALTHY.read_from(self._health_rows)
        _FOUND_AT.read_from(lambda: [(name, source.found_at) for name, source in self._sources.items()])

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._stop_sources()

    def resync(self) -> None:
        for key in (_RELOAD, *(Key("", name) for name in self._sources)):
            self.enqueue(key)

    def faults(self) -> list[Fault]:
        faults = list(self._file.faults)
        for name, source in self._sources.items():
            hint = "the HyperNodes that it found earlier stay; see docs/hypernodes.md"
            faults += [Fault(f"topology source {name}: {fault}", hint) for fault in source.faults[:FAULTS_SHOWN]]
        return faults

    async def reconcile(self, key: Key) -> Result:
        if key == _RELOAD:
            self._reload()
        elif source := self._sources.get(key.name):
            return await self._follow(key.name, source)
        return Result.done()

    def _reload(self) -> None:
        if (text := self._file.take_if_new()) is None:
            return
        try:
            self._configuration = parse_configuration(text, self._file.config_map.namespace)
        except ValueError as error:
            outcome = "the previous settings stay in force" if self._sources else "no source runs"
            self._file.report([f"{error}; {outcome}"])
        else:
            self._file.report(self._configuration.faults)
            self._start_sources()

    def _start_sources(self) -> None:
        self._stop_sources()
        self._sources = {name: _Source(settings) for name, settings in self._configuration.sources.items()}
        for name, source in self._sources.items():
            self.enqueue(Key("", name))
            if isinstance(source.settings, UfmSettings):
                source.polling = asyncio.create_task(self._poll_for_ever(source, source.settings))
        if not self._configuration.failed:
            # Tutorials tell operators to look for this very line.
            log.info("Successfully started all network topology discoverers", sources=",".join(self._sources))

    def _stop_sources(self) -> None:
        for source in self._sources.values():
            if source.polling:
                source.polling.cancel()

    async def _poll_for_ever(self, source: _Source, settings: UfmSettings) -> None:
        from pumice_controllers.discovery.ufm import poll

        failures = 0
        while True:
            known = source.faults
            try:
                source.finding = await poll(self._client, settings)
            except Exception as error:  # nothing that UFM sends may end the polling
                failures += 1
                source.poll_fault = str(error) if type(error) is ValueError else f"{type(error).__name__} in a poll"
            else:
                failures, source.poll_fault, source.found_at = 0, "", time.time()
                self.enqueue(Key("", UFM))
            _POLLS.labels(UFM, "error" if failures else "success").inc()
            self._tell_news(UFM, source, known)
            retry = doubling_delay(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS) if failures else None
            await asyncio.sleep(min(retry or settings.interval, settings.interval))

    async def _follow(self, name: str, source: _Source) -> Result:
        known = source.faults
        entries = {key.name: entry for key, _ in self._hyper_nodes.items() if (entry := self._hyper_nodes.entry(key))}
        stored = {each: entry.value for each, entry in entries.items()}
        if isinstance(source.settings, LabelSettings):
            source.deciding_labels = deciding_labels(source.settings, stored.values())
        if not isinstance(source.settings, UfmSettings):
            source.finding = await asyncio.to_thread(_find, source.settings, list(self._nodes.values()), stored)
            source.found_at = source.found_at if source.finding.domains is None else time.time()
        plan = make_plan(name, source.finding, stored)
        try:
            # A large first topology is written in parts, so that a reload need not wait and liveness holds.
            async with asyncio.timeout(_WRITING_SECONDS):
                refusals = await self._carry_out(name, plan, entries)
        except TimeoutError:
            return Result.after(_BATCH_SECONDS)
        taken = [f"these HyperNodes are someone else's, and are left alone: {some(plan.taken)}"] if plan.taken else []
        source.write_faults = [*taken, *refusals[:1]]
        self._tell_news(name, source, known)
        return Result.after(_REFUSED_RETRY_SECONDS) if refusals else Result.done()

    async def _carry_out(self, name: str, plan: Plan, entries: dict[str, Entry[HyperNodeView]]) -> list[str]:
        """Returns what the API server refused. Nothing is deleted until its replacement is there."""
        refusals = []
        for domain in plan.writes:
            try:
                await self._write(name, domain, entries.get(domain.name))
            except (AlreadyExists, Conflict):
                raise Conflict(409, "Conflict", f"the cache of HyperNode {domain.name} lags") from None
            except ApiError as error:
                refusals.append(f"cannot write HyperNode {domain.name}: {error}")
                if error.code >= 500:  # such as a webhook that is down, which would refuse all the others too
                    break
        for doomed in () if refusals else plan.deletions:
            with suppress(NotFound):
                await self._client.delete(HYPER_NODE, entries[doomed].key, uid=entries[doomed].uid)
        if (plan.writes or plan.deletions) and not refusals:
            log.info("topology updated", source=name, written=len(plan.writes), deleted=len(plan.deletions))
        return refusals

    async def _write(self, name: str, domain: Domain, entry: Entry[HyperNodeView] | None) -> None:
        metadata: JsonObject = {"name": domain.name, "labels": labels_of(name, domain)}
        if entry is None:
            kind = {"apiVersion": HYPER_NODE.api_version, "kind": HYPER_NODE.kind}
            await self._client.create(HYPER_NODE, kind | {"metadata": metadata, "spec": domain.spec})
            return
        # Its status is written meanwhile, which is no reason to start again.
        latest = self._hyper_nodes.entry(entry.key)
        if latest and latest.value.without_status() == entry.value.without_status():
            entry = latest
        await self._hyper_nodes.patch(entry, {"metadata": metadata, "spec": {"tierName": None} | domain.spec})

    def _tell_news(self, name: str, source: _Source, known: list[str]) -> None:
        for fault in source.faults:
            if fault not in known:
                self._file.warn("DiscoveryFailed", f"topology source {name}: {fault}")

    def _health_rows(self) -> list[Row]:
        running = {name: not source.faults for name, source in self._sources.items()}
        return list((running | dict.fromkeys(self._configuration.failed, False)).items())

    def _hyper_node_changed(self, _key: Key, old: HyperNodeView | None, new: HyperNodeView | None) -> None:
        if not (old and new and old.without_status() == new.without_status()):
            for name in self._sources:
                self.enqueue(Key("", name), after=_BATCH_SECONDS)

    def _node_changed(self, _key: Key, old: NodeView | None, new: NodeView | None) -> None:
        if ROCE in self._sources and (old.neighbors if old else "") != (new.neighbors if new else ""):
            self.enqueue(Key("", ROCE), after=_BATCH_SECONDS)
        if LABEL in self._sources and differ_in(self._sources[LABEL].deciding_labels, old, new):
            self.enqueue(Key("", LABEL), after=_BATCH_SECONDS)


def _find(settings: LabelSettings | RoceSettings, nodes: list[NodeView], stored: dict[str, HyperNodeView]) -> Finding:
    if isinstance(settings, LabelSettings):
        return discover_labels(settings, nodes, stored)
    return discover_roce(settings, nodes)
