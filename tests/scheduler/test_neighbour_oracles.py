"""The counts by topology domain against rules that look at every pod and node, on random histories."""

import itertools
import random

import numpy as np
import pytest

from pumice_scheduler.engine.decisions import Bind
from pumice_scheduler.engine.neighbours import census, domains
from pumice_scheduler.engine.search import NodeSearch
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.neighbours.tastes import AffinityTaste, SpreadTaste
from tests.scheduler.neighbours import HOST, ZONE, PlainRules, constraint, namespace, spread, term, ties
from tests.scheduler.test_oracles import rebuilt
from tests.scheduler.world import World, gang, node, pod

SEEDS = range(8)
NAMESPACES = ("default", "other")
SELECTORS = (
    *({"app": app} for app in "xyxy"),
    {"app": "x", "tier": "1"},
    [("app", "In", "x", "y")],
    [("app", "Exists"), ("app", "NotIn", "x")],
    [("tier", "NotIn", "1"), ("app", "NotIn", "y")],
    [("tier", "DoesNotExist")],
    None,
)
SCOPES = (
    {},
    {},
    {"namespaces": ["other"]},
    {"namespaceSelector": {}},
    {"namespaceSelector": {"matchLabels": {"t": "1"}}},
)
POLICIES = ({}, {}, {"minDomains": 3}, {"nodeAffinityPolicy": "Ignore"}, {"nodeTaintsPolicy": "Honor"})


class NeighbourHistory:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.world, self.manifests, self.serials = World(), {}, itertools.count()
        self.add(*map(namespace, NAMESPACES), *(self.random_node(f"n{index}") for index in range(6)))

    def add(self, *manifests):
        self.manifests |= {(raw["kind"], raw["metadata"]["name"]): raw for raw in manifests}
        self.world.add(*manifests)

    def random_node(self, name):
        rng = self.rng
        labels = {HOST: name} | ({ZONE: rng.choice("abc")} if rng.random() < 0.85 else {})
        return node(name, 4, labels=labels, taints=[{"key": "k", "effect": "NoSchedule"}] * (rng.random() < 0.15))

    def random_labels(self):
        return self.rng.choice([{}, {"app": "x"}, {"app": "x"}, {"app": "y"}]) | self.rng.choice([{}, {"tier": "1"}])

    def random_fields(self):
        rng = self.rng

        def some(make):
            return [
                make(rng.choice([HOST, ZONE]), rng.choice(SELECTORS)) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))
            ]

        def scoped(key, labels):
            return term(key, labels, **rng.choice(SCOPES))

        def weighted(key, labels):
            return rng.randint(1, 100), scoped(key, labels)

        def skewed(key, labels):
            return constraint(key, labels, rng.randint(1, 2), soft=rng.random() < 0.4, **rng.choice(POLICIES))

        near = some(scoped) if rng.random() < 0.5 else ()
        extra = rng.choice([{}, {}, {"nodeSelector": {ZONE: "a"}}, {"tolerations": [{"operator": "Exists"}]}])
        rules = ties(near, some(scoped), some(weighted), some(weighted)) | spread(*some(skewed))
        return {"labels": self.random_labels(), **extra, **rules}

    def step(self):
        happenings = [self.submit, self.end_pod] * 3 + [self.settle_pod, self.relabel, self.change_node]
        for happen in self.rng.choices(happenings, k=self.rng.randint(1, 3)):
            happen()
        self.world.run(self.rng.choice([0, 20]))

    def submit(self):
        where, size = self.rng.choice(NAMESPACES), self.rng.randint(1, 3)
        group, *members = gang(f"j{next(self.serials)}", size, self.rng.randint(1, size), **self.random_fields())
        for raw in (group, *members):
            raw["metadata"]["namespace"] = where
        self.add(group, *members)

    def settle_pod(self):
        fields = {"schedulerName": "other", "nodeName": f"n{self.rng.randrange(7)}", "cpu": None}
        self.add(pod(f"p{next(self.serials)}", namespace=self.rng.choice(NAMESPACES), **fields, **self.random_fields()))

    def end_pod(self):
        for name in self.rng.sample(sorted(pods := self.world.pods()), min(1, len(pods))):
            if pods[name].deleting or not pods[name].node:
                self.world.remove("Pod", name)
            else:
                self.world.change_pod(name, **self.rng.choice([{"phase": "Succeeded"}, {"deleting": True}]))

    def relabel(self):
        self.add(namespace(self.rng.choice(NAMESPACES), t=self.rng.choice("01")))
        for name in self.rng.sample(sorted(pods := self.world.pods()), min(2, len(pods))):
            labels = self.manifests["Pod", name]["metadata"]["labels"] = self.random_labels()
            self.world.change_pod(name, labels=labels)

    def change_node(self):
        name = f"n{self.rng.randrange(8)}"
        if ("Node", name) in self.world.objects and self.rng.random() < 0.3:
            self.world.remove("Node", name)
        else:
            self.add(self.random_node(name))

    def manifest(self, task):
        return self.manifests["Pod", task.info.key.name]

    def plain(self, without=()):
        """For the pods that the engine has on nodes at this instant."""
        state = self.world.engine.state
        nodes = {name: self.manifests["Node", name] for name, each in state.nodes.by_name.items() if each.info}
        tasks = [task for each in state.nodes.by_name.values() for task in each.tasks if task not in without]
        placed = [(self.manifest(task), task.node.name, task.state is TaskState.RELEASING) for task in tasks]
        return PlainRules(nodes, placed, {name: self.manifests["Namespace", name] for name in NAMESPACES})


