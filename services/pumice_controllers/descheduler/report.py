"""What a pass has found, for the metrics and the log. The figures are those that the policy's marks are set by."""

from collections.abc import Mapping
from itertools import islice

import structlog

from pumice_controllers.descheduler import metrics
from pumice_controllers.descheduler.deciding import Decision
from pumice_controllers.descheduler.heat import State
from pumice_controllers.descheduler.load_aware import Reading
from pumice_controllers.descheduler.policy import FREE_NODES, LOAD_AWARE
from pumice_controllers.wording import some

log = structlog.get_logger()

_NODES_LOGGED = 20
_QUANTILES = {"lowest": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "highest": 1}


def report(decision: Decision, *, by_node: bool = False) -> None:
    balances, freeings = decision.balances.items(), decision.freeings.items()
    counts = {profile: each.nodes for profile, each in balances}
    nodes = [(profile, state, count[state]) for profile, count in counts.items() for state in State]
    spared = [(profile, LOAD_AWARE, *row) for profile, each in balances for row in each.spared.items()]
    spared += [(profile, FREE_NODES, *row) for profile, each in freeings for row in each.spared.items()]
    metrics.NODES.read_from(lambda: nodes)
    metrics.SPARED.read_from(lambda: spared)
    for profile, balance in balances:
        log.info("nodes measured", profile=profile, **{state.value: counts[profile][state] for state in State})
        if unknown := [name for name, each in balance.readings.items() if each.state is State.NO_DATA]:
            log.info("nodes without data", profile=profile, nodes=some(unknown))
        _log_spread(profile, balance.readings)
        if by_node:
            _log_extremes(profile, balance.readings)
        for node, why in islice(balance.still_hot.items(), _NODES_LOGGED):
            log.info("node stays hot", node=node, why=why)
    for _, each in freeings:
        for group, why in each.unhelped.items():
            log.info("no nodes are freed for a waiting gang", group=str(group), why=why)


def _log_spread(profile: str, readings: Mapping[str, Reading]) -> None:
    for resource in dict.fromkeys(name for each in readings.values() for name in each.load):
        having = [each for each in readings.values() if resource in each.load]
        loads = sorted(each.load[resource] for each in having)
        figures = {"cold_up_to": having[0].low[resource], "hot_above": having[0].high[resource]}
        figures |= {name: loads[round(rank * (len(loads) - 1))] for name, rank in _QUANTILES.items()}
        log.info("load of the nodes", profile=profile, resource=resource, **_in_percent(figures))


def _log_extremes(profile: str, readings: Mapping[str, Reading]) -> None:
    """The busiest nodes and the idlest, which the marks are to lie between."""
    names = sorted((name for name in readings if readings[name].load), key=lambda n: -max(readings[n].load.values()))
    for name in dict.fromkeys(names[:_NODES_LOGGED] + names[-_NODES_LOGGED:]):
        state, load, *_ = readings[name]
        figures = ", ".join(f"{resource} {percent}" for resource, percent in _in_percent(load).items())
        log.info("node measured", profile=profile, node=name, state=state.value, load=figures)


def _in_percent(fractions: Mapping[str, float]) -> dict[str, str]:
    return {name: f"{fraction:.0%}" for name, fraction in fractions.items()}
