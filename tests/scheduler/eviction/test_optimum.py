"""The search against brute force, on cases small enough for that."""

import random
from itertools import combinations, product

from tests.scheduler.eviction.arena import Arena, job
from tests.scheduler.world import GPU, node, pod, queue

CASES = 300


class Case:
    """Sizes are (cpu, gpu). The claimant does not fit as things stand."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.nodes = {f"n{i}": (rng.choice([6, 8, 12]), rng.choice([2, 4, 4, 8])) for i in range(rng.randint(2, 5))}
        free, self.jobs = dict(self.nodes), {}
        for index in range(9):
            size, places = (rng.choice([1, 1, 2, 3]), rng.choice([0, 1, 1, 1, 2, 4])), []
            for _ in range(rng.choice([1, 1, 2, 3, 4])):
                if roomy := [name for name, left in free.items() if fits(size, left)]:
                    places.append(name := rng.choice(roomy))
                    free[name] = less(free[name], size)
            if places:
                minimum = rng.choice([len(places), len(places), rng.randint(1, len(places))])
                self.jobs[f"j{index}"] = size, places, minimum, rng.choice(["lowest", "low", "mid", "mid", "top"])
        kinds = [(rng.choice([1, 2, 4]), rng.choice([1, 2, 4])) for _ in range(rng.choice([1, 2]))]
        self.wanted = sorted((rng.choice(kinds) for _ in range(rng.randint(1, 4))), reverse=True)
        held = sum(size[1] * len(places) for size, places, *_ in self.jobs.values())
        self.capability = held + rng.choice([0, 1, 100, 100])

    def objects(self):
        yield queue("default", capability={GPU: str(self.capability)})
        yield [node(name, cpu=cpu, gpu=gpu) for name, (cpu, gpu) in self.nodes.items()]
        for name, ((cpu, gpu), places, minimum, rank) in self.jobs.items():
            yield job(name, len(places), rank, minimum, on=places, cpu=cpu, gpu=gpu)
        yield job("urgent", len(self.wanted), "high")[0]
        yield [pod(f"urgent-w-{i}", "urgent", cpu=cpu, gpu=gpu) for i, (cpu, gpu) in enumerate(self.wanted)]

    def fewest_broken(self):
        """None if no eviction helps."""
        candidates = [name for name, (*_, rank) in self.jobs.items() if rank != "top"]
        for count in range(len(candidates) + 1):
            for broken in combinations(candidates, count):
                stayers = [self._stayers(name, name in candidates, name in broken) for name in self.jobs]
                if any(map(self.has_room, product(*stayers))):
                    return count
        return None

    def _stayers(self, name, evictable, broken):
        size, places, minimum, _ = self.jobs[name]
        kept = 0 if broken else minimum if evictable else len(places)
        return [(size, stay) for stay in sorted(set(combinations(sorted(places), kept)))]

    def has_room(self, stayers):
        free, gpus = dict(self.nodes), sum(gpu for _, gpu in self.wanted)
        for size, places in stayers:
            gpus += size[1] * len(places)
            for name in places:
                free[name] = less(free[name], size)
        return gpus <= self.capability and packs(self.wanted, list(free.values()))


def fits(size, room):
    return size[0] <= room[0] and size[1] <= room[1]


def less(room, size):
    return room[0] - size[0], room[1] - size[1]


def packs(sizes, rooms):
    return not sizes or any(
        packs(sizes[1:], [*rooms[:i], less(room, sizes[0]), *rooms[i + 1 :]])
        for i, room in enumerate(rooms)
        if fits(sizes[0], room)
    )


def test_as_few_gangs_are_broken_as_brute_force_finds():
    optima, misses = [], []
    for seed in range(10**6):
        case = Case(seed)
        if case.has_room((size, places) for size, places, *_ in case.jobs.values()):
            continue
        optimum, arena = case.fewest_broken(), Arena(*case.objects()).step()
        assert not arena.faults, seed
        if optimum is None:
            assert not arena.evictions, seed
            continue
        broken = [name for name, lost in arena.losses().items() if len(case.jobs[name][1]) - lost < case.jobs[name][2]]
        # Finding no victims where there are some counts as a miss.
        if not arena.evictions or len(broken) != optimum:
            misses.append(seed)
        optima.append(optimum)
        if len(optima) == CASES:
            break
    print(f"optimal in {CASES - len(misses)} of {CASES} cases; not with the seeds {misses}")  # noqa: T201
    assert sum(optimum >= 2 for optimum in optima) > CASES / 4
    assert len(misses) <= 0.05 * CASES
