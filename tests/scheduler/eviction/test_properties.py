"""Random clusters, queue trees and jobs, watched by a referee that knows only the objects and the decisions."""

import random
from collections import Counter

from pumice.api import keys
from pumice_sandbox.builders import manifest
from pumice_scheduler.actions.evicting import Evicting
from pumice_scheduler.actions.eviction.roster import Roster
from pumice_scheduler.engine.decisions import Bind, Nominate
from pumice_scheduler.engine.facts.budgets import FACTS as BUDGETS
from pumice_scheduler.engine.resources import CPU, add
from tests.scheduler.eviction.arena import Arena, job
from tests.scheduler.world import GPU, configuration, node, queue

HOST = "kubernetes.io/hostname"
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {"apart": "yes"}}, "topologyKey": HOST}
        ]
    }
}
KINDS_OF_POD = [
    *[{}] * 8,
    {"annotations": {keys.PREEMPTABLE: "false"}},
    {"annotations": {keys.COOLDOWN_TIME: "10000h"}},
    {"priorityClassName": "system-cluster-critical"},
    {"labels": {"budget": "none"}},
    {"labels": {"apart": "yes"}, "affinity": APART},
    {"nodeSelector": {"zone": "east"}},
    {"preemptionPolicy": "Never"},
]


class Season(Arena):
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.job_count = 0
        self.promised = {}
        """The claimants that somebody died for, and that have not been bound since."""
        self.seen = Counter()
        cluster = [
            node(f"n{i}", cpu=rng.choice([8, 16]), gpu=rng.choice([2, 4, 8]), labels={HOST: f"n{i}", "zone": zone})
            for i, zone in enumerate(rng.choices(["east", "west"], k=rng.randint(2, 5)))
        ]
        gpus = sum(int(each["status"]["allocatable"][GPU]) for each in cluster)
        budget = manifest(
            BUDGETS[0].kind, "none", namespace="default", spec={"selector": {"matchLabels": {"budget": "none"}}}
        )
        budget["status"] = {"disruptionsAllowed": 0}
        super().__init__(cluster, self._queues(gpus), budget, config=self._configuration())

    def _queues(self, gpus):
        rng, self.leaves = self.rng, ["a", "b", "c"]
        parents = {leaf: rng.choice(["root", "department"]) for leaf in self.leaves}
        queues, sums = [queue("root")], Counter()
        for leaf, parent in parents.items():
            deserved = rng.randint(0, gpus // 2)
            guarantee = rng.choice([0, min(deserved, 1), rng.randint(0, deserved * 2 // 3)])
            spec = {"deserved": {GPU: str(deserved)}, "guarantee": {"resource": {GPU: str(guarantee)}}}
            spec["deserved"] |= {CPU: str(rng.randint(4, 20))} if rng.random() < 0.3 else {}
            spec["capability"] = {GPU: str(rng.randint(max(deserved, 1), gpus))} if rng.random() < 0.4 else {}
            queues.append(queue(leaf, rng.randint(1, 3), parent=parent, reclaimable=rng.random() < 0.9, **spec))
            if parent == "department":
                sums.update(deserved=deserved, guarantee=guarantee)
        limit = {GPU: str(rng.randint(max(sums["deserved"], 1), gpus + sums["deserved"]))} if rng.random() < 0.7 else {}
        spec = {"deserved": {GPU: str(sums["deserved"])}, "guarantee": {"resource": {GPU: str(sums["guarantee"])}}}
        return [*queues, queue("department", capability=limit, **spec)]

    def _configuration(self):
        rng = self.rng
        evicting = [rng.choice(["preempt", "gangpreempt"]), rng.choice(["reclaim", "gangreclaim"])]
        actions = [*rng.sample(evicting, rng.choice([1, 2, 2, 2])), "allocate"]
        rng.shuffle(actions)
        tree = {"enableHierarchy": True}
        sharing = rng.choice(["proportion", "proportion", "capacity", {"name": "capacity", **tree}])
        gang, drf = ({"name": name, "enablePreemptable": rng.random() < 0.3} for name in ("gang", "drf"))
        tiers = [
            ["priority", gang, "conformance"],
            ["overcommit", drf, "predicates", sharing, "cdp", "pdb", "nodeorder"],
        ]
        if rng.random() < 0.15:  # a job then starves for as long as any of its pods waits
            tiers[1].insert(0, tiers[0].pop(1))
        return configuration(", ".join(["enqueue", *actions]), tiers)

    def happen(self):
        rng = self.rng
        for _ in range(rng.randint(0, 2)):
            self._submit()
        if (groups := sorted(self.running())) and rng.random() < 0.2:
            self.finish(*self.placed(f"{rng.choice(groups)}-"))
        if leaving := [name for name, info in self.pods().items() if info.deleting and rng.random() < 0.6]:
            self.terminate(*leaving)
        if rng.random() < 0.05:
            self.restart()
        self.run(rng.choice([0, 2]))
        self._check_roster()

    def _check_roster(self):
        state, assembly = self.engine.state, self.engine._assembly
        kept = next(action._roster for _, action in assembly.actions if isinstance(action, Evicting))
        fresh = Roster(state, assembly.policy)
        state.trackers.pop()
        for each in state.queues.existing():
            assert {holder.job: holder for holder in kept.of(each)} == {holder.job: holder for holder in fresh.of(each)}

    def _submit(self):
        rng, size, gpu = self.rng, self.rng.randint(1, 4), self.rng.choice([0, 1, 1, 2, 4])
        minimum, cpu = rng.choice([size, size, rng.randint(1, size)]), rng.choice([1, 2])
        asks = {"minResources": {GPU: str(gpu * minimum), CPU: str(cpu * minimum)}} if rng.random() < 0.5 else {}
        busy = self.leaves[self.job_count // 8 % 3]  # each queue has a time in which it borrows from the others
        rank, leaf = rng.choice(["lowest", "low", "mid", "high"]), rng.choice([*self.leaves, *[busy] * 6])
        fields = {"owned": rng.random() < 0.9, "group": asks, "cpu": cpu, "gpu": gpu, **rng.choice(KINDS_OF_POD)}
        self.add(job(f"j{self.job_count}", size, rank, minimum, leaf, **fields))
        self.job_count += 1

    def _bind(self, info, node_name):
        super()._bind(info, node_name)
        self.change_pod(info.key.name, scheduled=self.now)

    def _obey(self, decision):
        super()._obey(decision)
        if isinstance(decision, Nominate) and decision.evictions:
            self._check_evictions(decision)
        elif isinstance(decision, Bind):
            self.seen["kept"] += bool(self.promised.pop(decision.group.key.name, None))
            self._check_limits(self._on_nodes(leaving=True), self._on_nodes(leaving=False))

    def _on_nodes(self, *, leaving):
        return [
            (self.objects["Pod", name], on)
            for name, on in self.placed().items()
            if leaving or not self.objects["Pod", name].deleting
        ]

    def _lineage(self, pod):
        name = self.objects["PodGroup", pod.group].queue
        while name:
            yield name
            name = self.objects["Queue", name].parent

    def _by_queue(self, places):
        held = {name: {} for kind, name in self.objects if kind == "Queue"}
        for pod, _ in places:
            for name in self._lineage(pod):
                add(held[name], pod.shape.requests)
        return held

    def _check_limits(self, on_nodes, in_queues):
        used, apart = Counter(), Counter()
        for pod, on in on_nodes:
            used.update({(on, name): amount for name, amount in pod.shape.requests.items()})
            apart[on] += "apart" in pod.labels
        assert all(amount <= self.objects["Node", on].allocatable[name] for (on, name), amount in used.items())
        assert max(apart.values(), default=0) <= 1
        for name, held in self._by_queue(in_queues).items():
            assert all(held.get(each, 0) <= limit for each, limit in self.objects["Queue", name].capability.items()), (
                name
            )

    def _check_evictions(self, decision):
        claimant = decision.group
        staying = self._on_nodes(leaving=False)
        nominated = [(self.objects["Pod", name], on) for name, on in self.nominations().items()]
        self._check_limits(staying + nominated, staying + nominated)
        members = [pod for pod, _ in staying + nominated if pod.group == claimant.key.name]
        finished = [pod for pod in self.pods(f"{claimant.key.name}-").values() if pod.phase == "Succeeded"]
        assert len(members) + len(finished) >= claimant.min_member
        self.promised[claimant.key.name] = True
        held = self._by_queue(staying)
        for eviction in decision.evictions:
            pod, owner = eviction.pod, self.objects["Queue", eviction.group.queue]
            assert pod.hints.preemptable
            assert not any((pod.hints.cooldown, pod.priority_class, "budget" in pod.labels))
            self.seen[eviction.why] += 1
            self.promised.pop(pod.group, None)
            if "reclaim" in eviction.why:
                assert owner.reclaimable
                assert owner.name != claimant.queue
                floors = {name: floor for name, floor in owner.guarantee.items() if name in pod.shape.requests}
                assert all(held[owner.name].get(name, 0) >= floor for name, floor in floors.items())
                self.seen["guaranteed"] += bool(floors)
            else:
                assert owner.name == claimant.queue


def play(seed):
    season = Season(seed)
    for _ in range(25):
        season.happen()
    season.play().run(3600).play()  # the holds of groups that have lost their pods lapse meanwhile
    evictions = len(season.evictions)
    season.run(3600)
    assert len(season.evictions) == evictions, "evictions had stopped, and began again"
    assert not season.faults
    finished = {pod.group for pod in season.pods().values() if pod.phase == "Succeeded"}
    assert not season.promised.keys() - finished, "pods died for a claimant that never started"
    return season.seen


def test_evictions_are_lawful_help_their_claimant_and_come_to_an_end():
    seen = Counter()
    for seed in range(60):
        try:
            seen += play(seed)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    assert min(seen[what] for what in ("preempt", "reclaim", "gangpreempt", "gangreclaim", "guaranteed", "kept")) >= 5
