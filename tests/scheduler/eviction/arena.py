"""A World in which evicted pods terminate and are created again, as a kubelet and a controller would see to."""

from collections import Counter
from dataclasses import replace

from pumice_scheduler.engine.decisions import Evict, Nominate
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.inputs import Priorities
from tests.scheduler.world import World, configuration, gang

RANKS = {"lowest": 1, "low": 10, "mid": 50, "high": 100, "top": 1000}
OWNER = {"apiVersion": "batch/v1", "kind": "Job", "name": "owner", "uid": "owner", "controller": True}
PREEMPT, RECLAIM = "enqueue, allocate, preempt, backfill", "enqueue, allocate, reclaim, backfill"


def tiers(sharing="proportion", *more):
    """The default ones."""
    return [
        ["priority", {"name": "gang", "enablePreemptable": False}, "conformance"],
        ["overcommit", {"name": "drf", "enablePreemptable": False}, "predicates", sharing, "nodeorder", *more],
    ]


def job(name, size, rank="low", minimum=None, queue="default", on=(), owned=True, group=None, **pod_fields):
    """A gang. Its first pods are `on` these nodes already."""
    group, *pods = gang(name, size, minimum, queue, {"priorityClassName": rank, **(group or {})}, **pod_fields)
    for pod, node in zip(pods, on, strict=False):
        pod["spec"]["nodeName"], pod["status"] = node, {"phase": "Running"}
    for pod in pods if owned else ():
        pod["metadata"]["ownerReferences"] = [OWNER]
    return [group, *pods]


class Arena(World):
    def __init__(self, *objects, actions=PREEMPT, config=None, **options):
        super().__init__(*objects, config=config or configuration(actions), **options)
        self.tell(Priorities(RANKS))

    def terminate(self, *names, recreate=True):
        """Let these evicted pods go, or all of them."""
        for name in names or [name for name, info in self.pods().items() if info.deleting]:
            info = self.objects["Pod", name]
            self.remove("Pod", name)
            if recreate and info.controller:
                fresh = {"node": "", "nominated_node": "", "phase": "Pending", "deleting": False, "scheduled": 0.0}
                self._put("Pod", name, replace(info, uid=f"uid-{next(self._serials)}", **fresh))
        return self

    def play(self, rounds=20):
        """Until nobody is evicted any more."""
        for _ in range(rounds):
            self.run()
            if not any(info.deleting for info in self.pods().values()):
                return self
            self.terminate()
        raise AssertionError(f"evictions go on: {self.evictions}")

    def restart(self):
        self.engine = Engine(self.engine.configuration)
        self._inbox = [Priorities(RANKS), *self.objects.values()]
        return self

    def losses(self):
        """How many pods each group has lost."""
        return dict(Counter(eviction.group.key.name for eviction in self.eviction_records()))

    def eviction_records(self):
        batches = (each.evictions if isinstance(each, Nominate) else [each] for each in self.decisions)
        return [each for batch in batches for each in batch if isinstance(each, Evict)]

    def nominations(self):
        return {
            name: info.nominated_node for name, info in self.pods().items() if info.nominated_node and not info.node
        }
