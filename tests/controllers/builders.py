"""Jobs and pods as the job controller sees them, and a job in a cluster that exists only in memory."""

import itertools
from dataclasses import replace

from pumice.api.kinds import JOB
from pumice.api.objects import Key, format_time
from pumice_controllers.job.decision import decide
from pumice_controllers.job.roster import Roster
from pumice_controllers.job.status import is_urgent, job_status
from pumice_controllers.job.views import JobPod, JobView
from pumice_controllers.views import CommandView
from pumice_sandbox import builders
from pumice_sandbox.builders import task

__all__ = ["EPOCH", "World", "make_job", "on", "task"]

EPOCH = 1_800_000_000


def make_job(*tasks, name="j", status=None, **spec):
    raw = builders.job(name, *(tasks or [task("w", 2)]), **spec)
    raw["metadata"] |= {"uid": "uid", "creationTimestamp": format_time(EPOCH)}
    return JobView.of(raw | {"status": status or {}})


def on(event, action, **more):
    return {"event": event, "action": action, **more}


class World:
    """Pods are named `<task>-<index>`. The PodGroup is always admitted."""

    def __init__(self, *tasks, **spec):
        self.job = make_job(*tasks, **spec)
        self.now = EPOCH
        self.pods = {}
        self.created = []
        self.phases = []
        self.notices = []
        self.commands = []
        self.group_unknown = False
        self.eviction_note = None
        self.run_time_ceiling = None
        self.give_way = False
        self.plan = None
        self._roster = Roster()
        self._serials = itertools.count()

    @property
    def status(self):
        return self.job.status

    def step(self, *, batching=False, acting=True):
        """One pass of the controller. Returns whether it changed anything."""
        pods = self._roster.snapshot(self.job.uid, set())
        names = "group_unknown", "eviction_note", "run_time_ceiling", "give_way"
        surroundings = {name: getattr(self, name) for name in names}
        plan = self.plan = decide(self.job, pods, self.now, commands=self.commands, **surroundings)
        status = job_status(self.job, plan, plan.cause, self.now)
        written = status != self.status and (not batching or is_urgent(self.job, plan, pods))
        if written:
            if status.state.phase != self.status.state.phase:
                self.phases.append(status.state.phase)
            self.notices += plan.notices
            self.job = replace(self.job, status=status)
        self._roster.acknowledge(self.job.uid, pods)
        if acting:
            for pod in plan.victims:
                self.update(f"{pod.slot.task}-{pod.slot.replica}", deleting=True)
            for slot in plan.missing:
                self._create(slot)
            self.commands = [command for command in self.commands if command.uid not in plan.ledger.commands]
        return written or bool(plan.victims or plan.missing)

    def settle(self, *, starting=True, removing=True):
        """Run the controller and the kubelets until nothing changes."""
        for _ in range(50):
            if not self.step() and not self.run_kubelets(starting=starting, removing=removing):
                return self
        raise AssertionError(f"the job does not settle: {self.phases}")

    def run_kubelets(self, *, starting=True, removing=True):
        before = dict(self.pods)
        for name, pod in before.items():
            if pod.deleting and removing:
                self.remove(name)
            elif pod.phase == "Pending" and starting:
                self.update(name, phase="Running", ready=True)
        return self.pods != before

    def crash(self):
        """Only what is stored survives."""
        self._roster = Roster()
        for pod in self.pods.values():
            self._roster.change(None, pod)

    def update(self, name, **fields):
        before = self.pods[name]
        self.pods[name] = before._replace(**fields)
        self._roster.change(before, self.pods[name])

    def exit(self, name, code=0):
        self.update(name, phase="Failed" if code else "Succeeded", ready=False, exit_code=code, ended_at=self.now)

    def remove(self, name):
        self.update(name, deleting=True)
        self._roster.change(self.pods.pop(name), None)

    def command(self, action):
        serial = next(self._serials)
        self.commands.append(CommandView(Key("default", "c"), f"c{serial}", action, JOB, self.job.key, ("", serial)))

    def respecify(self, *tasks, **spec):
        self.job = replace(self.job, spec=make_job(*tasks, **spec).spec)

    def recreated(self):
        return sorted({name for name in self.created if self.created.count(name) > 1})

    def _create(self, slot):
        name = f"{slot.task}-{slot.replica}"
        assert name not in self.pods
        self.pods[name] = JobPod("j", self.job.uid, slot, f"p{next(self._serials)}", self.status.version, self.now)
        self.created.append(name)
        self._roster.change(None, self.pods[name])
