"""Finds a cycle among things that wait for each other, such as tasks or the steps of a flow."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter


def find_cycle(waits_for: Mapping[str, Iterable[str]]) -> list[str]:
    """Each name waits for the next, and the last is the first again. Empty if there is no cycle."""
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []
