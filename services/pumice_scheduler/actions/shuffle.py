"""Evicts the pods that plugins want moved, though no job asks for their room."""

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.cycle import Action, Cycle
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
            if offers := {task: plugin for plugin in tier for task in plugin.shuffle_victims()}:
                for task, plugin in offers.items():
                    shuffle_out(cycle, task, f"the plugin {self._names[plugin]} chose it")
                return
