"""An engine at rest that has met one pod, so that a timed cycle pays for nothing that a scheduler does only once."""

import gc
import time

from hack.bench.gpu_cluster import NOW
from pumice_scheduler.engine.configuration import Configuration
from pumice_scheduler.engine.decisions import Bind, Decision
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.inputs import Info, PodInfo, Removed, Update

_SETTLE_SECONDS = 30
_SCHEDULERS_GC_THRESHOLDS = 50_000, 20, 20


class RestedEngine:
    def __init__(self, configuration: Configuration, cluster: list[Update], forerunner: list[Info]) -> None:
        gc.set_threshold(*_SCHEDULERS_GC_THRESHOLDS)
        self._engine, self._now = Engine(configuration), NOW
        self.cycle([*cluster, *forerunner])
        self.cycle([Removed(info) for info in forerunner])
        while (deadline := self._engine.next_deadline()) is not None and deadline < NOW + _SETTLE_SECONDS:
            self._now = max(self._now, deadline)
            self.cycle([])
        gc.collect()  # or else the timed cycle might pay for setting up

    def cycle(self, updates: list[Update]) -> tuple[float, list[Decision]]:
        """Its CPU seconds and its decisions."""
        self._engine.apply(updates, self._now)
        decisions: list[Decision] = []
        began = time.thread_time()
        faults = self._engine.run_cycle(decisions.append).faults
        seconds = time.thread_time() - began
        for _, error in faults:
            raise error
        return seconds, decisions


def placements(decisions: list[Decision]) -> list[tuple[PodInfo, str]]:
    return [placement for each in decisions if isinstance(each, Bind) for placement in each.placements]
