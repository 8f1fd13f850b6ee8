"""Runs the passes: measures, decides in a thread, writes the journal, and only then evicts."""

import asyncio
import time
from itertools import islice
from typing import NamedTuple

import structlog

from pumice.api.keys import ROOT_QUEUE
from pumice.api.objects import Key
from pumice.api.schedule import Schedule
from pumice.kube.errors import KubeError
from pumice.runtime.component import Component, Fault
from pumice.usage.readings import SourceError
from pumice.usage.sources import node_usage, pod_usage
from pumice_controllers.descheduler import metrics
from pumice_controllers.descheduler.arguments import LoadAwareArguments
from pumice_controllers.descheduler.caches import Caches
from pumice_controllers.descheduler.deciding import Decision, decide
from pumice_controllers.descheduler.evictions import Evictions
from pumice_controllers.descheduler.heat import State
from pumice_controllers.descheduler.journal import Journal
from pumice_controllers.descheduler.journal_store import JournalStore
from pumice_controllers.descheduler.load_aware import Usage
from pumice_controllers.descheduler.plan import with_moves
from pumice_controllers.descheduler.policy import FREE_NODES, LOAD_AWARE, Policy
from pumice_controllers.descheduler.policy_file import PolicyFile

log = structlog.get_logger()

_NODES_LOGGED = 20
_UNSTEERED = "the scheduler {} runs without the plugin usage, so a replacement may land on a hot node again"


class PassSettings(NamedTuple):
    timing: float | Schedule
    """Seconds from the end of one pass to the next, or when passes are due."""
    dry_run: bool
    cooldown: float
    schedulers: tuple[str, ...]


class Passes(Component):
    def __init__(
        self, caches: Caches, policy: PolicyFile, journal: JournalStore, evictions: Evictions, settings: PassSettings
    ) -> None:
        super().__init__("descheduler")
        self._caches, self._policy, self._journal = caches, policy, journal
        self._evictions, self._settings = evictions, settings
        self._faults: list[Fault] = []
        self._deciding_since: float | None = None
        self.needs(caches.nodes)
        self.needs(caches.pods)
        for cache in caches.optional:
            self.needs(cache, required=False)

    def faults(self) -> list[Fault]:
        return [*self._faults, *(Fault(each, "add the plugin to its configuration") for each in self._unsteered())]

    def busy_seconds(self) -> float:
        """Only of deciding, since every request has a deadline of its own."""
        return 0.0 if self._deciding_since is None else time.monotonic() - self._deciding_since

    async def run(self) -> None:
        timing, due = self._settings.timing, 0
        while True:
            if not isinstance(timing, float):
                due = timing.upcoming(due or int(time.time()), int(time.time()), None)
                await asyncio.sleep(due - time.time())
            await self.caches_ready()
            await self._pass(self._policy.current)
            if isinstance(timing, float):
                await asyncio.sleep(timing)

    async def _pass(self, policy: Policy) -> None:
        faults: list[Fault] = []
        usage = await self._measure_all(policy, faults)
        strategies = [LOAD_AWARE] * len(usage) + [FREE_NODES for profile in policy.profiles if profile.free_nodes]
        result = "error"
        try:
            if strategies:
                faults += await self._deschedule(policy, usage)
            else:
                self._report(Decision([], {}, {}))
            result = "success"
        except KubeError as error:
            log.warning("pass failed", error=str(error))
            faults.append(Fault(f"the last pass failed: {error}", "check the descheduler's rights and its namespace"))
        except Exception as error:  # the next pass may see another cluster
            log.exception("pass failed")
            faults.append(Fault(f"the last pass failed: {type(error).__name__}", "see the log"))
        self._faults = faults
        for strategy in strategies:
            metrics.PASSES.labels(strategy, result).inc()
        metrics.LAST_PASS.set_to_current_time()

    async def _measure_all(self, policy: Policy, faults: list[Fault]) -> dict[str, Usage]:
        usage = {}
        for profile in policy.profiles:
            try:
                if profile.load_aware and (measured := await self._measure(profile.load_aware)):
                    usage[profile.name] = measured
            except SourceError as error:
                log.warning("usage cannot be read", profile=profile.name, error=str(error))
                faults.append(
                    Fault(f"{LOAD_AWARE} evicts nothing: {error}", "check the source and the policy's metrics")
                )
                metrics.PASSES.labels(LOAD_AWARE, "error").inc()
        return usage

    async def _measure(self, arguments: LoadAwareArguments) -> Usage | None:
        if (source := arguments.metrics) is None:
            return None
        client, nodes = self._caches.client, {key.name: node.addresses for key, node in self._caches.nodes.items()}
        of_nodes = await node_usage(source, client, nodes, arguments.duration)
        if nodes and not of_nodes:
            raise SourceError(f"{source} has figures for none of the {len(nodes)} nodes")
        return Usage(of_nodes, await pod_usage(source, client, arguments.duration))

    async def _deschedule(self, policy: Policy, usage: dict[str, Usage]) -> list[Fault]:
        journal, settings = await self._journal.load(), self._settings
        await self.caches_ready()
        snapshot, self._deciding_since = self._caches.snapshot(time.time()), time.monotonic()
        try:
            decision = await asyncio.to_thread(decide, snapshot, policy, journal, usage, settings.schedulers)
        finally:
            self._deciding_since = None
        self._report(decision)
        if settings.dry_run or not decision.moves:
            self._evictions.announce(decision.moves)
            return []
        for warning in self._unsteered():
            log.warning(warning)
        # Should we die between the two writes, the journal errs on the side of moving less.
        await self._journal.save(self._after(journal, decision, snapshot.now))
        done, faults = await self._evictions.carry_out(decision)
        await self._journal.save(self._after(journal, decision._replace(moves=done), snapshot.now))
        return faults

    def _after(self, journal: Journal, decision: Decision, now: float) -> Journal:
        later = with_moves(journal, decision.moves, now, self._settings.cooldown)
        moved = {move.pod.uid for move in decision.moves}
        for freeing in decision.planned_freeings:
            if any(move.pod.uid in moved for move in freeing.moves):
                later.rest(freeing.gang.group.uid, now, now, self._settings.cooldown)
        return later

    def _report(self, decision: Decision) -> None:
        balances, freeings = decision.balances.items(), decision.freeings.items()
        nodes = [(profile, state, each.nodes[state]) for profile, each in balances for state in State]
        spared = [(profile, LOAD_AWARE, *row) for profile, each in balances for row in each.spared.items()]
        spared += [(profile, FREE_NODES, *row) for profile, each in freeings for row in each.spared.items()]
        metrics.NODES.read_from(lambda: nodes)
        metrics.SPARED.read_from(lambda: spared)
        for profile, balance in balances:
            log.info("nodes measured", profile=profile, **{state.value: balance.nodes[state] for state in State})
            for node, why in islice(balance.still_hot.items(), _NODES_LOGGED):
                log.info("node stays hot", node=node, why=why)
        for _, each in freeings:
            for group, why in each.unhelped.items():
                log.info("no nodes are freed for a waiting gang", group=str(group), why=why)

    def _unsteered(self) -> list[str]:
        root, profiles = self._caches.queues.get(Key("", ROOT_QUEUE)), self._policy.current.profiles
        if root is None or not any(profile.load_aware and profile.load_aware.metrics for profile in profiles):
            return []
        return [_UNSTEERED.format(name) for name in self._settings.schedulers if name in root.unsteered]
