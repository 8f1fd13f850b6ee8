"""The state machine of a queue."""

from typing import NamedTuple

from pumice.api.command import QueueAction
from pumice.api.keys import ROOT_QUEUE
from pumice.api.queue import QueueState
from pumice_controllers.views import QueueView

SHUT = frozenset({QueueState.CLOSING, QueueState.CLOSED})


class Outcome(NamedTuple):
    state: str
    closed_by_parent: bool = False
    refusal: str = ""
    """Why the action was not carried out."""


def next_state(queue: QueueView, parent: QueueView | None, has_groups: bool, action: str | None = None) -> Outcome:
    """Applying the same action to the outcome changes nothing more, so a Command may safely be repeated."""
    parent_shut = parent is not None and parent.state in SHUT
    shut = QueueState.CLOSING if has_groups and queue.state != QueueState.CLOSED else QueueState.CLOSED
    refusal = _refusal(queue, parent, action)
    if action and not refusal:
        return Outcome(shut if action == QueueAction.CLOSE_QUEUE else QueueState.OPEN)
    if queue.closed_by_parent and not parent_shut:
        return Outcome(QueueState.OPEN, refusal=refusal)
    if queue.state in SHUT:
        return Outcome(shut, queue.closed_by_parent, refusal)
    if parent_shut:
        return Outcome(shut, closed_by_parent=True, refusal=refusal)
    return Outcome(queue.state or QueueState.OPEN, refusal=refusal)


def _refusal(queue: QueueView, parent: QueueView | None, action: str | None) -> str:
    if action == QueueAction.CLOSE_QUEUE:
        return "the root queue cannot be closed" if queue.name == ROOT_QUEUE else ""
    if action == QueueAction.OPEN_QUEUE:
        return f"the parent queue {parent.name} is {parent.state}" if parent and parent.state in SHUT else ""
    return "" if action is None else f"the actions of a queue are {' and '.join(QueueAction)}, not {action!r}"
