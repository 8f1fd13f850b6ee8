"""What holds in every run, on seeded workloads with arrivals, run times and evictions."""

import copy
import random
import uuid
from collections import Counter

import pytest

from pumice.api.objects import parse_time
from pumice_simulator.admission import OfflineAdmission
from tests.simulator.workloads import EVICTING, lives, mixed_workload, placements, run

SEEDS = range(6)


def objects_of(seed, **options):
    cluster, work = mixed_workload(seed, **options)
    return [*cluster, *(each for objects in work for each in objects)]


@pytest.fixture(scope="module", params=SEEDS)
def case(request):
    objects = objects_of(request.param, count=24, timed=True)
    return objects, run(*objects, profile=EVICTING)


def test_no_node_is_overbooked(case):
    _, history = case
    room = {node.name: node.allocatable for node in history.nodes}
    placed = [pod for pod in history.pods if pod.node]
    steps = [(pod.started, 1, pod) for pod in placed] + [(pod.ended, -1, pod) for pod in placed if pod.ended]
    used = Counter()
    assert placed
    for _, sign, pod in sorted(steps, key=lambda step: step[:2]):
        for name, amount in pod.requests.items():
            used[pod.node, name] += sign * amount
            assert used[pod.node, name] <= room[pod.node].get(name, 0)


def test_gangs_start_whole(case):
    _, history = case
    for job in history.jobs:
        starts = [pod.started for pod in history.pods if pod.job is job and pod.node]
        assert job.started == min(starts, default=None)
        assert not starts or starts.count(job.started) >= job.min_available


def test_nothing_happens_before_its_arrival(case):
    objects, history = case
    stamps = {each["metadata"]["name"]: each["metadata"].get("creationTimestamp") for each in objects}
    for pod in history.pods:
        arrival = parse_time(stamps.get(pod.key.name) or stamps[pod.job.key.name])
        assert arrival <= pod.created <= (pod.started or history.end) <= (pod.ended or history.end)


def test_the_order_of_the_input_is_irrelevant_and_it_is_not_changed(case):
    objects, history = case
    shuffled = random.Random(1).sample(objects, len(objects))
    before = copy.deepcopy(shuffled)
    again = run(*shuffled, profile=EVICTING)
    assert (lives(again), placements(again)) == (lives(history), placements(history))
    assert shuffled == before


@pytest.mark.parametrize("seed", SEEDS)
def test_uids_decide_nothing(seed):
    objects = objects_of(seed)
    admission, rng = OfflineAdmission(objects), random.Random(seed)
    stored = [admission.admit(each).object for each in objects]
    for each in stored:
        each["metadata"] = each["metadata"] | {"uid": str(uuid.UUID(int=rng.getrandbits(128)))}
    assert placements(run(*stored)) == placements(run(*objects))
