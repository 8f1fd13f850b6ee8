"""Feeds each sample to the features that are on, and holds what they conclude."""

from collections.abc import Mapping

from pumice.api.colocation_blocks import Blocks
from pumice_agent.cgroups.knobs import PERIOD, UNLIMITED, quota_of
from pumice_agent.cgroups.plan import Intent
from pumice_agent.decisions.interference import LEAST_LIMIT, InterferenceGuard
from pumice_agent.decisions.offer import Offer
from pumice_agent.decisions.pressure import Signal, Watermarks, percentages
from pumice_agent.decisions.throttle import next_budget
from pumice_agent.features import Feature, Features
from pumice_agent.measuring.sampler import Sample, Use


class Governor:
    def __init__(self, ratio: int) -> None:
        self.on: Features = frozenset()
        self.settings = Blocks()
        self.offer = Offer(ratio)
        self.guard = InterferenceGuard()
        self.budget: int | None = None
        self.percent: Use = {}
        self._ratio = ratio
        self._watermarks = Watermarks()
        self._may_be_budget = False

    def configure(self, on: Features, settings: Blocks) -> None:
        if (on, settings.model_dump()) != (self.on, self.settings.model_dump()):
            self._watermarks = Watermarks()
        self.on, self.settings = on, settings
        if Feature.OVERSUBSCRIPTION not in on:
            self.offer = Offer(self._ratio)
        if Feature.INTERFERENCE not in on:
            self.guard = InterferenceGuard()
        if Feature.CPU_THROTTLE not in on:
            self.budget = None

    def resume(self, marks: Features, quota: int | None, *, tainted: bool) -> None:
        """Takes over an earlier agent's interference limit, of which the quota that it left is the only record."""
        if Feature.INTERFERENCE not in self.on & marks:
            return
        self._may_be_budget = Feature.CPU_THROTTLE in marks
        limit = quota * 1000 // PERIOD if quota and quota < UNLIMITED else 0
        obsolete = self._may_be_budget and Feature.CPU_THROTTLE not in self.on
        self.guard.resume(limit if limit >= LEAST_LIMIT and not obsolete else None, tainted=tainted)

    def observe(self, sample: Sample, allocatable: Mapping[str, int]) -> list[Signal]:
        settings, signals = self.settings, []
        self.percent = percentages(sample.used, allocatable)
        if Feature.OVERSUBSCRIPTION in self.on:
            self.offer.observe(sample.taken, allocatable, settings.over_subscription_config.types)
        if Feature.CPU_THROTTLE in self.on:
            self.budget = next_budget(
                self.budget, allocatable["cpu"], sample.online_cpu, settings.cpu_throttling_config
            )
        if self._may_be_budget and self.budget is not None:
            self._may_be_budget = False
            if (self.guard.limit or 0) * 2 > self.budget:  # within one of the guard's steps, whichever it was
                self.guard.limit = None
        if Feature.INTERFERENCE in self.on:
            signals = self.guard.observe(sample, allocatable["cpu"], settings.interference_config)
        if Feature.EVICTION not in self.on:
            return []
        return self._watermarks.observe(self.percent, settings.evicting_config) or signals

    @property
    def recovered(self) -> bool:
        """Whether the taint should go."""
        return Feature.EVICTION not in self.on or (self._watermarks.low and self.guard.calm)

    def intent(self, marks: Features, *, pinned: bool) -> Intent:
        held = UNLIMITED if self.guard.limit is None else quota_of(self.guard.limit)
        unmeasured = None if Feature.CPU_THROTTLE in self.on else UNLIMITED
        return Intent(self.on, marks, unmeasured if self.budget is None else quota_of(self.budget), held, pinned=pinned)
