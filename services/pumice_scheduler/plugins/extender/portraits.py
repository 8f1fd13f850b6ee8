"""What the engine knows of an object at one instant. The shell may read these while the engine's state moves on."""

from collections.abc import Container
from typing import NamedTuple, Self

from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import NodeInfo, PodInfo
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.samples import Load
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState


class TaskPortrait(NamedTuple):
    info: PodInfo
    state: TaskState
    node: str

    @classmethod
    def of(cls, task: Task, state: TaskState | None = None) -> Self:
        return cls(task.info, state or task.state, task.node.name if task.node else task.info.node)


class NodePortrait(NamedTuple):
    info: NodeInfo
    tasks: list[TaskPortrait]
    load: Load | None

    @classmethod
    def of(cls, node: Node, state: State) -> Self:
        assert node.info is not None
        return cls(node.info, [TaskPortrait.of(task) for task in node.tasks], state.loads.by_node.get(node.name))


class JobPortrait(NamedTuple):
    info: GroupInfo
    priority: int
    tasks: list[TaskPortrait]

    @classmethod
    def of(cls, job: Job, allocated: Container[Task] = ()) -> Self:
        tasks = [TaskPortrait.of(task, TaskState.ALLOCATED if task in allocated else None) for task in job.tasks]
        return cls(job.spec, job.priority, tasks)


class ClusterPortrait(NamedTuple):
    jobs: list[JobPortrait]
    nodes: list[NodePortrait]
    queues: list[QueueInfo]

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(
            [JobPortrait.of(job) for job in state.jobs.values() if job.info],
            [NodePortrait.of(node, state) for node in state.nodes.by_name.values() if node.info],
            [queue.spec for queue in state.queues.existing()],
        )
