"""Random trees and histories, judged by code that shares nothing with the scheduler's."""

import itertools
import os
from collections import Counter, defaultdict
from random import Random

import pytest

from pumice.api import keys
from pumice_scheduler.engine import search
from pumice_scheduler.engine.decisions import Bind
from tests.scheduler.eviction.arena import Arena, job, tiers
from tests.scheduler.network.switches import SOFT, busy, hard, hyper_node, in_partitions, trainer
from tests.scheduler.world import GPU, configuration, node, queue

ROUNDS = int(os.environ.get("TOPOLOGY_ROUNDS", "1"))  # more of them try more seeds
TOP = 4


class Switches:
    """A node is named by its path, as 0.1.0.2. Its domain of tier t is that less the last t parts."""

    def __init__(self, random, most_racks=8):
        racks = random.sample([".".join(path) for path in itertools.product("01", "01", "012")], most_racks)
        self.hosts = [
            f"{rack}.{index}"
            for rack in racks[: random.randint(2, most_racks)]
            for index in range(random.randint(1, 3))
        ]

    def objects(self):
        yield from (node(host, cpu=64, gpu=8) for host in self.hosts)
        for tier in (1, 2, 3):
            for name in sorted({domain(host, tier) for host in self.hosts}):
                below = sorted({domain(host, tier - 1) for host in self.hosts if domain(host, tier) == name})
                yield hyper_node(name, tier, below) if tier == 1 else hyper_node(name, tier, children=below)


def domain(host, tier):
    return ".".join(host.split(".")[: TOP - tier])


def spanned_tier(hosts):
    return next(tier for tier in range(1, TOP + 1) if len({domain(host, tier) for host in hosts}) == 1)


def switch_count(hosts):
    return len({domain(host, tier) for host in hosts for tier in (1, 2, 3)})


