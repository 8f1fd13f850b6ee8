"""Builds the plugins and actions that a configuration names. Ours are found as anybody's are, by entry point."""

from dataclasses import dataclass
from difflib import get_close_matches
from itertools import takewhile
from typing import Any

from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.configuration import Configuration, Entry
from pumice_scheduler.engine.cycle import Action
from pumice_scheduler.engine.loads import PLUGINS_THAT_READ_LOADS
from pumice_scheduler.engine.network.lookout import Lookout
from pumice_scheduler.engine.outside.registry import ACTIONS, PLUGINS, build, installed
from pumice_scheduler.engine.policy import Member, Policy
from pumice_scheduler.engine.state import State

_ALWAYS_THERE = (Entry("node-shards", {}, {}),)
_LOOKOUT = "hyper-nodes"
_HOLD_CLAIMS = Entry("hold-claims", {}, {})


@dataclass(frozen=True)
class Assembly:
    policy: Policy
    actions: list[tuple[str, Action]]
    remarks: list[str]
    """Whatever the configuration asks for that is not done."""


def assemble(configuration: Configuration, state: State) -> Assembly:
    """Raises ConfigurationError. To check a configuration, assemble it on an empty State."""
    remarks = list(configuration.remarks)
    tiers = [_members(tier, state, remarks) for tier in (*configuration.tiers, _ALWAYS_THERE)]
    tiers[-1].append(Member(_LOOKOUT, Lookout(state, Arguments(_LOOKOUT, {})), {}))
    policy = Policy(tiers)
    built: dict[str, Action] = {}
    actions = [(member.name, own) for member in policy.members if (own := member.plugin.companion(policy))]
    for entry in _with_gates(_with_admission(configuration.actions)):
        if entry.name in installed(ACTIONS):
            if entry.name not in built:
                built[entry.name] = _build(ACTIONS, entry, remarks, state, policy)
            actions.append((entry.name, built[entry.name]))
        else:
            raise ConfigurationError(f"unknown action {entry.name!r}{_suggestion(entry.name, ACTIONS)}")
    if any(action.hold_timeout is not None for action in built.values()):
        actions.insert(0, (_HOLD_CLAIMS.name, _build(ACTIONS, _HOLD_CLAIMS, remarks, state, policy)))
    return Assembly(policy, actions, remarks)


def _members(tier: tuple[Entry, ...], state: State, remarks: list[str]) -> list[Member]:
    members: list[Member] = []
    for entry in tier:
        if entry.name in installed(PLUGINS):
            plugin = _build(PLUGINS, entry, remarks, state)
            members += (
                Member(entry.name, each, each.applied_switches(entry.switches)) for each in (plugin, *plugin.parts())
            )
            if state.is_simulated and entry.name in PLUGINS_THAT_READ_LOADS:
                remarks.append(f"plugin {entry.name} has no effect in a simulation, where no node's usage is measured")
        else:
            remarks.append(f"unknown plugin {entry.name!r} is skipped{_suggestion(entry.name, PLUGINS)}")
    return members


def _with_admission(actions: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """Without enqueue, every job is admitted."""
    return actions if any(entry.name == "enqueue" for entry in actions) else (Entry("admit-all", {}, {}), *actions)


def _with_gates(actions: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """Queue gates are lifted between admission and placement."""
    admitting = len([*takewhile(lambda entry: entry.name in ("enqueue", "admit-all"), actions)])
    return *actions[:admitting], Entry("queue-gates", {}, {}), *actions[admitting:]


def _build(group: str, entry: Entry, remarks: list[str], *needs: object) -> Any:
    arguments = Arguments(entry.name, entry.arguments, hierarchy=entry.switches.get("enableHierarchy", False))
    built = build(group, entry.name, remarks, needs, arguments)
    remarks += arguments.remarks()
    return built


def _suggestion(name: str, group: str) -> str:
    matches = get_close_matches(name, installed(group), n=1)
    return f" (did you mean {matches[0]}?)" if matches else ""
