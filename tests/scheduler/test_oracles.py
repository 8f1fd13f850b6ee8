"""The fast paths against slow, plain ones, on random histories."""

import math
import random
import statistics
from collections import Counter
from dataclasses import replace

import pytest

from pumice.api import keys
from pumice_scheduler.engine import ranking, search
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.decisions import Bind
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.jobs import TaskState
from tests.scheduler.world import GPU, PRIORITIES, World, configuration, gang, node, pod, pod_group, queue

SEEDS = range(20)
QUEUES = ("default", "a", "b")
PREFERS_EAST = {
    "nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 7, "preference": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["east"]}]}}
        ]
    }
}
WITH_PORT = [{"name": "c", "ports": [{"hostPort": 80}], "resources": {"requests": {"cpu": "1"}}}]


def random_node(rng, name):
    taints = [{"key": "t", "effect": rng.choice(["NoSchedule", "PreferNoSchedule"])}] * (rng.random() < 0.25)
    size = {"cpu": rng.choice([2, 4, 8]), "memory": rng.choice(["8Gi", "30Gi"]), "gpu": rng.choice([0, 2, 4])}
    labels = {"zone": rng.choice(["east", "west"])}
    return node(name, **size, pods=rng.choice([3, 110]), labels=labels, taints=taints, unschedulable=rng.random() < 0.1)


def random_fields(rng):
    extra = [{}, {}, {}, {"nodeSelector": {"zone": "east"}}, {"affinity": PREFERS_EAST}, {"containers": WITH_PORT}]
    size = {
        "cpu": rng.choice([None, "500m", 1, 1, 3]),
        "memory": rng.choice([None, "3Gi"]),
        "gpu": rng.choice([0, 0, 1]),
    }
    return size | rng.choice([*extra, {"tolerations": [{"operator": "Exists"}]}])


