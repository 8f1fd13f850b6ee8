"""Puts an end to jobs that would restart for ever."""

from collections import Counter

from pumice.api.kinds import POD
from pumice.api.objects import JsonObject, Key
from pumice_simulator.cluster.store import NotCreated, Store

MOST_LIVES = 100


class Repeats:
    """A pod and its replacements count as one, by their name."""

    def __init__(self, store: Store) -> None:
        self._notes = store.notes
        self._ends: Counter[Key] = Counter()
        self._creations: Counter[Key] = Counter()
        store.pod_checks.append(self._count_creation)

    def note_progress(self) -> None:
        """Some job has arrived, first started, or ended."""
        self._creations.clear()

    def note_end(self, pod: Key) -> None:
        self._ends[pod] += 1

    def may_end(self, pod: Key) -> bool:
        """One that keeps ending and coming back holds its room nearly all the time, so it is left running."""
        if self._ends[pod] >= MOST_LIVES:
            self._notes.about(POD, pod, f"ended and was replaced {MOST_LIVES} times, and then runs for ever")
        return self._ends[pod] < MOST_LIVES

    def _count_creation(self, pod: JsonObject) -> None:
        key = Key.of(pod)
        self._creations[key] += 1
        if self._creations[key] > MOST_LIVES + 1:
            raise NotCreated(f"it was replaced {MOST_LIVES} times while no job arrived, started or ended")
