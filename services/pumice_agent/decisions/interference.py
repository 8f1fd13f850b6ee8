"""Holds offline work back while online pods stall, and asks for an eviction only if that does not help."""

from pumice.api.colocation_blocks import Interference
from pumice_agent.decisions.pressure import SAMPLES_IN_A_ROW, Signal
from pumice_agent.measuring.sampler import Sample

LEAST_LIMIT = 100
"""In millicores. It is above what counts as idle, so that work which is merely throttled stays a suspect."""
IDLE_BELOW = 50
CALM_SAMPLES = 3
"""Before the limit eases, and between two evictions: the kernel's average takes that long to forget."""
FIRST_WAIT, LONGEST_WAIT = 30, 360
"""Samples for which an eviction keeps the taint. That keeps online pods out too, so it ends."""


class InterferenceGuard:
    def __init__(self) -> None:
        self.limit: int | None = None
        """The millicores that offline work is held to."""
        self._stalled_samples = self._calm_samples = 0
        self._stalled: set[tuple[str, str]] = set()
        self._clear_samples = self._wait_left = self._open_samples = 0
        self._wait = 0
        """The length of the latest wait, until it is forgotten."""

    @property
    def calm(self) -> bool:
        """Whether offline pods may come back."""
        return not (self._stalled_samples or self._wait_left)

    def resume(self, limit: int | None, *, tainted: bool) -> None:
        """From what an earlier agent left. Its taint is kept only if the first sample shows a stall."""
        self.limit = limit
        if tainted:
            self._wait_left, self._clear_samples = FIRST_WAIT, CALM_SAMPLES - 1

    def observe(self, sample: Sample, allocatable: int, config: Interference) -> list[Signal]:
        thresholds = {"cpu": config.cpu_pressure_threshold, "memory": config.memory_pressure_threshold}
        stalls = {name: stall for name, stall in sample.stalls.items() if stall and stall >= thresholds[name[1]]}
        # A pod that was stalling and can no longer be read has not been seen to recover.
        unseen = {name for name in self._stalled if sample.stalls.get(name, 0) is None}
        self._stalled = unseen | set(stalls)
        self._count_down()
        uses = [use["cpu"] for use in sample.offline.values()]
        offline_cpu = sum(filter(None, uses))
        if stalls and offline_cpu >= IDLE_BELOW:
            if not self._tighten(offline_cpu):
                return []
            self._start_wait()
            name = max(stalls, key=lambda name: stalls[name] / thresholds[name[1]])
            detail = (
                f"an online pod waits for {name[1]} {stalls[name]:.0f}% of the time,"
                f" although offline work is held to {self.limit} millicores"
            )
            return [Signal(name[1], detail, interference=True)]
        if not (unseen or (stalls and None in uses)):
            self._ease(allocatable)
        return []

    def _start_wait(self) -> None:
        """An evicted pod may come straight back, so the wait doubles whenever the node has been open in between."""
        if not (self._wait and self._wait_left):
            self._wait = min(self._wait * 2, LONGEST_WAIT) or FIRST_WAIT
        self._wait_left, self._open_samples = self._wait, 0

    def _count_down(self) -> None:
        self._clear_samples = 0 if self._stalled else self._clear_samples + 1
        if not self._wait_left:
            self._open_samples += 1
            if self._open_samples >= LONGEST_WAIT:
                self._wait = 0
        elif self._wait <= FIRST_WAIT and self._clear_samples >= CALM_SAMPLES:
            self._wait_left = 0
        else:
            self._wait_left -= 1

    def _tighten(self, offline_cpu: int) -> bool:
        """Whether throttling has had its chance."""
        self.limit = max(min(self.limit or offline_cpu, offline_cpu) // 2, LEAST_LIMIT)
        self._calm_samples = 0
        self._stalled_samples += 1
        if self._stalled_samples < SAMPLES_IN_A_ROW:
            return False
        self._stalled_samples -= CALM_SAMPLES
        return True

    def _ease(self, allocatable: int) -> None:
        self._stalled_samples = 0
        self._calm_samples += 1
        if self.limit and self._calm_samples >= CALM_SAMPLES:
            self.limit = self.limit * 2 if self.limit * 2 < allocatable else None
