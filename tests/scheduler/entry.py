"""Jobs and queues for the tests of admission."""

from dataclasses import replace

from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.group_info import LAPSE_NOTE
from tests.scheduler.world import GPU, PRIORITIES, World, gang, queue


def sized(name, size=1, queue="default", cpu=1, gpu=0, group=None, **pod_fields):
    """A gang whose `minResources` are those of its pods, as for a vcjob."""
    needs = {"cpu": cpu * size, GPU: gpu * size, "pods": size}
    namespace = {"namespace": pod_fields["namespace"]} if "namespace" in pod_fields else {}
    group = {"minResources": needs, **namespace, **(group or {})}
    return gang(name, size, queue=queue, group=group, cpu=cpu, gpu=gpu, **pod_fields)


def limited(name, limits, **spec):
    return queue(name, annotations={f"pumice.io/{key}": str(value) for key, value in limits.items()}, **spec)


class Cluster(World):
    """It also does the part of a job controller, and of a new leader."""

    def __init__(self, *objects, **settings):
        self.unborn = {}
        super().__init__(*objects, **settings)

    def submit(self, *gangs):
        """The pods of each are created only once its group is admitted."""
        for group, *pods in gangs:
            self.unborn[group["metadata"]["name"]] = pods
            self.add(group)
        return self

    def step(self):
        super().step()
        for name in [name for name in self.unborn if name in self.admitted()]:
            self.add(self.unborn.pop(name))
        return self

    def end(self, *names):
        for name in names:
            self.unborn.pop(name, None)
            self.remove("Pod", *(pod for pod, info in self.pods().items() if info.group == name))
            self.remove("PodGroup", name)
        return self

    def admitted(self):
        present = {name for kind, name in self.objects if kind == "PodGroup"}
        return {name for name, report in self.groups.items() if report.phase != "Pending"} & present

    def restart(self):
        """A new engine gets the objects, with the statuses that were written."""
        self.engine = Engine(self.engine.configuration)
        for name, report in self.groups.items():
            if info := self.objects.get(("PodGroup", name)):
                lapsed = LAPSE_NOTE in (report.why_not or "")
                self.objects["PodGroup", name] = replace(info, phase=report.phase, lapsed=lapsed)
        self._inbox = [PRIORITIES, *reversed(self.objects.values())]
        return self

    def reason(self, name):
        return self.waits[f"{name}-w-0"].code
