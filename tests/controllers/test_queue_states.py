import itertools

import pytest

from pumice_controllers.queue.states import next_state
from pumice_controllers.views import QueueView

STATES = ["", "Open", "Closing", "Closed", "Unknown"]
OPEN, CLOSE = "OpenQueue", "CloseQueue"


def outcome(state, action=None, *, groups=False, marked=False, parent="Open", name="q"):
    queue = QueueView(name, state=state, closed_by_parent=marked)
    return next_state(queue, QueueView("p", state=parent), groups, action)


CASES = {
    "a new queue opens": (outcome(""), ("Open", False, "")),
    "an empty queue closes at once": (outcome("Open", CLOSE), ("Closed", False, "")),
    "a busy one is Closing": (outcome("Unknown", CLOSE, groups=True), ("Closing", False, "")),
    "until it is empty": (outcome("Closing"), ("Closed", False, "")),
    "a stray group does not undo Closed": (outcome("Closed", groups=True), ("Closed", False, "")),
    "Unknown stays": (outcome("Unknown"), ("Unknown", False, "")),
    "a Closing queue reopens": (outcome("Closing", OPEN, groups=True), ("Open", False, "")),
    "root stays open": (outcome("Open", CLOSE, name="root"), ("Open", False, "the root queue cannot be closed")),
    "a child follows its parent": (outcome("", parent="Closing"), ("Closed", True, "")),
    "and reopens with it": (outcome("Closed", marked=True), ("Open", False, "")),
    "one that was closed already is not marked": (outcome("Closed", parent="Closed"), ("Closed", False, "")),
    "closing by hand clears the mark": (outcome("Closed", CLOSE, marked=True, parent="Closed"), ("Closed", False, "")),
    "no child opens under a closed parent": (
        outcome("Closed", OPEN, marked=True, parent="Closed"),
        ("Closed", True, "the parent queue p is Closed"),
    ),
    "an unknown action is named": (
        outcome("Open", "Drain"),
        ("Open", False, "the actions of a queue are OpenQueue and CloseQueue, not 'Drain'"),
    ),
}


@pytest.mark.parametrize(("got", "want"), CASES.values(), ids=list(CASES))
def test_next_state(got, want):
    assert got == want


def test_repeating_a_step_changes_nothing():
    both = (False, True)
    for state, action, groups, marked, parent in itertools.product(STATES, (None, OPEN, CLOSE), both, both, STATES):
        first = outcome(state, action, groups=groups, marked=marked, parent=parent)
        assert outcome(first.state, action, groups=groups, marked=first.closed_by_parent, parent=parent) == first
