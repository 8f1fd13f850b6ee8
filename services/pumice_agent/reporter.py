"""Tells of the latest pass in /readyz, in metrics and, for what is new, in the log and in Events."""

from collections.abc import Iterator, Mapping

import structlog

from pumice.api.kinds import NODE, POD
from pumice.kube.events import EventRecorder, Subject
from pumice.runtime.component import Fault
from pumice.runtime.metrics import Row
from pumice_agent import metrics
from pumice_agent.caches import Caches
from pumice_agent.configuration import Configuration
from pumice_agent.features import Feature
from pumice_agent.machine import Findings
from pumice_agent.problems import CGROUP_FAULT, Problem

log = structlog.get_logger()

_PROBLEMS_SHOWN = 10
_CGROUP_HINT = (
    "check SYS_FS_PATH, CGROUP_DRIVER and --kube-cgroup-root, and that the host's cgroups are mounted writable"
)


class Reporter:
    def __init__(self, events: EventRecorder, caches: Caches, configuration: Configuration) -> None:
        self._events, self._caches, self._configuration = events, caches, configuration
        self._findings = Findings()
        self._stuck = False
        self._told: set[tuple[str, str]] = set()
        node = caches.node_key.name
        metrics.OFFERED.read_from(lambda: [(node, *row) for row in self._findings.offer.items()])
        metrics.USAGE.read_from(lambda: _known(self._findings.percent))
        metrics.OFFLINE_LIMIT.read_from(lambda: _known(self._findings.limits))
        metrics.STALL.read_from(self._worst_stalls)
        metrics.FEATURE.read_from(lambda: [(feature, self._state(feature), 1) for feature in Feature])
        metrics.FAULTS.read_from(lambda: [(len(self._cgroup_faults()),)])

    def update(self, findings: Findings, *, stuck: bool = False) -> None:
        """`stuck` says that there is no configuration to work by."""
        if findings.on != self._findings.on:
            log.info("features changed", on=",".join(sorted(findings.on)))
        self._findings, self._stuck = findings, stuck
        for feature, count in findings.writes.items():
            metrics.WRITES.labels(feature).inc(count)
        troubles = {(problem.reason, str(problem)): problem for problem in self._troubles()}
        for name, problem in troubles.items():
            if name not in self._told:
                log.warning("trouble on the node", reason=problem.reason, what=str(problem))
                self._record(problem)
        self._told = set(troubles)

    def faults(self) -> list[Fault]:
        """Only the lack of any configuration makes the agent unready. That halts a rollout, which is then welcome."""
        configuration, unusable = self._configuration, self._cgroup_faults()
        faults = [Fault(configuration.fault, "correct the ConfigMap", self._stuck)] if configuration.fault else []
        faults += [Fault(warning, "correct or remove it") for warning in configuration.warnings[:_PROBLEMS_SHOWN]]
        hint = "switch it off for such nodes in nodesConfig; the other features work"
        faults += [Fault(problem.message, hint) for problem in self._unsupported()]
        faults += [Fault(str(problem), _CGROUP_HINT) for problem in unusable[:_PROBLEMS_SHOWN]]
        if (more := len(unusable) - _PROBLEMS_SHOWN) > 0:
            faults.append(Fault(f"{more} more files or cgroups cannot be used", _CGROUP_HINT))
        return faults

    def _troubles(self) -> Iterator[Problem]:
        if self._configuration.fault:
            yield Problem(None, self._configuration.fault, "InvalidConfiguration")
        yield from self._unsupported()
        yield from self._findings.problems

    def _unsupported(self) -> list[Problem]:
        lacking = self._findings.unsupported.items()
        return [Problem(None, f"{name} is on but unsupported: {why}", "FeatureUnsupported") for name, why in lacking]

    def _cgroup_faults(self) -> list[Problem]:
        return [problem for problem in self._findings.problems if problem.reason == CGROUP_FAULT]

    def _record(self, problem: Problem) -> None:
        """A pod's cgroups go a moment before its status says so, and a bad ConfigMap concerns every node at once."""
        if problem.pod and problem.reason != CGROUP_FAULT:
            self._events.warning(Subject(POD, problem.pod.key, problem.pod.uid), problem.reason, problem.message)
        elif problem.reason == "FeatureUnsupported" and (node := self._caches.node.entry(self._caches.node_key)):
            self._events.warning(Subject(NODE, node.key, node.uid), problem.reason, problem.message)

    def _state(self, feature: Feature) -> str:
        if feature in self._findings.unsupported:
            return "unsupported"
        return "on" if feature in self._findings.on else "off"

    def _worst_stalls(self) -> list[Row]:
        worst: dict[str, float] = {}
        for (_, resource), stall in self._findings.sample.stalls.items() if self._findings.sample else ():
            if stall is not None:
                worst[resource] = max(stall, worst.get(resource, 0))
        return list(worst.items())


def _known(figures: Mapping[str, int | None]) -> list[Row]:
    return [(name, figure) for name, figure in figures.items() if figure is not None]
