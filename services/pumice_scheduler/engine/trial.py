"""Tentative moves, with the log that undoes them."""

from collections.abc import Iterator
from typing import NamedTuple

from pumice_scheduler.engine.jobs import Task, TaskState
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.state import State


class _Step(NamedTuple):
    task: Task
    from_state: TaskState
    from_node: Node | None


class Trial:
    """The state shows its moves at once. Use it in a `with` block: what is not committed or held by then is undone."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._log: list[_Step] = []

    def __enter__(self) -> "Trial":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def __len__(self) -> int:
        return len(self._log)

    def __iter__(self) -> Iterator[Task]:
        return (step.task for step in self._log)

    def move(self, task: Task, state: TaskState, node: Node | None) -> None:
        self._log.append(_Step(task, task.state, task.node))
        self._state.move(task, state, node)

    def undo(self) -> None:
        while self._log:
            self._state.move(*self._log.pop())

    def make_final(self, state: TaskState) -> list[Task]:
        """Take the moves of the tasks that are in `state` out of the log, so that nothing undoes them."""
        final = [step.task for step in self._log if step.task.state is state]
        self._log = [step for step in self._log if step.task.state is not state]
        return final

    def hand_over(self, to: "Trial") -> None:
        to._log += self._log
        self._log = []
