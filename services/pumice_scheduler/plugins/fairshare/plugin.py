"""Orders jobs by their namespaces' usage, which it follows through the jobs' charges."""

from collections import defaultdict
from collections.abc import Iterator

from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.charges import NO_CHARGE, Charge
from pumice_scheduler.engine.cycle import Action
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.ordering import NamespaceOrder
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.resources import Resources, Tally, add, dominant_share
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.fairshare.ledger import Ledger, RunningPod, accrue
from pumice_scheduler.plugins.fairshare.recorder import Recorder


class FairShare(NamespaceOrder):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        self._ledger = Ledger(_positive_duration(arguments, "fairshare.halfLife", "24h"))
        self._lookahead = _positive_duration(arguments, "fairshare.lookahead", "1s")
        self._recorder = Recorder(lambda: self._ledger.take_record(state.now, self._standing))
        self._tracker = state.track()
        self._restored = False
        self._charges: dict[Job, Charge] = {}
        """What is booked for each job that holds or was promised anything."""
        self._promised: dict[str, Tally] = {}
        """By namespace, the `minResources` of admitted jobs that their pods do not use yet."""
        self._orders: defaultdict[str, dict[bool, float]] = defaultdict(dict)
        """The answers of this cycle, by namespace and by whether the job is admitted."""

    def companion(self, policy: Policy) -> Action:
        return self._recorder

    def begin_cycle(self) -> None:
        self._orders.clear()
        self._follow_jobs()
        # Only by the first cycle does the state have the stored record and all the pods.
        if not self._restored:
            self._restored = True
            self._ledger.restore(self.state.usage, self._running_pods(), self.state.now)
            if self.state.usage.held:
                self._recorder.note_change()

    def job_order(self, job: Job) -> float:
        if self._tracker.jobs:
            self._follow_jobs()
        orders = self._orders[job.key.namespace]
        if job.admitted not in orders:
            orders[job.admitted] = self._standing(job.key.namespace, with_promises=not job.admitted)
        return orders[job.admitted]

    def _standing(self, namespace: str, *, with_promises: bool = False) -> float:
        """For how many seconds it will have had the whole cluster, once it has kept what it holds for the lookahead.

        Promises count for admission, or one namespace could take all of that before it has a single pod. They do not
        count against the very jobs that they were made to.
        """
        used = self._ledger.used(namespace, self.state.now)
        accrue(used, self._ledger.held(namespace), self._lookahead)
        if with_promises:
            accrue(used, self._promised.get(namespace, {}), self._lookahead)
        return dominant_share(used, self.state.nodes.total)

    def _running_pods(self) -> Iterator[RunningPod]:
        for task in self.state.tasks.values():
            if task.state in (TaskState.BOUND, TaskState.RUNNING) and task.job.info:
                yield RunningPod(task.info.key.namespace, task.shape.requests, task.info.scheduled)

    def _follow_jobs(self) -> None:
        for job in self._tracker.take_jobs():
            old, new, namespace = self._charges.pop(job, NO_CHARGE), job.charge, job.key.namespace
            if new.committed or new.inqueue:
                self._charges[job] = new
            if old.committed != new.committed:
                self._ledger.hold(namespace, old.committed, -1, self.state.now)
                self._ledger.hold(namespace, new.committed, 1, self.state.now)
                self._recorder.note_change()
            if old.inqueue != new.inqueue:
                self._change_promise(namespace, old.inqueue, new.inqueue)
            if old is not new:
                self._orders.pop(namespace, None)

    def _change_promise(self, namespace: str, old: Resources, new: Resources) -> None:
        promised = self._promised.setdefault(namespace, {})
        add(promised, old, -1)
        add(promised, new)
        if not promised:
            del self._promised[namespace]


def _positive_duration(arguments: Arguments, name: str, default: str) -> float:
    if seconds := arguments.duration(name, default):
        return seconds
    raise ConfigurationError(f"fairshare: {name} must be longer than 0s")
