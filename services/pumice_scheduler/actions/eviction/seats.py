"""Puts a pod on a node that has been chosen for it."""

import numpy as np

from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.ranking import FITS, FITS_NOW
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.engine.trial import Trial


def take_seat(cycle: Cycle, trial: Trial, task: Task, node: Node) -> bool:
    """If it fits and passes every filter: as ALLOCATED if the room is free now, else as PIPELINED."""
    table, shape = cycle.state.nodes, task.shape
    nodes = table.view()
    rank = cycle.search.rankings.evaluate(shape.local or shape, table.view(np.array([node.row])))[0]
    if rank <= FITS or any(refusal.refused[node.row] for refusal in cycle.policy.spanning_filter(shape, nodes)):
        return False
    trial.move(task, TaskState.ALLOCATED if rank > FITS_NOW else TaskState.PIPELINED, node)
    if shape.volumes:
        trial.hold_volumes(task, cycle.policy.choose_volumes(shape.volumes, node))
    return True
