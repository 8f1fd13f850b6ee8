"""Random clusters and queue trees under a stream of jobs that never lets up."""

import itertools
import random
from collections import Counter

import pytest

from pumice.api import keys
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.reservation.forecast import Forecast
from tests.scheduler.history import History, SubgroupHistory, VolumeHistory
from tests.scheduler.timed_world import AFTER, SETTINGS, TimedWorld, gpus, with_reservation
from tests.scheduler.world import GPU, configuration, node, queue

TICK, HORIZON = 10, 2500
SEEDS = range(12)


def tiers(sharing, *more):
    return [["priority", "gang", "conformance"], ["overcommit", "drf", "predicates", sharing, "nodeorder", *more]]


class Stream:
    """Each queue always has small jobs waiting. Among them come a few gangs, not all of which can ever fit."""

    def __init__(self, seed, sharing, *, reserves):
        self.random, self.serials = random.Random(seed), itertools.count()
        self.sizes = [self.random.choice((1, 2, 4)) for _ in range(self.random.randint(3, 5))]
        self.capability, self.parent, self.jobs = {}, {}, {}
        self.strict = set()
        """The queues in which a job that never starts holds up others: in a fifo line, or by its seat."""
        plugins = tiers(sharing, "reservation") if reserves else tiers(sharing)
        config = configuration(tiers=plugins, arguments={"reservation": SETTINGS})
        self.world = TimedWorld(*(node(f"n{i}", gpu=size) for i, size in enumerate(self.sizes)), config=config)
        self.leaves = self.plant_queues()
        if self.random.random() < 0.5:
            self.world.add(gpus("service", 1, nodeName="n0", restartPolicy="Always"))
            self.sizes[0] -= 1

    def plant_queues(self):
        leaves = [f"q{index}" for index in range(self.random.randint(1, 3))]
        self.parent = {leaf: "dept" for leaf in leaves if self.random.random() < 0.6}
        for name in ("dept", *leaves):
            spec = {"parent": self.parent.get(name, "root"), "deserved": {GPU: "1"}}
            if self.random.random() < 0.4:
                self.capability[name] = self.random.randint(2, sum(self.sizes))
                spec["capability"] = {GPU: str(self.capability[name])}
            annotations = {}
            if name in leaves and self.random.random() < 0.25:
                annotations[keys.MAX_RUNNING_JOBS] = str(self.random.randint(1, 3))
            spec["dequeueStrategy"] = "traverse" if name == "dept" or self.random.random() < 0.75 else "fifo"
            self.strict |= {name} if annotations or spec["dequeueStrategy"] == "fifo" else set()
            self.world.add(queue(name, self.random.randint(1, 4), annotations=annotations, **spec))
        return leaves

    def lineage(self, leaf):
        return [leaf, *filter(None, [self.parent.get(leaf)])]

    def arrive(self, leaf, size=1, gpu=1):
        name, lasts = f"j{next(self.serials)}", TICK * self.random.randint(2, 12)
        # Some say nothing, and some say too little.
        estimate = self.random.choice((None, lasts, lasts // 2))
        if self.random.random() < 0.5:
            self.world.submit(name, size, gpu, queue=leaf, estimate=estimate)
        else:
            self.world.add(gpus(name, size, gpu, queue=leaf, estimate=estimate))
        self.jobs[name] = leaf, size * gpu, lasts
        return name

    def could_fit(self, leaf, size, gpu):
        within = all(size * gpu <= self.capability.get(name, size * gpu) for name in self.lineage(leaf))
        return within and sum(each // gpu for each in self.sizes) >= size

    def tick(self):
        world, held, waiting = self.world, Counter(), Counter()
        for name, (leaf, amount, lasts) in list(self.jobs.items()):
            if name not in world.began:
                waiting[leaf] += amount == 1
                continue
            held.update(dict.fromkeys(self.lineage(leaf), amount))
            if world.began[name] + lasts <= world.now:
                del self.jobs[name]
                world.end(name)
        assert all(held[name] <= limit for name, limit in self.capability.items())
        for leaf in self.leaves:
            for _ in range(2 - waiting[leaf]):
                self.arrive(leaf)
        world.run(TICK)

    def starved(self):
        """Those of the first jobs that could fit and have not started by the horizon."""
        for _ in range(6):
            self.tick()
        due = set(self.jobs)
        for _ in range(4):
            leaf, gpu = self.random.choice(self.leaves), self.random.choice((1, 1, 2))
            size = self.random.randint(2, max(2, sum(self.sizes) // gpu + 1))
            if self.could_fit(leaf, size, gpu):
                due.add(self.arrive(leaf, size, gpu))
            elif leaf not in self.strict:
                self.arrive(leaf, size, gpu)
        end = self.world.now + HORIZON
        while self.world.now < end and not due <= self.world.began.keys():
            self.tick()
        assert (self.world.evictions, self.world.faults) == ([], [])
        return due - self.world.began.keys()


@pytest.mark.parametrize("sharing", ["proportion", "capacity"])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_job_that_could_fit_starts_in_the_end(seed, sharing):
    assert Stream(seed, sharing, reserves=True).starved() == set()


@pytest.mark.parametrize("sharing", ["proportion", "capacity"])
def test_the_same_streams_starve_jobs_without_the_plugin(sharing):
    assert any(Stream(seed, sharing, reserves=False).starved() for seed in SEEDS)


def start_of_the_gang(seed, *, newcomers):
    """With true estimates. Returns when the gang starts, and how many newcomers started before it."""
    chance = random.Random(seed)
    sizes = [chance.choice((2, 4)) for _ in range(chance.randint(2, 5))]
    size = chance.randint(sum(sizes) // 4 + 1, sum(sizes) // 2)
    capability = {GPU: str(chance.randint(2 * size, sum(sizes)))}
    world = TimedWorld(*(node(f"n{i}", gpu=each) for i, each in enumerate(sizes)), queue("q", capability=capability))
    lasts = {f"h{index}": AFTER + TICK * chance.randint(2, 40) for index in range(int(capability[GPU]))}
    world.add(*(gpus(name, 1, queue="q", estimate=seconds) for name, seconds in lasts.items())).run(TICK)
    world.add(gpus("large", size, 2, queue="q")).run(AFTER)
    for serial in range(100):
        world.end(*(name for name in world.running() if world.began[name] + lasts[name] <= world.now)).run(0)
        if "large" in world.began:
            break
        if newcomers:
            lasts[name := f"x{serial}"] = TICK * chance.randint(1, 20)
            world.add(gpus(name, 1, queue="q", estimate=lasts[name]))
        world.run(TICK)
    return world.began["large"], sum(name.startswith("x") for name in world.began)


def test_backfill_never_delays_the_reserved_start_when_estimates_are_true():
    backfilled = 0
    for seed in range(10):
        (alone, _), (start, count) = (start_of_the_gang(seed, newcomers=each) for each in (False, True))
        assert start == alone, f"seed {seed}"
        backfilled += count
    assert backfilled > 25


@pytest.mark.parametrize("seed", range(6))
def test_the_cached_forecast_equals_a_fresh_one(seed):
    stream, compared = Stream(seed, "proportion", reserves=True), 0
    state = stream.world.engine.state
    cached, tracker = Forecast(state, stream.world.now + 150), state.track()
    for _ in range(25):
        stream.tick()
        state.now = stream.world.now
        cached.refresh(tracker.take_jobs())
        fresh = Forecast(state, cached.lapses_at)
        for each in state.nodes.by_name.values():
            assert (cached.of(each).free, cached.of(each).endings) == (fresh.of(each).free, fresh.of(each).endings)
            compared += len(fresh.of(each).endings)
    assert compared


@pytest.mark.parametrize("kind", [History, SubgroupHistory, VolumeHistory])
@pytest.mark.parametrize("seed", range(3))
def test_planning_leaves_no_trace_whatever_happens_to_the_cluster(seed, kind):
    """Every job of these histories is overdue. Pods of all kinds come and go, nodes change, and binds are refused."""
    history = kind(seed)
    world, state = history.world, history.world.engine.state
    world.engine.configure(with_reservation(actions="enqueue, allocate, preempt, backfill"))
    for _ in range(40):
        history.step()
        assert world.faults == []
        assert [job for job in state.jobs.values() if job.reserved][1:] == []
        on_nodes = {task.info.key.name: task.node.name for task in state.tasks.values() if task.node}
        assert on_nodes == world.placed() | {name: place for name, (place, _) in world.held_back.items()}
        for each in state.nodes.by_name.values():
            leaving = sum(task.state is TaskState.RELEASING for task in each.tasks)
            assert each.change_ahead.get("pods", 0) == -leaving
