"""Holds queues to the device classes in their capabilities. It is part of the capacity plugin."""

from collections.abc import Iterator, Mapping

from pumice_scheduler.engine import capabilities
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.bids import Relief
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.messages import Notice
from pumice_scheduler.engine.nodes import Node
from pumice_scheduler.engine.plugin import Plugin, Vote
from pumice_scheduler.engine.queue_info import device_class_of, device_key
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.resources import Resources, add
from pumice_scheduler.engine.state import State, Tracker
from pumice_scheduler.engine.task_states import UNPLACED
from pumice_scheduler.plugins.dra.grants import ClaimsOff
from pumice_scheduler.plugins.dra.pod_claims import expected_claims
from pumice_scheduler.plugins.dra.usage import Costs, Usage, costs_of, total_of

_EXCEEDED = "queue resource quota insufficient: insufficient dra-resource-exceeded"


class DeviceQuota(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._is_on = arguments.boolean("capacity.DynamicResourceAllocationEnable", True)
        self._limits_capacities = arguments.boolean("capacity.DRAConsumableCapacityEnable", True)
        self._usage = Usage(state)
        self._tracker: Tracker | None = None
        self._admitted: dict[Job, Costs] = {}
        """The minimums of the jobs that hold quota and have not started."""

    def hear(self, notice: Notice) -> None:
        self._is_on &= not isinstance(notice, ClaimsOff)

    def begin_cycle(self) -> None:
        self._usage.catch_up()
        if self._tracker:
            self._review_admitted()

    def note_booking(self, task: Task, node: Node, times: int) -> None:
        if task.info.claims:
            self._usage.book(task, times)

    def queue_allocated(self, queue: Queue) -> Resources:
        return self._usage.of(queue)

    def job_enqueueable(self, job: Job, relief: Relief) -> Vote | Wait:
        if not (queues := self._limited(job)) or not (minimum := self._minimum(job)):
            return Vote.ABSTAIN
        self._review_admitted()
        for queue in queues:
            booked = self._booked(queue, but_for=job)
            held = self._usage.beyond(queue, booked)
            # What eviction frees is known only once the victims are chosen. The room test comes after that.
            if not any(queue in holder.lineage for holder in relief.quota):
                add(held, self._usage.of(queue))
            needs = self._usage.beyond(queue, {key: cost for key, cost in minimum.items() if key not in booked})
            if figures := self._excess(queue, needs, held):
                message = f"{_EXCEEDED}. Queue {queue.name} is limited by its capability: {figures}."
                return Wait(message, Code.WAITING_FOR_QUEUE, Change.QUEUES)
        return Vote.ABSTAIN

    def pre_filter(self, task: Task) -> Wait | None:
        """Pods without requests are never asked about queue room."""
        return self.queue_room(task) if task.info.claims and task.shape.best_effort else None

    def queue_room(self, task: Task) -> Wait | None:
        for queue in self._limited(task.job) if task.info.claims else ():
            needs = self._usage.beyond(queue, self._usage.costs(task))
            if figures := self._excess(queue, needs, self._usage.of(queue)):
                return _at_capability(queue, figures)
        return None

    def job_pipelined(self, job: Job) -> Vote | Wait:
        """A search for victims places pods without asking for queue room, so it is asked here for all of them."""
        for queue in self._limited(job):
            placed = (costs for task, costs in self._usage.charged(job).items() if task.state in UNPLACED)
            needs = total_of({key: cost for costs in placed for key, cost in costs.items()})
            held = dict(self._usage.of(queue))
            add(held, needs, -1)
            if figures := self._excess(queue, needs, held):
                return _at_capability(queue, figures)
        return Vote.ABSTAIN

    def _limited(self, job: Job) -> list[Queue]:
        return [queue for queue in job.queue.lineage if queue.spec.device_limits] if self._is_on else []

    def _booked(self, queue: Queue, but_for: Job) -> Costs:
        """A job that was admitted before it had pods may ask for more than a whole quota. That holds up no other."""
        booked: Costs = {}
        for job, costs in self._admitted.items():
            if job is not but_for and _is_in(job, queue):
                needs = total_of(costs)
                if not any(self._excess(each, needs, {}) for each in self._limited(job)):
                    booked |= costs
        return booked

    def _excess(self, queue: Queue, needs: Resources, held: Resources) -> str:
        limits = dict(self._limits(queue.spec.device_limits, needs))
        return capabilities.figures(needs, held, capabilities.short(needs, held, limits))

    def _limits(self, listed: Mapping[str, int], needs: Resources) -> Iterator[tuple[str, int]]:
        """A count of 0 is no limit. A class that is listed has none of the capacities that are not."""
        for key in needs:
            device_class = device_class_of(key)
            if key == device_key(device_class):
                if listed.get(key):
                    yield key, listed[key]
            elif self._limits_capacities and device_class in map(device_class_of, listed):
                yield key, listed.get(key, 0)

    def _review_admitted(self) -> None:
        self._tracker = self._tracker or self.state.track()
        for job in self._tracker.take_jobs():
            waits = job.info and job.holds_quota and not job.is_underway
            if waits and (minimum := self._minimum(job)):
                self._admitted[job] = minimum
            elif self._admitted.pop(job, None):
                self.state.announce(Change.QUEUES)

    def _minimum(self, job: Job) -> Costs:
        """The claims of the first pods by name: for each role that has a minimum, or else for the whole job."""
        tasks = sorted((task for task in job.tasks if task.info.claims), key=lambda task: task.info.key)
        if minimums := job.spec.role_minimums:
            by_role: dict[str, list[Task]] = {}
            for task in tasks:
                by_role.setdefault(task.info.role, []).append(task)
            tasks = [task for role, members in by_role.items() for task in members[: minimums.get(role, 0)]]
        else:
            tasks = tasks[: job.spec.min_member]
        return costs_of(claim for task in tasks for claim in expected_claims(self.state.catalog, task.info))


def _is_in(job: Job, queue: Queue) -> bool:
    return job.in_queue is not None and queue in job.in_queue.lineage


def _at_capability(queue: Queue, figures: str) -> Wait:
    message = f"queue {queue.name} is at its capability (insufficient dra-resource-exceeded): {figures}"
    return Wait(message, Code.WAITING_FOR_QUEUE, Change.QUEUES)
