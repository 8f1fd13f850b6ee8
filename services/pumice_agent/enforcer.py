"""Runs a pass over the cgroups when a sample is due or something has changed, and tells the node's keeper."""

import asyncio
from collections.abc import Sequence

from pumice.api import keys
from pumice.api.colocation_blocks import Blocks
from pumice.api.colocation_merge import allows_oversubscription, allows_qos
from pumice.api.objects import Key
from pumice.kube.listwatch import CacheState
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice.runtime.manager import Manager
from pumice_agent.caches import Caches
from pumice_agent.configuration import Configuration
from pumice_agent.features import Feature, switched_on
from pumice_agent.machine import Findings, Machine
from pumice_agent.node_keeper import NodeKeeper
from pumice_agent.node_patches import Outlook, verdict_of
from pumice_agent.options import Options
from pumice_agent.reporter import Reporter
from pumice_agent.views import NodeView, PodView


class Enforcer(Controller):
    """Once its caches have been filled it goes on with them, so an API server that is away stops no throttle."""

    def __init__(self, manager: Manager, caches: Caches, options: Options, keeper: NodeKeeper) -> None:
        super().__init__("cgroup-controller", self._enforce)
        self._caches, self._options, self._keeper = caches, options, keeper
        self._configuration = Configuration(caches, options.namespaces)
        self._machine = Machine(options)
        self._reporter = Reporter(manager.events, caches, self._configuration)
        self._filled = False
        for cache in (*caches.required, caches.layers):
            self.watch(cache, lambda _: [caches.node_key], required=False)

    def faults(self) -> list[Fault]:
        return self._reporter.faults()

    async def _enforce(self, key: Key) -> Result:
        caches, configuration = self._caches, self._configuration
        layers_known = caches.layers.feed.state in (CacheState.SYNCED, CacheState.MISSING, CacheState.FORBIDDEN)
        self._filled = self._filled or (layers_known and all(cache.available for cache in caches.required))
        if not self._filled or (node := caches.node.get(key)) is None:
            return Result.done()
        configuration.refresh(node)
        takes_part = allows_qos(node.labels) and bool(self._options.features)
        settings = configuration.settings if takes_part else Blocks()
        if settings is None:
            # The defaults might undo what the administrator wants, and nobody would guard what was sold.
            self._reporter.update(Findings(), stuck=True)
            nothing = dict.fromkeys(node.offered[0], 0) if Feature.OVERSUBSCRIPTION in node.marks else None
            self._keeper.show(Outlook(node.marks, verdict_of(Findings(), configuration.fault), nothing))
            return Result.done()
        on = self._options.features & switched_on(
            settings, qos_allowed=takes_part, oversubscription_allowed=allows_oversubscription(node.labels)
        )
        pods = list(caches.pods.values())
        findings = await asyncio.to_thread(self._machine.run_pass, node, pods, on, settings)
        if not configuration.asks_for_interference:
            findings = findings.excusing(Feature.INTERFERENCE)
        self._reporter.update(findings)
        if findings.signals is not None and findings.sample:
            self._keeper.call_for(findings.signals, findings.sample.offline)
        elif Feature.EVICTION not in on:
            self._keeper.call_for((), {})
        self._keeper.show(self._outlook(node, pods, findings, takes_part))
        return Result.after(self._machine.seconds_to_next_pass()) if on or node.marks else Result.done()

    def _outlook(self, node: NodeView, pods: Sequence[PodView], findings: Findings, takes_part: bool) -> Outlook:
        selling = Feature.OVERSUBSCRIPTION in findings.on
        labelled = keys.OVERSUBSCRIPTION in node.labels and Feature.OVERSUBSCRIPTION in self._options.features
        # Without a mark or a label, resources of these names are some other program's.
        draining = not selling and (labelled or Feature.OVERSUBSCRIPTION in node.marks)
        sold = any(node.offered) or any(pod.evictable and any(pod.batch) for pod in pods)
        marks = findings.marks - {Feature.OVERSUBSCRIPTION}
        if selling or (draining and sold):
            marks |= {Feature.OVERSUBSCRIPTION}
        # Only a person sets the label again, so it stays while a layer that might enable the feature cannot be read.
        certain = self._caches.layers.feed.state is not CacheState.FORBIDDEN
        return Outlook(
            marks=marks,
            verdict=verdict_of(findings, self._configuration.fault) if takes_part else None,
            offered={} if draining else findings.advertised,
            recovered=findings.recovered,
            draining=draining,
            retire_label=draining and labelled and certain and allows_oversubscription(node.labels),
        )
