"""Tells the shell what is wrong with the HyperNodes and where jobs are among them, whatever plugins are configured."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.messages import Errand
from pumice_scheduler.engine.network.parties import Party
from pumice_scheduler.engine.network.tree import MISSING_MEMBER, Fault
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State, Tracker


@dataclass(frozen=True, slots=True)
class NetworkFaults(Errand):
    """All that there are now. Members come and go in the normal course of things, so missing ones are left out."""

    faults: tuple[Fault, ...]
    uids: Mapping[str, str]
    """Of their HyperNodes."""


@dataclass(frozen=True, slots=True)
class Whereabouts(Errand):
    group: GroupInfo
    hyper_node: str
    """The lowest that has all its pods. Empty if there is none."""


class Lookout(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._version = 0
        self._tracker: Tracker | None = None
        self._told: dict[Job, tuple[str, str]] = {}

    def errands(self) -> Iterable[Errand]:
        network = self.state.network
        if not network.hyper_nodes.version:
            return ()
        if self._tracker is None and network.is_known:
            self._tracker = self.state.track()
        changed = self._tracker.take_jobs() if self._tracker else []
        if self._version != network.hyper_nodes.version:
            changed += self._told
        return [*self._faults(), *filter(None, map(self._whereabouts, changed))]

    def _whereabouts(self, job: Job) -> Whereabouts | None:
        """A job without pods on nodes keeps its last domain, so that it can return there."""
        network, group = self.state.network, job.info
        if not (group and group.topologies and network.is_known):
            self._told.pop(job, None)
            return None
        fabric = network.fabric()
        if not (anchors := Party(fabric, None, job.tasks).anchors()):
            return None
        name = fabric.domains[int(fabric.shares(anchors).argmax())].name
        before, self._told[job] = self._told.get(job, (group.uid, group.allocated_hyper_node)), (group.uid, name)
        return Whereabouts(group, name) if before != (group.uid, name) else None

    def _faults(self) -> Iterable[NetworkFaults]:
        network = self.state.network
        if self._version == network.hyper_nodes.version:
            return ()
        self._version, infos = network.hyper_nodes.version, network.hyper_nodes.of("")
        found = network.fabric().tree.faults if network.is_known else ()
        faults = tuple(each for each in found if each.reason != MISSING_MEMBER)
        return (NetworkFaults(faults, {each.hyper_node: infos[each.hyper_node].uid for each in faults}),)