def partly_used(random, gpu):
    """A cluster, and for how many pods of this size each node has room."""
    switches = Switches(random)
    used = {host: random.choice([0, 0, 0, 2, 4, 8]) for host in switches.hosts}
    others = [each for host, amount in used.items() if amount for each in busy(host, gpu=amount)]
    return [*switches.objects(), *others], {host: (8 - amount) // gpu for host, amount in used.items()}


def ways_to_place(room, size):
    """Every set of racks with room enough, each rack as one of its nodes."""
    racks = Counter()
    for host, slots in room.items():
        racks[f"{domain(host, 1)}.0"] += slots
    subsets = (each for count in range(len(racks)) for each in itertools.combinations(racks, count + 1))
    return [each for each in subsets if sum(racks[rack] for rack in each) >= size]


def test_the_domain_is_the_best_that_brute_force_finds():
    outcomes = Counter()
    for seed in range(100 * ROUNDS):
        random = Random(seed)
        gpu, size, limit = random.choice([4, 8]), random.randint(1, 9), random.choice([1, 2, 3, None, None])
        objects, room = partly_used(random, gpu)

        def merit(hosts, room=room, limit=limit):
            tier = spanned_tier(hosts)
            slots = sum(slots for host, slots in room.items() if domain(host, tier) == domain(hosts[0], tier))
            return (tier, slots, switch_count(hosts)) if limit else (tier, switch_count(hosts), slots)

        placed = list(
            Arena(objects, trainer("j", size, hard(limit) if limit else SOFT, gpu=gpu)).run().placed("j").values()
        )
        ways = [each for each in ways_to_place(room, size) if spanned_tier(each) <= (limit or TOP)]
        assert len(placed) == (size if ways else 0), seed
        if ways and limit:
            assert merit(placed)[:2] == min(map(merit, ways))[:2], seed
            home = domain(placed[0], tier := spanned_tier(placed))
            ways = [each for each in ways if {domain(host, tier) for host in each} == {home}]
        assert not ways or merit(placed) == min(map(merit, ways)), seed
        outcomes[spanned_tier(placed) if placed else None] += 1
    assert outcomes.keys() == {None, 1, 2, 3, TOP}


def test_partitions_start_whenever_they_can_and_in_the_lowest_tier():
    outcomes = Counter()
    for seed in range(40 * ROUNDS):
        random = Random(seed)
        count, size, inner, outer = (
            random.randint(1, 4),
            random.randint(2, 3),
            random.randint(1, 2),
            random.randint(2, 4),
        )
        objects, room = partly_used(random, 4)

        def takes_all(tier, room=room, inner=inner, size=size, count=count):
            slots, partitions = Counter(), Counter()
            for host, each in room.items():
                slots[domain(host, tier), domain(host, min(inner, tier))] += each
            for (whole, _), each in slots.items():
                partitions[whole] += each // size
            return max(partitions.values()) >= count

        world = Arena(objects, in_partitions("j", count, size, hard(inner), hard(outer), gpu=4)).run()
        placed = world.placed("j").values()
        want = next(filter(takes_all, range(1, outer + 1)), None)
        assert (spanned_tier(placed) if placed else None) == want, seed
        outcomes[want] += 1
    assert len(outcomes) >= 4


def test_steering_pods_in_runs_equals_steering_them_one_by_one(monkeypatch):
    def placed(seed):
        random = Random(seed)
        objects, _ = partly_used(random, 1)
        sizes = random.choice([[30], [1] * 30, [7, 1, 1, 12]])
        cpu, weight = random.choice([2, 9, 33]), {"network-topology-aware": {"weight": random.choice([1, 10])}}
        jobs = [job(f"j{index}", size, minimum=1, cpu=cpu) for index, size in enumerate(sizes)]
        return Arena(objects, *jobs, config=configuration(arguments=weight)).run(0).placed("j")

    in_runs = [placed(seed) for seed in range(12 * ROUNDS)]
    monkeypatch.setattr(search, "_LONGEST_PLAN", 1)
    assert in_runs == [placed(seed) for seed in range(12 * ROUNDS)]


class Refereed(Arena):
    """After each bind, the pods that stay must keep their limits, and the nodes their sizes."""

    def __init__(self, *objects, **options):
        self.limits, self.checked = {}, 0
        super().__init__(*objects, **options)

    def _obey(self, decision):
        super()._obey(decision)
        if not isinstance(decision, Bind):
            return
        name, parts, used = decision.group.key.name, defaultdict(list), Counter()
        for pod_name, host in self.placed().items():
            info = self.objects["Pod", pod_name]
            used[host] += info.shape.requests.get(GPU, 0)
            if info.group == name and not info.deleting:
                parts[None].append(host)
                parts[info.labels.get(keys.PARTITION_ID, "none")].append(host)
        assert max(used.values(), default=0) <= 8
        for part, hosts in parts.items():
            if topology := self.limits[name][part is not None]:
                self.checked += 1
                assert spanned_tier(hosts) <= topology.get("highestTierAllowed", TOP), (name, part, hosts)


def submit(world, random, name):
    whole, each = (random.choice([None, SOFT, hard(1), hard(1), hard(2), hard(3)]) for _ in range(2))
    rank, gpu = random.choice(["low", "mid", "high"]), random.choice([2, 4, 8, 8])
    if random.random() < 0.5:
        count = random.randint(1, 3)
        objects = in_partitions(name, count, random.randint(1, 3), each, whole, random.randint(0, count), rank, gpu)
    else:
        size, each = random.randint(1, 5), None
        objects = job(name, size, rank, random.choice([size, size, 1]), gpu=gpu, group={"networkTopology": whole})
    if random.random() < 0.3:
        objects[1]["spec"]["containers"][0]["resources"] = random.choice([{}, {"requests": {"cpu": "40"}}])
    for member in objects[1:]:
        member["spec"]["restartPolicy"] = "Never"
    objects[0]["spec"]["queue"] = random.choice(["default", "other"])
    world.limits[name] = whole, each
    world.add(objects)


def disturb(world, random, name):
    placed, roll = list(world.placed()), random.random()
    if roll < 0.4 or not placed:
        submit(world, random, name)
    elif roll < 0.6:
        world.change_pod(random.choice(placed), deleting=True)
    elif roll < 0.75:
        world.terminate()
    elif roll < 0.87:
        world.restart()
    else:
        group = world.objects["Pod", random.choice(placed)].group
        world.remove("Pod", *world.pods(f"{group}-")).remove("PodGroup", group)


CONFIGURATIONS = {
    "evictions": configuration("enqueue, allocate, preempt, reclaim, backfill"),
    "evictions by gang": configuration("enqueue, allocate, gangpreempt, gangreclaim, backfill"),
    "reservations": configuration(arguments={"reservation": {}}),
    "without the plugin": configuration("enqueue, allocate, preempt, backfill", tiers("proportion", "reservation")),
    "without gangs": configuration(
        "allocate, preempt, backfill", [["priority", "predicates", "network-topology-aware"]]
    ),
}


@pytest.mark.parametrize("config", CONFIGURATIONS.values(), ids=list(CONFIGURATIONS))
def test_no_history_breaks_a_hard_limit(config):
    checked = 0
    for seed in range(3 * ROUNDS):
        random = Random(seed)
        objects = [*Switches(random, 5).objects(), *(queue(each, reclaimable=True) for each in ("default", "other"))]
        world = Refereed(objects, config=config, refuse=lambda _, random=random: random.random() < 0.03)
        for step in range(40):
            disturb(world, random, f"j{step}")
            world.run(random.choice([0, 0, 1, 15]))
        assert not world.faults, seed
        checked += world.checked
    assert checked > 20


def test_no_job_sleeps_through_its_chance():
    """A new leader tries everything afresh, and must find nothing to do."""
    for seed in range(3 * ROUNDS):
        random = Random(seed)
        world = Refereed([*Switches(random, 5).objects(), queue("other")], config=configuration())
        for step in range(30):
            disturb(world, random, f"j{step}")
            world.run(0)
        placed = world.terminate().run(600).placed()
        assert world.restart().run(600).placed() == placed, seed
