"""The engine's picture of the cluster. It lives as long as the process, and is updated, never copied."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pumice.api.objects import Key
from pumice.api.podgroup import PodGroupPhase
from pumice_scheduler.engine.facts.catalog import Catalog, Fact, Readability
from pumice_scheduler.engine.facts.selectors import NamespaceInfo, ServiceInfo
from pumice_scheduler.engine.features import Feature
from pumice_scheduler.engine.grants import NOTHING_GRANTED, Grant, Granted
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import (
    BindFailed,
    EvictionFailed,
    Info,
    NodeInfo,
    PodInfo,
    Priorities,
    Removed,
    Settings,
    Update,
)
from pumice_scheduler.engine.jobs import OCCUPANCY, Job, Setback, Task
from pumice_scheduler.engine.loads import Loads
from pumice_scheduler.engine.messages import Notice
from pumice_scheduler.engine.neighbours.census import Census
from pumice_scheduler.engine.neighbours.selections import Labels
from pumice_scheduler.engine.neighbours.siblings import Siblings
from pumice_scheduler.engine.network.fabric import Network
from pumice_scheduler.engine.nodes import Node, NodeTable, Revision
from pumice_scheduler.engine.oversold import Oversold
from pumice_scheduler.engine.promises import GateSettings, awaits_its_queue
from pumice_scheduler.engine.queue_info import QueueInfo
from pumice_scheduler.engine.queues import Queues
from pumice_scheduler.engine.reasons import Change, Code, Verdict, Wait
from pumice_scheduler.engine.resources import Resources
from pumice_scheduler.engine.samples import LoadSamples
from pumice_scheduler.engine.shapes import Shape, Traits, as_selected, with_traits
from pumice_scheduler.engine.storage.inputs import StorageSettings
from pumice_scheduler.engine.storage.ledger import Storage
from pumice_scheduler.engine.task_states import ACTIVE, UNPLACED, TaskState
from pumice_scheduler.engine.timers import Timers
from pumice_scheduler.engine.usage import UsageRecord

LONGEST_BIND_BACKOFF_SECONDS = 120.0

_PLENTY = 2**44
_FINISHED = {"Succeeded": TaskState.SUCCEEDED, "Failed": TaskState.FAILED}
_ON_A_NODE = {"Pending": TaskState.BOUND, "Running": TaskState.RUNNING}
_LOST = (TaskState.RELEASING, TaskState.FAILED, TaskState.ABSENT)


@dataclass(slots=True)
class Tracker:
    """What has happened since its owner last looked."""

    jobs: dict[Job, None] = field(default_factory=dict)
    changes: Change = Change.NONE

    def take_jobs(self) -> list[Job]:
        jobs, self.jobs = list(self.jobs), {}
        return jobs


class State:
    def __init__(self, retry_seconds: float = 1.0, *, is_simulated: bool = False) -> None:
        self.is_simulated = is_simulated
        """Whether errands go unanswered."""
        self.now = 0.0
        self.retry_seconds = retry_seconds
        """The wait before a retry that no event announces."""
        self.nodes = NodeTable()
        self.loads = Loads(self.nodes)
        self.storage = Storage(self.nodes, self.touch, self.announce)
        self.tasks: dict[str, Task] = {}
        self.jobs: dict[Key, Job] = {}
        self.queues = Queues(self.touch, self.announce)
        self.catalog = Catalog(self.announce)
        self.network = Network(self.catalog, self.nodes)
        self.priorities = Priorities({})
        self.census = Census(self.nodes, self.tasks.values(), self._namespace_labels, self._reselected)
        self.siblings = Siblings(self.catalog)
        self.usage = UsageRecord()
        """The latest that was stored or decided. It carries the fairshare plugin's memory across configurations."""
        self.timers: Timers[Job] = Timers()
        self.alarms: Timers[Change] = Timers()
        """Changes that time alone brings. Each is announced when it is due."""
        self.traits_of: Callable[[Task], Traits] = lambda _: ()
        self.grantors: Sequence[Callable[[Task, Node, TaskState], Grant | None]] = ()
        self.bookkeepers: Sequence[Callable[[Task, Node, int], None]] = ()
        self.listeners: Sequence[Callable[[Notice], None]] = ()
        self.evaluated: frozenset[Feature] = frozenset()
        self.trackers: list[Tracker] = []
        self.unreported: dict[Job, None] = {}
        self._unsettled: dict[Job, None] = {}
        self._namespaces_changed = False
        self._oversold: Oversold | None = None
        """Made when a node first revises its batch resources."""
        self._overlooked: Resources = {}
        self._true_offers: dict[str, Resources] = {}

    def track(self) -> Tracker:
        """Start to follow changes. To a new tracker every job is news."""
        self.trackers.append(Tracker(dict.fromkeys(self.jobs.values())))
        return self.trackers[-1]

    def touch(self, job: Job) -> None:
        """Note that a job has changed, so that it is tried and reported again."""
        self._unsettled[job] = self.unreported[job] = None
        for tracker in self.trackers:
            tracker.jobs[job] = None

    def pronounce(self, job: Job, source: str, verdict: Verdict) -> None:
        """Note why a job waits. It is reported again only if that reads differently."""
        old = job.verdicts.get(source)
        job.verdicts[source] = verdict
        if old is None or old.kind != verdict.kind or old.pod_codes != verdict.pod_codes:
            self.unreported[job] = None

    def announce(self, change: Change) -> None:
        bits = change._value_
        for tracker in self.trackers:
            if bits & ~tracker.changes._value_:  # most are no news, and a Flag's own operators are slow
                tracker.changes |= change

    def overlook(self, resources: Iterable[str]) -> None:
        """Let every node count as having plenty of these, in place of those named before."""
        if (overlooked := dict.fromkeys(resources, _PLENTY)) != self._overlooked:
            self._overlooked, offers, self._true_offers = overlooked, self._true_offers, {}
            for info in [node.info for node in self.nodes.by_name.values() if node.info]:
                self._set_node(info.name, replace(info, allocatable=offers.get(info.name, info.allocatable)))

    def apply(self, update: Update) -> None:
        match update:
            case PodInfo():
                self._put_pod(update)
            case NodeInfo():
                self._set_node(update.name, update)
            case GroupInfo():
                self._set_group(update.key, update)
            case QueueInfo():
                self.queues.set_info(update.name, update)
            case Removed():
                self._remove(update.info)
            case BindFailed():
                self._bind_failed(update)
            case EvictionFailed():
                self._eviction_failed(update)
            case Fact() | Readability():
                self.catalog.apply(update)
                self._review_fact(update)
            case Priorities() | StorageSettings() | GateSettings() | UsageRecord() | LoadSamples():
                self._take_settings(update)
            case Notice():
                for listener in self.listeners:
                    listener(update)
            case _:
                self.storage.apply(update)

    def _take_settings(self, settings: Settings | LoadSamples) -> None:
        match settings:
            case Priorities():
                self._set_priorities(settings)
            case StorageSettings():
                self.storage.configure(settings)
            case GateSettings():
                self.queues.gates = settings
            case UsageRecord():
                self.usage = settings
            case LoadSamples():
                self.loads.take(settings, self.now)

    def move(self, task: Task, state: TaskState, node: Node | None, granted: Granted | None = None) -> None:
        """The one place where a task changes state. A move that a trial may undo wakes nobody.

        A task that gets a new place gets new grants, unless an undo says which it had.
        """
        if self.census.rolls and task.state in UNPLACED and state in ACTIVE and self.census.selecting(task):
            self.announce(Change.NEIGHBOURS)
        rebook = node is not task.node or OCCUPANCY.get(state) is not OCCUPANCY.get(task.state)
        if rebook and task.node:
            self._book(task, task.node, -1)
        if node is not task.node and task.info.shape.volumes:
            self.storage.claims.move(task, node)
        if granted is not None:
            task.granted = granted
        elif node and rebook and self.grantors and _needs_grants(task, state, node):
            grants = tuple([grant for grantor in self.grantors if (grant := grantor(task, node, state))])
            task.granted = Granted(node.name, grants) if grants else NOTHING_GRANTED
        task.job.recount(task, task.state, state)
        task.state, task.node = state, node
        if rebook and node:
            self._book(task, node, 1)

    def evict(self, victims: Mapping[Task, Node]) -> None:
        """Count pods as leaving their nodes. A search may have taken them off already."""
        for task, node in victims.items():
            task.evicted = True
            self._note_loss(task)
            self.move(task, TaskState.RELEASING, node)
        for job in dict.fromkeys(task.job for task in victims):
            self.touch(job)
        if victims:
            self.announce(Change.ROOM)

    def reshape(self, job: Job) -> None:
        """Ask again for the traits of a job's waiting pods, and try it again if they have changed."""
        for task in (*job.unplaced, *(vacancy.stand_in for vacancy in job.vacancies.values())):
            if (shape := self.shape_for(task)) is not task.shape:
                task.shape = shape
                self.touch(job)

    def shape_for(self, task: Task) -> Shape:
        """The shape that the pod has, or would have, while it waits."""
        shape = as_selected(task.info.shape, self.census.selecting(task)) if self.census.rolls else task.info.shape
        return with_traits(shape, self.traits_of(task) if task.job.info else ())

    def _reselected(self, task: Task) -> None:
        if task in task.job.unplaced:
            task.shape = self.shape_for(task)
            self.touch(task.job)

    def _namespace_labels(self, name: str) -> Labels | None:
        shelf = self.catalog[NamespaceInfo]
        if not shelf.readable:
            return None
        namespace = shelf.of("").get(name)
        return namespace.labels if namespace else {"kubernetes.io/metadata.name": name}

    def _review_fact(self, news: Fact | Readability) -> None:
        if isinstance(news, ServiceInfo):
            self.siblings.review_service(news.key)
        elif isinstance(news, NamespaceInfo) or (isinstance(news, Readability) and news.fact is NamespaceInfo):
            self._namespaces_changed = True

    def settle(self) -> None:
        """Bring the queues' sums up to date with the jobs that changed, and forget what has gone."""
        if self._namespaces_changed:
            self._namespaces_changed = False
            if self.census.review_namespaces():
                self.announce(Change.ROOM | Change.NEIGHBOURS)
        for job in self._unsettled:
            if job.info:
                job.review_admission()
                self.queues.recharge(job)
            elif not job.tasks and self.jobs.get(job.key) is job:
                del self.jobs[job.key]
        if self._oversold and self._oversold.review(self._unsettled, self.now):
            self.announce(Change.NODES)
        self._unsettled.clear()

    def _book(self, task: Task, node: Node, times: int) -> None:
        self.nodes.book(node, task.shape, OCCUPANCY[task.state], times)
        if times > 0:
            node.tasks[task] = None
        else:
            del node.tasks[task]
        if self.census.rolls:
            self.census.count(task, times)
        for bookkeeper in self.bookkeepers:
            bookkeeper(task, node, times)

    def _job(self, key: Key) -> Job:
        return self.jobs.get(key) or self.jobs.setdefault(key, Job(key))

    def _remove(self, info: Info) -> None:
        match info:
            case PodInfo():
                if task := self.tasks.pop(info.uid, None):
                    self._observe(task, TaskState.ABSENT, None)
                    self._leave_job(task)
                    self.census.withdraw(task)
            case NodeInfo():
                self._set_node(info.name, None)
            case GroupInfo():
                self._set_group(info.key, None)
            case QueueInfo():
                self.queues.set_info(info.name, None)
            case Fact():
                self.catalog.remove(info)
                self._review_fact(info)
            case _:
                self.storage.apply(info, gone=True)

    def _put_pod(self, info: PodInfo) -> None:
        job = self._job(Key(info.key.namespace, info.group))
        task = self.tasks.get(info.uid)
        if task is None:
            task = self.tasks[info.uid] = Task(info, job)
            self._join_job(task)
            self.census.enrol(task)
            if job.vacancies:
                job.fill_vacancy(task)
        elif (old := task.info) is not info:
            if old.labels != info.labels or old.ties != info.ties:
                self._relabel(task, info)
            regated = old.gates and awaits_its_queue(old) != awaits_its_queue(info)
            if regated or task.job is not job or old.shape is not info.shape or old.role != info.role:
                self._refile(task, info, job)
            elif task.node and (old.annotations != info.annotations or (task.granted.grants and old.node != info.node)):
                self._rebook(task, task.node, info)
        task.info = info
        if job.subgroups:
            job.subgroups.file(task)  # its labels may have changed
        self._observe(task, *self._observed_place(task))

    def _rebook(self, task: Task, node: Node, info: PodInfo) -> None:
        """Its annotations say which cards it holds. The echo of our own bind frees none."""
        if task.info.node:
            self.announce(Change.ROOM)
        self._book(task, node, -1)
        task.info = info
        self._book(task, node, 1)

    def _relabel(self, task: Task, info: PodInfo) -> None:
        before = self.census.selecting(task)
        self.census.revise(task, info)
        if task.node and self.census.selecting(task) != before:
            self.announce(Change.ROOM | Change.NEIGHBOURS)

    def _join_job(self, task: Task) -> None:
        job = task.job
        job.tasks[task] = None
        if job.subgroups:
            job.subgroups.file(task)
        if volumes := task.info.shape.volumes:
            self.storage.claims.name(volumes, job, 1)

    def _leave_job(self, task: Task) -> None:
        job = task.job
        del job.tasks[task]
        if job.subgroups:
            job.subgroups.unfile(task)
        if volumes := task.info.shape.volumes:
            self.storage.claims.name(volumes, job, -1)

    def _refile(self, task: Task, info: PodInfo, job: Job) -> None:
        """Count a task afresh, when what its counts are filed under has changed."""
        state, node, choices = task.state, task.node, self.storage.claims.held_by(task)
        self.move(task, TaskState.ABSENT, None)
        self._leave_job(task)
        self.touch(task.job)
        task.info, task.job, task.shape = info, job, info.shape
        self._join_job(task)
        self.move(task, state, node)
        self.storage.claims.hold(task, choices)
        if node:
            self.announce(Change.ROOM)

    def _observed_place(self, task: Task) -> tuple[TaskState, Node | None]:
        info = task.info
        if finished := _FINISHED.get(info.phase):
            return finished, None
        # An event from before our bind must not undo it.
        node = self.nodes.node(info.node) if info.node else task.node
        if info.deleting or task.evicted:
            return TaskState.RELEASING, node
        if info.node:
            return _ON_A_NODE.get(info.phase, TaskState.UNKNOWN), node
        if node:
            return TaskState.BINDING, node
        return TaskState.GATED if info.gates else TaskState.PENDING, None

    def _observe(self, task: Task, state: TaskState, node: Node | None) -> None:
        """A move that has really happened."""
        job, uid = task.job, task.info.uid
        if task.node and (node is not task.node or OCCUPANCY.get(state) is not OCCUPANCY.get(task.state)):
            self.announce(Change.ROOM)
        if node and node is not task.node and self.census.rolls and self.census.selecting(task):
            self.announce(Change.NEIGHBOURS)
        if task.state in ACTIVE and state in _LOST:
            self._note_loss(task)
        if (vacancy := job.vacancies.get(uid)) and vacancy.since is None and state is not TaskState.RELEASING:
            vacancy.since = self.now
        self.move(task, state, node)
        if state is TaskState.PENDING:
            task.shape = self.shape_for(task)
        self.touch(job)

    def _note_loss(self, task: Task) -> None:
        job = task.job
        if job.info and (job.info.min_member > 1 or task.subgroup):
            task.shape = self.shape_for(task)  # its stand-in is placed like a waiting pod
            job.open_vacancy(task)

    def _eviction_failed(self, failure: EvictionFailed) -> None:
        if task := self.tasks.get(failure.uid):
            task.evicted = False
            self._put_pod(task.info)

    def _bind_failed(self, failure: BindFailed) -> None:
        task = self.tasks.get(failure.uid)
        if task is None or task.info.node or task.node is None:
            return
        count = task.setback.failures + 1 if task.setback else 1
        backoff = min(self.retry_seconds * 2.0 ** min(count - 1, 32), LONGEST_BIND_BACKOFF_SECONDS)
        wait = Wait(f"failed to bind to node {failure.node}: {failure.error}", Code.SCHEDULER_ERROR)
        task.setback = Setback(count, self.now + backoff, wait)
        self._observe(task, TaskState.RELEASING if task.info.deleting else TaskState.PENDING, None)

    def _set_node(self, name: str, info: NodeInfo | None) -> None:
        if info and self._overlooked:
            self._true_offers[name] = info.allocatable
            info = replace(info, allocatable={**info.allocatable, **self._overlooked})
        else:
            self._true_offers.pop(name, None)
        revision = self.nodes.set_info(name, info)
        self.queues.unreported |= revision is not Revision.IMAGES
        if revision is Revision.ANY:
            self.announce(Change.NODES)
        elif revision is Revision.OVERSOLD:
            self._oversold = self._oversold or Oversold(self.jobs.values(), self.alarms, self.retry_seconds)
            self._oversold.has_changed = True

    def _set_group(self, key: Key, info: GroupInfo | None) -> None:
        job = self._job(key)
        if info is None:
            job.admitted = job.started = False
        elif job.info is None:
            job.admitted = info.phase not in ("", PodGroupPhase.PENDING)
            job.started = job.admitted and info.phase != PodGroupPhase.INQUEUE
        elif replace(info, phase=job.info.phase) == job.info:
            return
        job.info = info
        job.unchecked_roles.clear()
        job.regroup()
        job.priority = self._priority_of(info)
        self.queues.file(job, info.queue if info else None)
        self.reshape(job)
        self.touch(job)

    def _set_priorities(self, priorities: Priorities) -> None:
        readability_changed, self.priorities = priorities.readable != self.priorities.readable, priorities
        for job in self.jobs.values():
            if readability_changed or job.priority != self._priority_of(job.info):
                job.priority = self._priority_of(job.info)
                self.touch(job)

    def _priority_of(self, info: GroupInfo | None) -> int:
        return self.priorities.values.get(info.priority_class if info else "", self.priorities.default)


def _needs_grants(task: Task, state: TaskState, node: Node) -> bool:
    """A pod that was promised what others are leaving chooses again when it takes room that is free."""
    if task.is_bound:
        return False
    if node is task.node:
        return task.state is TaskState.PIPELINED and state is TaskState.ALLOCATED
    is_put_back = task.state is TaskState.ABSENT and task in task.job.tasks
    return not is_put_back
