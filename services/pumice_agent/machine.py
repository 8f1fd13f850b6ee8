"""One pass over the node's cgroups: measure if a sample is due, decide, and write. It runs in a thread."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pumice.api.colocation_blocks import Blocks
from pumice_agent.cgroups import hold
from pumice_agent.cgroups.knobs import Knobs
from pumice_agent.cgroups.layout import CgroupError, detect
from pumice_agent.cgroups.support import unsupported
from pumice_agent.cgroups.tree import Tree
from pumice_agent.cgroups.writer import Writer
from pumice_agent.decisions.governor import Governor
from pumice_agent.decisions.pressure import Signal
from pumice_agent.features import MEASURING, Feature, Features
from pumice_agent.measuring.sampler import Sample, Sampler, Use
from pumice_agent.options import Options
from pumice_agent.problems import Problem, Problems
from pumice_agent.views import NodeView, PodView

_FIRST_SAMPLE_SECONDS = 1.0
_MINDING_PINS = frozenset({Feature.OVERSUBSCRIPTION, Feature.INTERFERENCE, Feature.CPU_QOS})
_UNKNOWN: Use = {"cpu": None, "memory": None}


@dataclass(frozen=True)
class Findings:
    """What a pass leaves for the event loop. The defaults are those of a node where nothing is on."""

    on: Features = frozenset()
    unsupported: Mapping[Feature, str] = field(default_factory=dict)
    left_off: Mapping[Feature, str] = field(default_factory=dict)
    """Unsupported too, but nobody asked for them."""
    marks: Features = frozenset()
    problems: Sequence[Problem] = ()
    writes: Counter[str] = field(default_factory=Counter)
    sample: Sample | None = None
    """The latest, which an earlier pass may have taken."""
    signals: Sequence[Signal] | None = None
    """None if this pass took no sample."""
    recovered: bool = True
    percent: Use = field(default_factory=dict)
    offer: Mapping[str, int] = field(default_factory=dict)
    advertised: Mapping[str, int] | None = None
    limits: Mapping[str, int | None] = field(default_factory=dict)
    """The millicores that offline work is held to, by cause."""

    def excusing(self, feature: Feature) -> Self:
        if feature not in self.unsupported:
            return self
        others = {each: why for each, why in self.unsupported.items() if each is not feature}
        return replace(self, on=self.on - {feature}, unsupported=others, left_off={feature: self.unsupported[feature]})


class Machine:
    def __init__(self, options: Options, clock: Callable[[], float] = time.monotonic) -> None:
        self._options, self._clock = options, clock
        self._governor = Governor(options.ratio)
        self._cgroups: tuple[Tree, Writer] | None = None
        self._sampler: Sampler | None = None
        self._sample: Sample | None = None
        self._due = 0.0
        self._resumed = False

    def seconds_to_next_pass(self) -> float:
        return max(self._due - self._clock(), 0.0)

    def run_pass(self, node: NodeView, pods: Sequence[PodView], on: Features, settings: Blocks) -> Findings:
        if due := self._clock() >= self._due:
            self._due = self._clock() + self._options.period
        if not on & MEASURING:
            self._sampler = self._sample = None
        problems, lacking, marks, writes = Problems(), {}, node.marks, Counter[str]()
        cgroups = self._find_cgroups(problems) if on or node.marks else None
        if cgroups:
            lacking = unsupported(cgroups[0], on, pods)
        governor = self._governor
        # Network QoS still gives offline pods their class, by which other tools can shape traffic.
        governor.configure(on - (lacking.keys() - {Feature.NETWORK_QOS}), settings)
        if cgroups and not self._resumed:
            self._resumed = True
            governor.resume(node.marks, hold.left_behind(Knobs(cgroups[0]), pods), tainted=node.tainted)
        pinned = bool(governor.on & _MINDING_PINS) and self._pins_cpus(problems)
        measuring = on & MEASURING and (due or (cgroups and not self._sampler))
        signals = self._measure(node, pods, pinned) if measuring else None
        if cgroups:
            outcome = cgroups[1].apply(pods, governor.intent(node.marks, pinned=pinned))
            marks, writes = frozenset(outcome.marks), outcome.writes
            problems += [*(self._sample.problems if self._sample else ()), *outcome.problems]
        return Findings(
            on=on,
            unsupported=lacking,
            marks=marks,
            problems=list({(str(problem), problem.reason): problem for problem in problems}.values()),
            writes=writes,
            sample=self._sample,
            signals=signals,
            recovered=governor.recovered,
            percent=governor.percent if self._sample else {},
            offer=dict(governor.offer.latest),
            advertised=governor.offer.advertised,
            limits={"budget": governor.budget, "interference": governor.guard.limit},
        )

    def _find_cgroups(self, problems: Problems) -> tuple[Tree, Writer] | None:
        if self._cgroups is None or not self._cgroups[0].exists(()):
            self._cgroups = self._sampler = None
            try:
                tree = Tree(detect(self._options.cgroups))
            except CgroupError as error:
                problems.append(Problem(None, str(error)))
            else:
                self._cgroups = tree, Writer(tree)
        return self._cgroups

    def _pins_cpus(self, problems: Problems) -> bool:
        with problems.noting():
            return self._options.host.pins_cpus()
        return True  # which offers less

    def _measure(self, node: NodeView, pods: Sequence[PodView], pinned: bool) -> list[Signal] | None:
        options, on, watchful = self._options, self._governor.on, not self._governor.guard.calm
        if not self._cgroups:
            self._sample = Sample(_UNKNOWN, _UNKNOWN)
        elif self._sampler:
            self._sample = self._sampler.sample(pods, on, pinned=pinned, watchful=watchful)
        else:
            # CPU use is the difference of two readings, and this is the first.
            tree = self._cgroups[0]
            self._sampler = Sampler(tree, options.host, with_system=options.include_system_usage, clock=self._clock)
            self._sampler.sample(pods, on, pinned=pinned, watchful=watchful)
            self._due = self._clock() + min(options.period, _FIRST_SAMPLE_SECONDS)
            return None
        return self._governor.observe(self._sample, node.allocatable)
