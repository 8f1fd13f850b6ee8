"""What proportion, capacity and drf let a job take from others. Their rules are asked directly."""

import math
import random

import pytest

from pumice.api.objects import Key
from pumice_scheduler.engine.bids import Bid, Relief
from pumice_scheduler.engine.plugin import Vote
from pumice_scheduler.engine.task_states import TaskState
from tests.scheduler.test_queue_tree import FLAT, HDRF, PROPORTION, TREE, cpus, sharing
from tests.scheduler.world import GPU, World, gang, node, pod, pod_group, queue

ONE_LEVEL = sharing("capacity", tree=True, ancestorReclaimLevel=1)


class Contest:
    """A full node, and the job `claimant`, which has no pods yet."""

    def __init__(self, config, queues, held, need, *more, claimant="a"):
        pods = [each for name, n in held.items() for each in gang(name, n, 1, name, nodeName="n")]
        group = pod_group("claimant", 1, claimant, minResources={"cpu": need})
        self.world = World(node("n", cpu=max(1, sum(held.values()))), queues, pods, group, *more, config=config).run()
        self.cycle = self.world.engine.run_cycle(lambda _: None)
        self.plugin = self.cycle.policy.members[3].plugin
        self.job = self.cycle.state.jobs[Key("default", "claimant")]
        self.needs = {"cpu": need * 1000}

    def victims(self, *, reclaims=True, by_gang=False):
        """How many pods each job gives, if all are taken that the rules allow."""
        rules = list(self.plugin.victim_rules(Bid(self.job, reclaims, by_gang, [], self.needs)))
        taken = {}
        with self.cycle.trial() as trial:
            for task in [task for task in self.cycle.state.tasks.values() if task.node] if rules else ():
                if all(rule.queue(task.job.queue) and rule.job(task.job) and rule.task(task) for rule in rules):
                    trial.move(task, TaskState.RELEASING, task.node)
                    taken[task.job.key.name] = taken.get(task.job.key.name, 0) + 1
        return taken


def departments(x, y, **teams):
    """Teams a and b are in x, and c is in y."""
    return [cpus("x", **x), cpus("y", **y), *(cpus(n, "y" if n == "c" else "x", deserved=teams.get(n)) for n in "abc")]


VICTIMS = {
    "down to the deserved share": (FLAT, [cpus("a", deserved=5), cpus("b", deserved=3)], {"b": 8}, 2, {"b": 5}),
    "all, from a queue that deserves nothing": (FLAT, [cpus("a", deserved=5), cpus("b")], {"b": 8}, 2, {"b": 8}),
    "not for a claimant that would pass its share": (FLAT, [cpus("a", deserved=1), cpus("b")], {"b": 8}, 2, {}),
    "not for a claimant that deserves nothing": (FLAT, [cpus("a"), cpus("b")], {"b": 8}, 2, {}),
    "by weight, as if the claimant had its pods": (PROPORTION, [cpus("a"), cpus("b")], {"b": 8}, 3, {"b": 3}),
    "not beyond the claimant's weight": (PROPORTION, [cpus("a"), cpus("b")], {"b": 8}, 5, {}),
    "not below a guarantee, even one above the cluster": (
        PROPORTION,
        [cpus("a"), cpus("b", guarantee=7), cpus("c", guarantee=7)],
        {"b": 8},
        3,
        {"b": 1},
    ),
    "not below the guarantee of the victim's department": (
        TREE,
        departments({"deserved": 4}, {"deserved": 5, "guarantee": 5}, a=4, c=1),
        {"c": 8},
        2,
        {"c": 3},
    ),
    "a shared department's guarantee protects no sibling": (
        TREE,
        departments({"deserved": 8, "guarantee": 8, "capability": 8}, {}, a=4, b=4),
        {"b": 8},
        2,
        {"b": 4},
    ),
    "a department's capability is divided under proportion": (
        PROPORTION,
        departments({"capability": 4}, {}),
        {"b": 4, "c": 4},
        2,
        {"b": 2},
    ),
    "a team has no right to its department's share": (TREE, departments({"deserved": 6}, {}), {"c": 8}, 2, {}),
    "but it has with ancestorReclaimLevel, against other departments only": (
        ONE_LEVEL,
        departments({"deserved": 6}, {"deserved": 2}),
        {"b": 2, "c": 6},
        2,
        {"c": 4},
    ),
    "which also spares a team whose department is within its share": (
        ONE_LEVEL,
        departments({"deserved": 4}, {"deserved": 4}, a=3, b=1, c=1),
        {"b": 4, "c": 4},
        2,
        {"b": 3},
    ),
    "drf levels the weighted shares": (HDRF, [cpus("a", weight=3), cpus("b")], {"b": 8}, 6, {"b": 6}),
    "drf compares departments, not their teams": (HDRF, departments({}, {}), {"b": 4, "c": 4}, 1, {"b": 3}),
}


