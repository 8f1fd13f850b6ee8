"""A World whose objects are as old as they seem, with an operator that creates pods for admitted groups."""

from pumice.api import keys
from pumice.api.objects import format_time
from pumice_scheduler.engine.decisions import GroupReport, LiftGates
from pumice_scheduler.engine.engine import Engine
from tests.scheduler.world import GPU, PRIORITIES, World, configuration, gang

AFTER, TIMEOUT = 60, 600
SETTINGS = {"reservation.after": f"{AFTER}s", "reservation.timeout": f"{TIMEOUT}s"}


def with_reservation(**others):
    return configuration(arguments={"reservation": SETTINGS}, **others)


def gpus(name, size, gpu=1, estimate=None, priority=None, minimum=None, queue="default", **pod_fields):
    """A gang whose pods exist from the start."""
    group = {"annotations": {keys.RUNNING_ESTIMATE: f"{estimate}s"}} if estimate else {}
    group |= {"priorityClassName": priority} if priority else {}
    return gang(name, size, minimum, queue, group, gpu=gpu, **pod_fields)


class TimedWorld(World):
    def __init__(self, *objects, config=None, **others):
        self.began = {}
        """When each group's first pod was bound."""
        self._unborn = {}
        super().__init__(*objects, config=config or with_reservation(), **others)

    def add(self, *objects):
        for raw in (raw for item in objects for raw in (item if isinstance(item, list) else [item])):
            super().add({**raw, "metadata": {"creationTimestamp": format_time(self.now), **raw["metadata"]}})
        return self

    def submit(self, name, size, gpu=1, **fields):
        """Like a Job: it has minResources, and gets its pods once it is admitted."""
        group, *self._unborn[name] = gpus(name, size, gpu, **fields)
        group["spec"]["minResources"] = {GPU: str(size * gpu)}
        return self.add(group)

    def end(self, *groups):
        for group in groups:
            self.remove("Pod", *self.pods(f"{group}-")).remove("PodGroup", group)
        return self

    def restart(self):
        self.engine = Engine(self.engine.configuration)
        self._inbox = [PRIORITIES, *self.objects.values()]
        return self

    def holder(self):
        return next((job.key.name for job in self.engine.state.jobs.values() if job.reserved), None)

    def _bind(self, info, node_name):
        super()._bind(info, node_name)
        self.change_pod(info.key.name, scheduled=self.now)
        self.began.setdefault(info.group, self.now)

    def _obey(self, decision):
        super()._obey(decision)
        for info in decision.pods if isinstance(decision, LiftGates) else ():
            self.change_pod(info.key.name, gates=())
        if isinstance(decision, GroupReport) and decision.phase == "Inqueue":
            self.add(self._unborn.pop(decision.group.key.name, []))
