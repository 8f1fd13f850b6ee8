"""All that a plugin or an action in another package needs, and the only Python API that Pumice keeps stable.

docs/extending.md lists the attributes and methods that the promise covers.
"""

from pumice_scheduler.actions.out_of_turn import place
from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.bids import Bid, Relief, VictimRule
from pumice_scheduler.engine.cycle import Action, Cycle
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Mask, Node, NodeView, Scores
from pumice_scheduler.engine.plugin import Plugin, Refusal, Vote
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.shuffling import shuffle_out as evict
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState

__all__ = [
    "Action",
    "Arguments",
    "Bid",
    "Change",
    "Code",
    "ConfigurationError",
    "Cycle",
    "Job",
    "Mask",
    "Node",
    "NodeInfo",
    "NodeView",
    "Plugin",
    "Policy",
    "Queue",
    "Refusal",
    "Relief",
    "Scores",
    "Shape",
    "State",
    "Task",
    "TaskState",
    "VictimRule",
    "Vote",
    "Wait",
    "evict",
    "place",
]
