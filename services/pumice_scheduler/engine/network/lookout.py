"""Tells the shell what is wrong with the HyperNodes, whatever plugins are configured."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.messages import Errand
from pumice_scheduler.engine.network.tree import MISSING_MEMBER, Fault
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State


@dataclass(frozen=True, slots=True)
class NetworkFaults(Errand):
    """All that there are now. Members come and go in the normal course of things, so missing ones are left out."""

    faults: tuple[Fault, ...]
    uids: Mapping[str, str]
    """Of their HyperNodes."""


class Lookout(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._version = 0

    def errands(self) -> Iterable[Errand]:
        network = self.state.network
        if self._version == network.hyper_nodes.version:
            return ()
        self._version, infos = network.hyper_nodes.version, network.hyper_nodes.of("")
        found = network.fabric().tree.faults if network.is_known else ()
        faults = tuple(each for each in found if each.reason != MISSING_MEMBER)
        return (NetworkFaults(faults, {each.hyper_node: infos[each.hyper_node].uid for each in faults}),)
