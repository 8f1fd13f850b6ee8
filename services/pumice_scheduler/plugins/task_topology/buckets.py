"""Sorts a job's pods into buckets, each of which should share a node."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.resources import MEMORY, PODS
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.plugins.task_topology.relations import Relations


@dataclass(eq=False, slots=True)
class Bucket:
    number: int
    """Lower is older."""
    members: list[Task] = field(default_factory=list)
    waited: int = 0
    """How many members were unplaced when it was filled."""
    placed: Counter[Node] = field(default_factory=Counter)
    unplaced: Counter[Shape] = field(default_factory=Counter)

    def count(self, task: Task, node: Node | None, times: int) -> None:
        if node:
            self.placed[node] += times
        else:
            self.unplaced[task.info.shape] += times


def fill_buckets(relations: Relations, placed: Sequence[Task], waiting: Sequence[Task]) -> list[Bucket]:
    """All of the pods have related roles."""
    by_node: dict[Node | None, list[Task]] = {}
    for task in sorted(placed, key=lambda task: task.node.name if task.node else ""):
        by_node.setdefault(task.node, []).append(task)
    buckets = [Bucket(number, tasks) for number, tasks in enumerate(by_node.values())]
    most = len(buckets) + len(waiting)
    requests = np.zeros(most)
    in_order = sorted(waiting, key=lambda task: (relations.ranks[task.info.role], task.info.role, task.info.key.name))
    for role, tasks in groupby(in_order, lambda task: task.info.role):
        pulls, pull_of = np.zeros(most), {other: relations.pull(role, other) for other in relations.ranks}
        pulls[: len(buckets)] = [sum(pull_of[member.info.role] for member in each.members) for each in buckets]
        for task in tasks:
            known = pulls[: len(buckets)]
            if not buckets or (best := known.max()) < 0:
                buckets.append(bucket := Bucket(len(buckets)))
            else:
                bucket = buckets[int(np.where(known == best, requests[: len(buckets)], np.inf).argmin())]
            bucket.members.append(task)
            bucket.waited += 1
            pulls[bucket.number] += pull_of[role]
            requests[bucket.number] += size_of(task.info.shape)
    return buckets


def size_of(shape: Shape) -> float:
    """Millicores, MiB and the other resources, added up."""
    return sum(amount / 2**20 if name == MEMORY else amount for name, amount in shape.requests.items() if name != PODS)
