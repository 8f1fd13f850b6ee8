"""Which pods can be moved in one round. Each choice is tried out on the state, and all of it is undone."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.loads import NOMINAL
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.surplus import is_intact, surplus_among
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.engine.trial import Trial

_BEST_EFFORT, _BURSTABLE, _GUARANTEED = range(3)


class Choice:
    def __init__(self, cycle: Cycle, trial: Trial, low: set[str], *, breaks_gangs: bool, needs_fit: bool) -> None:
        self._cycle, self._trial, self._breaks_gangs, self._needs_fit = cycle, trial, breaks_gangs, needs_fit
        table = cycle.state.nodes
        table.sync()
        self._low = np.zeros(len(table.rows), np.bool_)
        self._low[[table.by_name[name].row for name in low]] = True
        self._spent: Counter[Hashable] = Counter()

    def candidates(self, node: Node) -> list[Task]:
        running = (task for task in node.tasks if task.state is TaskState.RUNNING and task.job.info)
        return sorted(running, key=lambda task: (task.info.priority, _qos_class(task.info), task.info.key))

    def take(self, task: Task) -> bool:
        """Count the pod as moved, if it may go."""
        state, policy = self._cycle.state, self._cycle.policy
        if obstacle(state, task.job) or policy.protects(task) or not (self._breaks_gangs or _can_be_spared(task)):
            return False
        allowances = policy.allowances(task)
        if any(self._spent[each.key] >= each.left for each in allowances):
            return False
        before = len(self._trial)
        self._trial.move(task, TaskState.RELEASING, task.node)
        if self._needs_fit and not self._seat_successor(task):
            self._trial.undo(before)
            return False
        self._spent.update(each.key for each in allowances)
        return True

    def _seat_successor(self, task: Task) -> bool:
        state = self._cycle.state
        shape = state.shape_for(task)
        room = self._cycle.search.room_by_node(shape, now=True, with_affinity=True) * self._low
        if not room.any():
            return False
        stand_in = Task(task.info, task.job)
        stand_in.shape = shape
        self._trial.move(stand_in, TaskState.PIPELINED, state.nodes.rows[int(room.argmax())])
        return True


def _can_be_spared(task: Task) -> bool:
    job = task.job
    is_gang = job.spec.min_member > 1 or task.subgroup is not None
    return not is_gang or (is_intact(job) and bool(surplus_among(job, (task,))))


def _qos_class(pod: PodInfo) -> int:
    if all(container.is_guaranteed for container in pod.containers):
        return _GUARANTEED
    asks = any(each.requests.get(name) or each.limits.get(name) for each in pod.containers for name in NOMINAL)
    return _BURSTABLE if asks else _BEST_EFFORT
