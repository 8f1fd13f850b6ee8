"""The claims, who uses each, and what has been chosen for those that are not bound yet."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from pumice.api.objects import Key
from pumice_scheduler.engine.decisions import VolumeChoice
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Node, NodeTable
from pumice_scheduler.engine.storage.inputs import ClaimInfo
from pumice_scheduler.engine.storage.uses import VolumeUse

K = TypeVar("K")


@dataclass(eq=False, slots=True)
class Claim:
    """It has no `info` while only pods tell of it."""

    key: Key
    info: ClaimInfo | None = None
    driver: str = ""
    """The CSI driver whose attach limit it counts towards."""
    jobs: dict[Job, int] = field(default_factory=dict)
    """How many pods of each job name it."""
    nodes: dict[Node, int] = field(default_factory=dict)
    """How many pods use it on each node. Follows every placement, also within a trial."""
    choice: VolumeChoice | None = None
    holders: dict[Task, None] = field(default_factory=dict)
    """The placed tasks that rely on the choice. It goes with the last of them."""
    given_up_on: dict[str, int] = field(default_factory=dict)
    """How often a provisioner has failed it, by node."""


class Claims:
    def __init__(self, nodes: NodeTable, driver_of: Callable[[Claim], str]) -> None:
        self.by_key: dict[Key, Claim] = {}
        self.attached: Counter[tuple[Node, str]] = Counter()
        """Distinct volumes, by node and driver."""
        self.disks: dict[tuple[str, ...], dict[tuple[Node, bool], int]] = {}
        """By inline disk, the pods that have it, by node and by whether they only read."""
        self.chosen_volumes: dict[str, Claim] = {}
        self._nodes, self._driver_of = nodes, driver_of

    def claim(self, key: Key) -> Claim:
        return self.by_key.get(key) or self.by_key.setdefault(key, Claim(key))

    def forget_if_unused(self, claim: Claim) -> None:
        if not (claim.info or claim.jobs or claim.nodes):
            del self.by_key[claim.key]

    def name(self, use: VolumeUse, job: Job, times: int) -> None:
        """Note that a pod of the job names these claims, or with `times` -1 that it has gone."""
        for key, _ in use.claims:
            _count((claim := self.claim(key)).jobs, job, times)
            self.forget_if_unused(claim)

    def move(self, task: Task, to: Node | None) -> None:
        """Take a pod's volumes to another node. What only this pod has chosen is let go."""
        for node, times in ((task.node, -1), (to, 1)):
            if node and task.shape.volumes:
                self._book(task, task.shape.volumes, node, times)

    def _book(self, task: Task, use: VolumeUse, node: Node, times: int) -> None:
        for key, _ in use.claims:
            claim = self.claim(key)
            was_there = node in claim.nodes
            _count(claim.nodes, node, times)
            if claim.driver:
                _count(self.attached, (node, claim.driver), (node in claim.nodes) - was_there)
            if times < 0 and task in claim.holders:
                del claim.holders[task]
                if not claim.holders:
                    self.drop_choice(claim)
            self.forget_if_unused(claim)
        for identity, read_only in use.disks:
            _count(self.disks.setdefault(identity, {}), (node, read_only), times)
            if not self.disks[identity]:
                del self.disks[identity]

    def hold(self, task: Task, choices: Iterable[VolumeChoice]) -> None:
        """Keep these choices for as long as the task has its node."""
        for choice in choices:
            claim = self.by_key[choice.claim]
            if choice != claim.choice:
                self._set_choice(claim, choice)
            claim.holders[task] = None

    def held_by(self, task: Task) -> tuple[VolumeChoice, ...]:
        claims = (self.by_key[key] for key, _ in task.shape.volumes.claims) if task.shape.volumes else ()
        return tuple(claim.choice for claim in claims if claim.choice and task in claim.holders)

    def drop_choice(self, claim: Claim) -> None:
        self._set_choice(claim, None)
        claim.holders.clear()

    def recount(self, claim: Claim) -> None:
        """Count a claim under the driver that it has now."""
        if (driver := self._driver_of(claim)) == claim.driver:
            return
        for node in claim.nodes:
            for name, times in ((claim.driver, -1), (driver, 1)):
                if name:
                    _count(self.attached, (node, name), times)
            self._nodes.touch(node)
        claim.driver = driver

    def _set_choice(self, claim: Claim, choice: VolumeChoice | None) -> None:
        if claim.choice:
            self.chosen_volumes.pop(claim.choice.volume, None)
        claim.choice = choice
        if choice and choice.volume:
            self.chosen_volumes[choice.volume] = claim
        self.recount(claim)


def _count(counts: dict[K, int], key: K, times: int) -> None:
    if total := counts.get(key, 0) + times:
        counts[key] = total
    else:
        counts.pop(key, None)
