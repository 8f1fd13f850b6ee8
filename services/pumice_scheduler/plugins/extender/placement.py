"""The filter and the scores. A node that fits is refused until the extender has been asked about it.

Jobs that were never asked about are twins as usual, so they are asked about one after another, each on the cluster as
the last one left it, and not at all once the room is gone.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pumice_scheduler.actions.eviction.stock import reachable
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Mask, NodeView, Scores
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.policy import OrderKey
from pumice_scheduler.engine.ranking import FITS
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.task_states import READY, TaskState
from pumice_scheduler.plugins.extender.advice import Advice, unasked
from pumice_scheduler.plugins.extender.desk import PATIENCE_SECONDS, Desk, Inquiry, Part
from pumice_scheduler.plugins.extender.portraits import NodePortrait, TaskPortrait
from pumice_scheduler.plugins.extender.questions import Judgement, Placing
from pumice_scheduler.plugins.extender.settings import Protocol

PENDING = "node(s) await the extender's answer"
_GROWTH_AT_ONCE = 64


@dataclass(eq=False, slots=True)
class _Case:
    inquiry: Inquiry = field(default_factory=Inquiry)
    advice: dict[str, Advice] = field(default_factory=dict)
    """By UID."""
    answered_at: float = 0.0


class Placement(Part):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._unasked = unasked()
        self._cases: dict[Job, _Case] = {}
        self._held_up: dict[Job, float] = {}
        """The jobs that could use a node but for their answer, and until when others wait behind them."""
        self._behind: dict[Job, None] = {}
        self.begin_cycle()

    def begin_cycle(self) -> None:
        self._wanted: dict[Job, dict[Shape, Mask]] = {}
        self._hopeless: dict[Job, bool] = {}
        self._giving_way: dict[Job, bool] = {}
        self._reachable: dict[Shape, Mask] = {}

    def traits(self, task: Task) -> Hashable:
        verbs = self.desk.settings.verbs
        is_asked = verbs.predicate or verbs.prioritize or verbs.session_open or verbs.session_close
        # The stand-in for a lost pod only holds room.
        if not is_asked or task.info.node or not self.desk.settings.manages(task.info):
            return None
        case = self._cases.get(task.job)
        return case.advice.get(task.info.uid, self._unasked) if case else self._unasked

    def pre_filter(self, task: Task) -> Wait | None:
        case = self._cases.get(task.job)
        if not (case and (advice := case.advice.get(task.info.uid)) and advice.judgement.error):
            return None
        if not self.desk.is_fresh(case.inquiry):
            self._wanted.setdefault(task.job, {})
        return Wait(advice.judgement.error, Code.SCHEDULER_ERROR, Change.NODES)

    def spanning_filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        advice: Advice | None = shape.trait(self)
        if advice is None:
            return ()
        columns, cycle = advice.columns(nodes.table), self.cycle
        # Only in an admitted job's own turn can a pod be bound. All else is estimating, which may be hopeful.
        if not (cycle and (job := cycle.serving) and job.admitted) or self._is_hopeless(cycle, job):
            return columns.refusals
        local = shape.local or shape
        usable = self._usable(cycle, job, local)
        case = self._cases.get(job)
        is_fresh = case is not None and self.desk.is_fresh(case.inquiry)
        unknown = usable & ~columns.refused & ~columns.passed if is_fresh else usable
        if unknown.any():
            wanted = self._wanted.setdefault(job, {})
            wanted[local] = wanted.get(local, usable) | usable
        if (pending := unknown & ~columns.refused).any():
            self._hold_up(job, case)
        elif case and self._gives_way(cycle, job, case):
            pending = usable & ~columns.refused
        return *columns.refusals, Refusal(PENDING, pending)

    def relative_score(self, shape: Shape, nodes: NodeView, candidates: Mask) -> Scores | None:
        advice: Advice | None = shape.trait(self)
        return advice.columns(nodes.table).scores if advice else None

    def _usable(self, cycle: Cycle, job: Job, shape: Shape) -> Mask:
        usable: Mask = cycle.search.rankings.of(shape).ranks > FITS
        if self.bid_of(job):
            if shape not in self._reachable:
                self._reachable[shape] = reachable(cycle, shape)
            usable |= self._reachable[shape]
        return usable

    def _is_hopeless(self, cycle: Cycle, job: Job) -> bool:
        """Whether the gang lacks room whatever the extender says, so that it need not be troubled."""
        if job.claiming or self.bid_of(job):
            return False
        if job not in self._hopeless:
            is_gang = any(each.name == "gang" and each.takes_part_in("job_ready") for each in cycle.policy.members)
            is_in_a_trial = job.count(TaskState.PENDING) < len(job.unplaced)
            counts = Counter(task.shape.local or task.shape for task in job.unplaced)
            room = sum(min(count, _room(cycle, shape)) for shape, count in counts.items())
            self._hopeless[job] = is_gang and not is_in_a_trial and job.count(READY) + room < job.spec.min_member
        return self._hopeless[job]

    def _hold_up(self, job: Job, case: _Case | None) -> None:
        now = self.state.now
        if job not in self._held_up:
            self._held_up[job] = now + PATIENCE_SECONDS
            self.state.timers.set(job, now + PATIENCE_SECONDS)
        if now >= self._held_up[job] and case and case.inquiry.asked_at is not None:
            self.desk.is_sluggish = True
        if self.desk.is_sluggish:
            self.single_out()

    def _gives_way(self, cycle: Cycle, job: Job, case: _Case) -> bool:
        """A quicker answer must not let a job take the room of one that goes before it."""
        if job not in self._giving_way:
            now = self.state.now
            # Behind its equals it waits only for a moment, or a long line would be tried over and over.
            order = cycle.policy.job_order(job) if now < case.answered_at + PATIENCE_SECONDS else None
            self._giving_way[job] = not job.has_right_of_way and any(
                now < until and _goes_before(cycle, other, job, order) for other, until in self._held_up.items()
            )
            if self._giving_way[job]:
                self._behind[job] = None
                self.state.timers.set(job, now + PATIENCE_SECONDS)
        return self._giving_way[job]

    def prepare(self) -> None:
        portraits: dict[str, NodePortrait] = {}
        for job, wanted in self._wanted.items():
            case = self._cases.setdefault(job, _Case())
            if case.inquiry.asked_at is not None:
                continue
            if pods := self._pods_to_ask_about(job, case, wanted):
                self._ask(job, case, pods, portraits)
            else:
                self._held_up.pop(job, None)
                if not self.desk.is_fresh(case.inquiry):
                    case.advice = {}
                    self.state.reshape(job)
        self._wanted = {}

    def _pods_to_ask_about(
        self, job: Job, case: _Case, wanted: dict[Shape, Mask]
    ) -> list[tuple[TaskPortrait, tuple[str, ...]]]:
        """The whole gang, so that all its answers are of one age."""
        cycle, table = self.cycle, self.state.nodes
        assert cycle is not None
        by_shape: dict[Shape, list[Task]] = {}
        for task in sorted(job.unplaced, key=cycle.policy.task_order):
            if task.shape.trait(self):
                by_shape.setdefault(task.shape.local or task.shape, []).append(task)
        is_fresh, has_gaps, pods = self.desk.is_fresh(case.inquiry), False, []
        for shape, tasks in by_shape.items():
            usable = self._usable(cycle, job, shape) | wanted.get(shape, False)
            for advice in {task.shape.trait(self) for task in tasks}:
                columns = advice.columns(table)
                has_gaps |= not advice.judgement.error and (usable & ~columns.passed & ~columns.refused).any()
            if not is_fresh and cycle.policy.job_ready(job):
                del tasks[max(_GROWTH_AT_ONCE, _room(cycle, shape)) :]
            if names := tuple(sorted(node.name for node in table.view(np.flatnonzero(usable)) if node)):
                pods += [(TaskPortrait.of(task), names) for task in tasks]
        return pods if has_gaps or not is_fresh else []

    def _ask(
        self,
        job: Job,
        case: _Case,
        pods: list[tuple[TaskPortrait, tuple[str, ...]]],
        portraits: dict[str, NodePortrait],
    ) -> None:
        nodes = None
        if self.desk.protocol is not Protocol.KUBE:
            names = {name for each in {id(names): names for _, names in pods}.values() for name in each}
            for name in names - portraits.keys():
                portraits[name] = NodePortrait.of(self.state.nodes.by_name[name], self.state)
            nodes = {name: portraits[name] for name in names}
        uids = [pod.info.uid for pod, _ in pods]
        self.desk.ask(case.inquiry, Placing(pods, nodes), partial(self._take_answer, job, case, uids))

    def _take_answer(self, job: Job, case: _Case, uids: list[str]) -> None:
        inquiry, state = case.inquiry, self.state
        judgements: dict[str, Judgement] | None = inquiry.result
        if judgements is None:
            failed = Judgement(frozenset(), error=inquiry.error) if inquiry.error else Judgement()
            judgements = dict.fromkeys(uids, failed)
        distinct = {judgement: Advice(judgement) for judgement in set(judgements.values())}
        case.advice, inquiry.result = {uid: distinct[judgement] for uid, judgement in judgements.items()}, None
        if any(judgement.objections or judgement.error for judgement in distinct):
            state.timers.set(job, self.desk.back_off(inquiry))
        else:
            inquiry.refusals = 0
        case.answered_at = state.now
        self._held_up.pop(job, None)
        behind, self._behind = self._behind, {}
        state.reshape(job)
        for each in (job, *behind):
            state.touch(each)

    def forget(self, job: Job) -> None:
        if case := self._cases.get(job):
            if not (job.unplaced and job.info):
                del self._cases[job]
                self._held_up.pop(job, None)
                self._behind.pop(job, None)
                self.state.reshape(job)
            elif self.desk.is_fresh(case.inquiry) and case.inquiry.refusals:
                self.state.timers.set(job, case.inquiry.until)  # a job has one timer, and an earlier one has rung


def _room(cycle: Cycle, shape: Shape) -> int:
    """On all nodes, though the search may be confined to some just now."""
    rows = np.flatnonzero(cycle.state.nodes.view().table.present)
    return int(cycle.search.room_on(shape, rows, now=False).sum(dtype=np.float64))


def _goes_before(cycle: Cycle, one: Job, other: Job, order_of_other: OrderKey | None) -> bool:
    if one.has_right_of_way:
        return one.priority >= other.priority
    if one.in_queue is not other.in_queue:
        return False
    return one.priority > other.priority if order_of_other is None else cycle.policy.job_order(one) < order_of_other