def waiting(world):
    return [task for task in world.engine.state.tasks.values() if task.state is TaskState.PENDING]


@pytest.mark.parametrize("seed", SEEDS)
def test_masks_and_scores_equal_a_plain_evaluation_at_every_placement(seed, monkeypatch):
    history, place, verdicts = NeighbourHistory(seed), NodeSearch.place, set()
    if seed % 2:  # what does not fit the caches must be worked out again
        monkeypatch.setattr(domains, "_GAUGES_KEPT", 2)
        monkeypatch.setattr(domains, "_LAYOUTS_KEPT", 2)
        monkeypatch.setattr(census, "_IDLE_ROLLS_KEPT", 2)

    def checked(search, trial, task, *args, **options):
        state = history.world.engine.state
        nodes = state.nodes.view()
        if all(each in each.job.tasks for on in filter(None, nodes) for each in (task, *on.tasks)):
            plain, raw = history.plain(), history.manifest(task)
            allowed = state.nodes.present.copy()
            for refusal in search._policy.spanning_filter(task.shape, nodes):
                allowed &= ~refusal.refused
            rows = {each.name: each.row for each in nodes if each and allowed[each.row]}
            assert rows.keys() == {name for name in plain.nodes if plain.allows(raw, name)}
            verdicts.update(allowed[state.nodes.present].tolist())
            got = {type(taste): taste.score(nodes, allowed) for taste in search._policy.tastes(task) if rows}
            for kind, score in ((AffinityTaste, plain.affinity_scores), (SpreadTaste, plain.spread_scores)) * bool(
                rows
            ):
                scores = np.zeros(len(nodes)) if got.get(kind) is None else got[kind]
                assert {name: scores[row] / 2 for name, row in rows.items()} == score(raw, rows)
        return place(search, trial, task, *args, **options)

    monkeypatch.setattr(NodeSearch, "place", checked)
    for _ in range(25):
        history.step()
        assert not history.world.faults
    assert verdicts == {True, False}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_job_sleeps_through_its_chance_and_nothing_is_left_behind(seed):
    history = NeighbourHistory(seed)
    world = history.world
    for _ in range(10):
        for _ in range(4):
            history.step()
        world.remove("Pod", *(name for name, info in world.pods().items() if info.deleting)).run(1000)
        decisions = []
        rebuilt(world).run_cycle(decisions.append)
        assert not [decision for decision in decisions if isinstance(decision, Bind)]
    left = world.remove("Pod", *world.pods()).run().engine.state.census
    assert not left.rolls_of
    assert all(roll.is_idle and not roll.members.weights for roll in left.rolls.values())


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_removing_an_obstruction_lifts_the_refusal(seed):
    history, sizes = NeighbourHistory(seed), set()
    for step in range(24):
        history.step()
        policy = history.world.engine.run_cycle(lambda _: None).policy if step % 6 == 5 else None
        for task in waiting(history.world) if policy else ():
            obstruction, raw = policy.obstructs(task.shape), history.manifest(task)
            for on in filter(None, history.world.engine.state.nodes.view()) if obstruction else ():
                gone, here = obstruction(on, lambda each: each.info.key), on.info.labels
                keys = {each.key for each in task.shape.demands.spreads} if task.shape.demands else set()
                if keys <= here.keys():
                    before, after = history.plain(), history.plain(gone)
                    assert not after.is_shunned(raw, here)
                    assert after.is_spread(raw, here)
                    assert bool(gone) == (before.is_shunned(raw, here) or not before.is_spread(raw, here))
                    sizes.add(len(gone))
    assert len(sizes) > 1
