"""A scheduler and its NodeShard."""

import itertools
import random

import pytest

from pumice.api import kinds
from pumice.api.objects import Key
from pumice_sandbox.builders import manifest
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.shards import ShardInfo, Sharding
from pumice_scheduler.plugins.shards import ShardStatus
from pumice_scheduler.shell.profile import Profile
from pumice_simulator.simulation import simulate
from tests.scheduler.world import World, configuration, gang, node, nodes


def shard(name, desired, in_use=None, version=0):
    in_use = desired if in_use is None else in_use
    raw = manifest(kinds.NODE_SHARD, name, spec={"nodesDesired": list(desired)}, status={"nodesInUse": list(in_use)})
    raw["metadata"]["resourceVersion"] = str(version)
    return raw


def sharding(name="a", hard=True):
    return Sharding(Key("", name), hard, ("volcano",))


class SlowBinds(World):
    """Binds are under way until `land` is called."""

    def __init__(self, *objects, **options):
        self.flying = {}
        super().__init__(*objects, **options)

    def _bind(self, info, node_name):
        self.flying[info.key.name] = node_name

    def land(self):
        while self.flying:
            name, node_name = self.flying.popitem()
            self.change_pod(name, node=node_name, phase="Running")
        return self


def status(cluster):
    last = [each for each in cluster.decisions if isinstance(each, ShardStatus)][-1]
    return sorted(last.in_use), sorted(last.to_add), sorted(last.to_remove)


def test_shards_mean_nothing_while_sharding_is_off():
    cluster = World(nodes(2, cpu=1), shard("volcano", ["n0"]), gang("j", 2), gang("waits", 1)).run()
    assert cluster.running() == {"j": 2}
    decisions = len(cluster.decisions)
    assert len(cluster.add(shard("volcano", [])).run().decisions) == decisions


def test_a_hard_shard_refuses_other_nodes_and_outlasts_a_reload():
    shards = shard("a", ["n0", "n1"], ["n0"]), shard("b", [], ["n1"])
    cluster = World(nodes(3, cpu=1), *shards, gang("j", 3, minimum=1)).tell(sharding()).run()
    cluster.engine.configure(configuration())
    assert cluster.run().placed() == {"j-w-0": "n0"}
    assert "1 Insufficient cpu, 2 node isn't in scheduler node shard." in cluster.why("j-w-1")
    assert status(cluster) == (["n0"], ["n1"], [])


def test_a_soft_shard_prefers_its_own_nodes():
    cluster = World(node("big", cpu=64), node("own", cpu=2), shard("a", ["own"]), gang("j", 3))
    assert sorted(cluster.tell(sharding(hard=False)).run().placed().values()) == ["big", "own", "own"]


@pytest.mark.parametrize(("readable", "why"), [(True, "NodeShard a does not exist"), (False, "cannot read NodeShards")])
def test_without_its_shard_a_scheduler_says_so(readable, why):
    cluster = World(nodes(1), gang("j", 1)).tell(sharding()).tell(Readability(ShardInfo, readable)).run()
    assert why in cluster.why("j-w-0")
    assert cluster.tell(Readability(ShardInfo, True)).add(shard("a", ["n0"])).run().running() == {"j": 1}


def test_a_node_is_used_only_once_its_claim_is_seen():
    cluster = World(nodes(1), shard("a", ["n0"], []), gang("j", 1)).tell(sharding()).run()
    assert (cluster.placed(), status(cluster)) == ({}, (["n0"], [], []))
    assert cluster.add(shard("a", ["n0"])).run().running() == {"j": 1}


def test_a_node_is_let_go_only_once_its_binds_are_seen():
    cluster = SlowBinds(nodes(1), shard("a", ["n0"]), gang("j", 1)).tell(sharding()).run()
    assert status(cluster.add(shard("a", [], ["n0"])).run()) == (["n0"], [], ["n0"])
    assert status(cluster.land().run()) == ([], [], [])


@pytest.mark.parametrize(("name", "want"), [("a", (["n0"], [], [])), ("b", ([], ["n0"], []))])
def test_of_two_claims_at_once_the_first_name_wins_and_neither_binds_meanwhile(name, want):
    cluster = World(nodes(1), shard("a", ["n0"]), shard("b", ["n0"]), gang("j", 1)).tell(sharding(name)).run()
    assert (cluster.placed(), status(cluster)) == ({}, want)


def test_the_gang_of_another_scheduler_is_not_mended():
    theirs = gang("theirs", 2, nodeName="n1", schedulerName="other")
    cluster = World(node("n0", cpu=1), node("n1", cpu=2), shard("a", ["n0"]), theirs).tell(sharding()).run()
    cluster.remove("Pod", "theirs-w-0").add(gang("j", 1)).run()
    assert cluster.placed("j") == {"j-w-0": "n0"}


def test_a_simulation_keeps_to_the_shard_without_a_claim():
    machines = [{**each, "apiVersion": "v1"} for each in nodes(3, cpu=1)]
    objects = [*machines, shard("a", ["n1", "n2"], []), shard("b", [], ["n1"]), *gang("j", 3, minimum=1)]
    assert [each.node for each in simulate(objects, Profile(sharding=sharding())).pods if each.node] == ["n2"]


class Contest:
    """Two schedulers, each with a watch that lags, and with writes and binds that take their time."""

    NODES = ("n0", "n1", "n2")

    def __init__(self, seed):
        self.dice, self.serials = random.Random(seed), itertools.count()
        self.stored = {name: {"desired": [], "in_use": [], "version": 0} for name in "ab"}
        self.history = [shard(name, **self.stored[name]) for name in "ab"]
        self.clusters = {name: SlowBinds(nodes(3, cpu=100)).tell(sharding(name)) for name in "ab"}
        self.seen = dict.fromkeys("ab", 0)

    def store(self, name, **fields):
        self.stored[name] |= {**fields, "version": len(self.history)}
        self.history.append(shard(name, **self.stored[name]))

    def assign(self, name):
        self.store(name, desired=self.dice.sample(self.NODES, self.dice.randint(0, 2)))

    def watch(self, name):
        if self.seen[name] < len(self.history):
            self.clusters[name].add(self.history[self.seen[name]])
            self.seen[name] += 1

    def write(self, name):
        """The write that arrives may be one that has been thought better of."""
        wanted = [each for each in self.clusters[name].decisions if isinstance(each, ShardStatus)]
        sent = self.dice.choice(wanted[-2:] or [None])
        if sent and sent.seen.version == str(self.stored[name]["version"]) and sent.in_use != sent.seen.in_use:
            self.store(name, in_use=sorted(sent.in_use))

    def arrive(self, name):
        self.clusters[name].add(gang(f"j{next(self.serials)}", 1))

    def land(self, name):
        self.clusters[name].land()

    def play(self, name, move):
        move(name)
        self.clusters[name].step()
        assert set(self.clusters["a"].flying.values()).isdisjoint(self.clusters["b"].flying.values())


@pytest.mark.parametrize("seed", range(12))
def test_no_two_schedulers_bind_to_a_node_at_once_and_every_desired_node_finds_one(seed):
    contest = Contest(seed)
    moves = contest.assign, contest.watch, contest.write, contest.arrive, contest.land
    for move in contest.dice.choices(moves, [2, 12, 6, 3, 1], k=150):
        contest.play(contest.dice.choice("ab"), move)
    for _, name, move in itertools.product(range(50), "ab", (contest.land, contest.watch, contest.write)):
        contest.play(name, move)
    in_use, desired = ([n for each in contest.stored.values() for n in each[field]] for field in ("in_use", "desired"))
    assert sorted(in_use) == sorted(set(desired))