class History:
    """Random things that happen to a cluster."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.capability = rng.choice([3, 6])
        self.kinds_of_pod = [random_fields(rng) for _ in range(4)]
        self.jobs = 0
        self.manifests = {}
        queues = queue("a", rng.randint(1, 3), capability={"cpu": self.capability}), queue("b", rng.randint(1, 3))
        cluster = [random_node(rng, f"n{index}") for index in range(4)]
        self.world = World(cluster, *queues, refuse=lambda _: rng.random() < self.refusal_rate)
        self.refusal_rate = 0.05

    def step(self):
        rng = self.rng
        happenings = [self.submit] * 4 + [self.end_pod] * 4 + [self.replace_pod] * 2
        for happen in rng.choices([*happenings, self.change_node, self.change_group], k=rng.randint(1, 3)):
            happen()
        self.world.run(rng.choice([0, 0, 1, 20]))

    def submit(self):
        rng, name = self.rng, f"j{self.jobs}"
        self.jobs += 1
        size, kinds = rng.randint(1, 4), rng.sample(self.kinds_of_pod, rng.choice([1, 1, 2]))
        members = [
            pod(
                f"{name}-w-{index}",
                name,
                annotations={keys.TASK_SPEC: f"r{index % len(kinds)}"},
                **kinds[index % len(kinds)],
            )
            for index in range(size)
        ]
        spec = rng.choice([{}, {"minResources": {"cpu": rng.randint(1, 4)}}, {"priorityClassName": "high"}])
        minimum = rng.choice([size, size, rng.randint(0, size)])
        self.manifests |= {member["metadata"]["name"]: member for member in members}
        self.world.add(pod_group(name, minimum, rng.choice(QUEUES), **spec), members)

    def end_pod(self):
        if name := self._any(self.world.placed()):
            if self.world.objects["Pod", name].deleting:
                self.world.remove("Pod", name)
            else:
                self.world.change_pod(
                    name, **self.rng.choice([{"phase": "Succeeded"}, {"phase": "Failed"}, {"deleting": True}])
                )

    def replace_pod(self):
        if name := self._any(self.world.pods()):
            self.world.remove("Pod", name).add(self.manifests[name])

    def change_node(self):
        """Only an empty node changes, or it could end up with less than its pods hold."""
        name = f"n{self.rng.randrange(7)}"
        if ("Node", name) in self.world.objects and self.rng.random() < 0.5:
            self.world.remove("Node", name)
        elif name not in self.world.placed().values():
            self.world.add(random_node(self.rng, name))

    def change_group(self):
        if name := self._any([name for kind, name in self.world.objects if kind == "PodGroup"]):
            self.world.remove("PodGroup", name)

    def _any(self, names):
        return self.rng.choice(sorted(names)) if names else None


def histories(seed, steps=40):
    history = History(seed)
    for _ in range(steps):
        history.step()
        assert not history.world.faults
        yield history


def rebuilt(world):
    """A new engine that is told the present and none of the past, in another order."""
    engine = Engine(configuration())
    phases = {job.key.name: "Inqueue" if job.admitted else "Pending" for job in world.engine.state.jobs.values()}
    infos = [
        replace(info, phase=phases[name]) if kind == "PodGroup" else info
        for (kind, name), info in sorted(world.objects.items(), reverse=True)
    ]
    engine.apply([PRIORITIES, *infos], world.now)
    return engine


def sums(state):
    view = state.nodes.view()
    return {
        "total": state.nodes.total,
        "inqueue": state.inqueue,
        "nodes": {name: (n.used, n.change_ahead, n.ports, n.pod_count) for name, n in state.nodes.by_name.items()},
        "columns": {
            (node.name, name): (view.allocatable(name)[row], view.used(name)[row], view.change_ahead(name)[row])
            for row, node in enumerate(view)
            for name in ("cpu", "memory", "pods")
            if node
        },
        "queues": {name: (q.allocated, q.request, q.inqueue, q.claimed) for name, q in state.queues.items()},
        "jobs": {
            key: (
                job.allocated,
                job.request,
                len(job.unplaced),
                job.unplaced_best_effort,
                list(map(job.count, TaskState)),
            )
            for key, job in state.jobs.items()
        },
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_incremental_state_equals_state_rebuilt_from_scratch(seed):
    for history in histories(seed):
        assert sums(history.world.engine.state) == sums(rebuilt(history.world).state)


def held(world, where):
    amounts = Counter()
    for name in world.placed():
        if where(info := world.objects["Pod", name]):
            amounts.update(info.shape.requests)
            amounts.update(info.shape.host_ports)
    return amounts


@pytest.mark.parametrize("seed", SEEDS)
def test_no_node_or_queue_is_overbooked(seed):
    for history in histories(seed):
        world = history.world
        for (kind, name), info in world.objects.items():
            for resource, amount in held(world, lambda p, name=name: p.node == name).items() if kind == "Node" else ():
                assert amount <= (info.allocatable.get(resource, 0) if isinstance(resource, str) else 1)
        in_a = {name for (kind, name), info in world.objects.items() if kind == "PodGroup" and info.queue == "a"}
        assert held(world, lambda p, in_a=in_a: p.group in in_a and not p.deleting)["cpu"] <= 1000 * history.capability


@pytest.mark.parametrize("seed", SEEDS)
def test_every_commit_leaves_its_gang_at_its_minimum(seed, monkeypatch):
    shortfalls, commit = [], Cycle.commit

    def checked(cycle, job, trial):
        binding = any(task.state is TaskState.ALLOCATED for task in trial)
        commit(cycle, job, trial)
        on_nodes = [task for task in job.tasks if task.state.name in ("BINDING", "BOUND", "RUNNING", "SUCCEEDED")]
        shortfalls.append(job.spec.min_member - len(on_nodes) if binding else 0)

    monkeypatch.setattr(Cycle, "commit", checked)
    list(histories(seed))
    assert max(shortfalls) <= 0


@pytest.mark.parametrize("seed", SEEDS)
def test_no_job_sleeps_through_its_chance_and_each_says_why(seed):
    """At rest, trying every job afresh must change nothing."""
    for count, history in enumerate(histories(seed)):
        if count % 8 == 7:
            world, history.refusal_rate = history.world, 0
            # A deletion under way makes the outcome depend on who was first to ask for its room.
            world.remove("Pod", *(name for name, info in world.pods().items() if info.deleting)).run(1000)
            assert world.engine.next_deadline() is None
            decisions, fresh = [], rebuilt(world)
            cycle = fresh.run_cycle(decisions.append)
            assert not cycle.admitted
            assert not [decision for decision in decisions if isinstance(decision, Bind)]
            waiting = {name for name, info in world.pods().items() if not info.node}
            assert waiting <= world.waits.keys()
            assert not [name for name in waiting if "no configured action" in world.why(name)]


@pytest.mark.parametrize("seed", range(5))
def test_equal_input_gives_equal_output(seed):
    first, second = (list(histories(seed))[-1].world for _ in range(2))
    assert (first.binds, first.placed(), first.waits) == (second.binds, second.placed(), second.waits)


@pytest.mark.parametrize("seed", SEEDS)
def test_looking_ahead_places_as_one_by_one_does(seed, monkeypatch):
    def placements():
        rng = random.Random(seed)
        world = World([random_node(rng, f"n{index}") for index in range(12)])
        for index in range(6):
            world.add(gang(f"j{index}", rng.randint(2, 20), rng.randint(1, 5), **random_fields(rng))).run(0)
        return world.placed()

    planned = placements()
    monkeypatch.setattr(search, "_LONGEST_PLAN", 1)
    assert planned == placements()


def plain_verdict(shape, info, residents):
    """Fit and score of one node under the default configuration, written out with no arrays and no caches."""
    staying = [resident for resident in residents if not resident.deleting]

    def use(pods, name):
        return sum(other.shape.footprint.get(name, 0) for other in pods) + shape.footprint.get(name, 0)

    def fits(pods):
        return all(use(pods, name) <= info.allocatable.get(name, 0) for name in shape.requests)

    tolerant = bool(shape.rules.tolerations)
    excluded = not tolerant and (info.cordoned or any(taint.effect == "NoSchedule" for taint in info.taints))
    port_taken = shape.host_ports and any(resident.shape.host_ports for resident in residents)
    if excluded or port_taken or not shape.rules.selector.items() <= info.labels.items() or not fits(staying):
        return None
    room = info.allocatable
    least = (
        sum(100 * max(0, room[name] - use(residents, f"nominal {name}")) // room[name] for name in ("cpu", "memory"))
        // 2
    )
    balanced_over = ["cpu", "memory"] + [GPU] * (GPU in shape.requests)
    deviation = statistics.pstdev(min(1, use(residents, name) / room[name]) for name in balanced_over)
    balanced = 0 if shape.best_effort else math.floor(100 * (1 - deviation) + 1e-9)
    packed = [use(residents, name) / room[name] for name in ("cpu", "memory") if name in shape.requests]
    binpack = 100 * statistics.mean(packed) if packed and max(packed) <= 1 else 0
    return fits(residents), pytest.approx(least + balanced + binpack, abs=1e-3)


def decode(rank):
    if rank < ranking.FITS:
        return None
    now = bool(rank > ranking.FITS_NOW)
    return now, ((int(rank) - now * ranking._NOW_BONUS) >> ranking._NAME_BITS) / ranking._STEPS_PER_POINT


@pytest.mark.parametrize("seed", range(8))
def test_cached_masks_and_scores_equal_a_plain_evaluation(seed):
    for history in histories(seed):
        world = history.world
        pods = world.pods()
        for shape in {info.shape for info in pods.values()}:
            ranks = world.engine._search.rankings.of(shape).ranks
            for rank, row in zip(ranks, world.engine.state.nodes.rows, strict=True):
                residents = [pods[name] for name, on in world.placed().items() if row and on == row.name]
                assert decode(rank) == (row and plain_verdict(shape, row.info, residents))
