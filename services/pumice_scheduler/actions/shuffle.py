"""Evicts the pods that plugins want moved, though no job asks for their room."""

from collections.abc import Mapping

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.shuffling import shuffle_out
from pumice_scheduler.engine.state import State


class Shuffle(Action):
    """The first tier in which any plugin offers a pod decides."""

    def __init__(self, state: State, policy: Policy, arguments: Arguments) -> None:
        self._tiers = [tier for tier in policy.taking_part("shuffle_victims") if tier]
        self._names = {member.plugin: member.name for member in policy.members}

    def run(self, cycle: Cycle) -> None:
        for tier in self._tiers:
            if offers := {task: why for plugin in tier for task, why in self._offers(plugin).items()}:
                for task, why in offers.items():
                    shuffle_out(cycle, task, why)
                return

    def _offers(self, plugin: Plugin) -> Mapping[Task, str]:
        offers = plugin.shuffle_victims()
        if isinstance(offers, Mapping):
            return offers
        return dict.fromkeys(offers, f"the plugin {self._names[plugin]} chose it")