@pytest.mark.parametrize(("config", "queues", "held", "need", "want"), VICTIMS.values(), ids=list(VICTIMS))
def test_whom_queue_a_may_reclaim_from(config, queues, held, need, want):
    contest = Contest(config, queues, held, need)
    assert contest.victims() == want
    assert {each.name for each in contest.plugin.reclaimable_room(contest.job)} == want.keys()
    assert (contest.plugin.may_reclaim(contest.job, contest.needs) is Vote.PERMIT) == bool(want)


def test_a_claimant_must_be_within_its_share_in_every_resource_that_it_names():
    contest = Contest(FLAT, [queue("a", deserved={"cpu": 4, GPU: 1}), cpus("b")], {"b": 8}, 1, node("g", gpu=4))
    assert contest.plugin.may_reclaim(contest.job, {"cpu": 1000, GPU: 1, "memory": 9}) is Vote.PERMIT
    wait = contest.plugin.may_reclaim(contest.job, {"cpu": 1000, GPU: 2})
    assert wait.message == f"queue a would pass its deserved share: it has 0 of 1 {GPU} and this needs 2 more"


def test_a_launcher_is_as_entitled_as_its_workers():
    mixed = pod_group("mixed", 2, "b"), pod("l", "mixed", nodeName="g"), pod("w", "mixed", gpu=1, nodeName="g")
    queues = [cpus("a", deserved=4), queue("b", deserved={GPU: 1})]
    assert Contest(FLAT, queues, {"b": 2}, 1, node("g", gpu=1), *mixed).victims() == {"b": 2}


def test_a_gang_that_goes_whole_must_leave_its_queue_its_share():
    contest = Contest(FLAT, [cpus("a", deserved=2), cpus("b", deserved=3)], {"b": 5}, 1)
    rule, _ = contest.plugin.victim_rules(Bid(contest.job, True, False, [], contest.needs))
    kept = []
    with contest.cycle.trial() as trial:
        for task in list(contest.cycle.state.tasks.values())[:3]:
            trial.move(task, TaskState.RELEASING, task.node)
            kept.append(rule.keeps_share(task.job.queue))
    assert kept == [True, True, False]


def test_drf_preempts_until_the_shares_are_level():
    contest = Contest(sharing("drf"), [cpus("a")], {"a": 8}, 3)
    assert contest.victims(reclaims=False) == {"a": 5}
    assert contest.victims(reclaims=False, by_gang=True) == contest.victims() == {}


@pytest.mark.parametrize("config", [PROPORTION, FLAT, TREE], ids=["proportion", "flat capacity", "capacity"])
def test_relief_counts_at_every_ancestor_that_it_lies_under(config):
    holder = pod_group("b", 1, "b", minResources={"cpu": 4})
    contest = Contest(config, departments({"capability": 4}, {}), {"b": 4, "c": 4}, 2, holder)
    queues, job = contest.cycle.state.queues.by_name, contest.job

    def admits(**relief):
        return contest.plugin.job_enqueueable(job, Relief(**relief)) is Vote.PERMIT

    assert admits(quota={queues["b"]: {"cpu": 2000}})
    assert not admits(quota={queues["b"]: {"cpu": 1000}, queues["c"]: {"cpu": 4000}})
    assert not admits(past_cluster_limits=True)
    assert min(each.left["cpu"] for each in contest.plugin.headroom(job) if each.queue.name == "x") == 0


@pytest.mark.parametrize("config", [PROPORTION, FLAT], ids=["proportion", "flat capacity"])
def test_the_size_of_the_cluster_does_not_stop_a_job_that_is_past_its_limits(config):
    contest = Contest(config, [cpus("a")], {}, 50)
    assert "what the cluster has for it" in contest.plugin.job_enqueueable(contest.job, Relief()).message
    assert contest.plugin.job_enqueueable(contest.job, Relief(past_cluster_limits=True)) is Vote.PERMIT


@pytest.mark.parametrize("seed", range(60))
def test_the_shortcuts_of_proportion_agree_with_dividing_anew(seed, monkeypatch):
    rng = random.Random(seed)
    tree = [cpus("x", capability=rng.choice([0, 6, 12]))]
    for name in "abcd":
        tree.append(cpus(name, rng.choice(["", "x"]), rng.choice([1, 2, 5, 65535]), guarantee=rng.choice([0, 0, 3])))
    contest = Contest(
        PROPORTION, tree, {name: rng.randint(1, 6) for name in "bcd"}, 1, node("m", cpu=rng.randint(0, 4))
    )

    def permits():
        return [
            contest.plugin.may_reclaim(contest.job, {"cpu": need}) is Vote.PERMIT for need in range(500, 20000, 500)
        ]

    quick = permits()
    monkeypatch.setattr(type(contest.plugin), "_most", lambda *_: math.inf)
    monkeypatch.setattr(type(contest.plugin), "_unclaimed", lambda *_: 0)
    assert quick == permits()
