import json

import pytest

from pumice_simulator.report.document import as_document
from pumice_simulator.report.fairness import jain_index
from pumice_simulator.report.figures import Outcomes, compare
from pumice_simulator.report.lives import Span
from pumice_simulator.report.promises import Promises, promises_of
from pumice_simulator.report.waits import Wait
from tests.simulator.report.histories import GPU, Story, random_story

# Each job's arrival and start, in a window of 100 s; then the median, the p95 and the maximum.
WAITS = {
    "one job": ([(10, 30)], [Wait(20), Wait(20), Wait(20)]),
    "a percentile is some job's wait": ([(0, wait) for wait in range(1, 21)], [Wait(10), Wait(19), Wait(20)]),
    "a job that never starts waits to the end": ([(0, 0), (0, 5), (10, None)], [Wait(5), *[Wait(90, True)] * 2]),
    "a latecomer may yet move the median": ([(0, 10), (0, 50), (99, None)], [Wait(10, True), *[Wait(50, True)] * 2]),
    "what started before the window does not count": ([(-500, -100), (0, 7)], [Wait(7)] * 3),
    "nor does waiting before the window": ([(-500, 20)], [Wait(20)] * 3),
}


@pytest.mark.parametrize(("jobs", "want"), WAITS.values(), ids=list(WAITS))
def test_waits(jobs, want):
    story = Story()
    for number, (arrived, started) in enumerate(jobs):
        story.job(f"job-{number}", arrived, started)
    waits = story.run().waits
    assert [waits.median, waits.p95, waits.max] == want


def test_waits_by_queue_and_gang_size():
    story = Story()
    story.job("small", 0, 1, queue="a")
    story.job("large", 0, 50, queue="a", pods=5)
    story.job("stuck", 0, queue="b", pods=16)
    run = story.run()
    assert {name: each.max for name, each in run.waits_by_queue.items()} == {"a": Wait(50), "b": Wait(100, True)}
    assert {name: (each.jobs, each.never_started) for name, each in run.waits_by_gang_size.items()} == {
        "1": (1, 0),
        "5-16": (2, 1),
    }


@pytest.mark.parametrize("seed", range(5))
def test_starving_a_job_improves_no_figure_of_waiting(seed):
    story = random_story(seed, 30)
    before = story.run().waits
    max((job for job in story.history.jobs if job.started), key=lambda job: job.started - job.arrived).started = None
    after = story.run().waits
    assert after.never_started == before.never_started + 1
    assert all(getattr(after, name) >= getattr(before, name) for name in ("mean", "median", "p95", "max"))


def test_utilisation():
    story = Story()
    story.job("first", 0, 0, 50, gpus=6)
    story.job("second", 25, 50, gpus=4)
    used = story.run().utilisation
    assert (used[GPU].mean, used[GPU].while_jobs_waited, used[GPU].peak, used[GPU].at_end) == (0.625, 0.75, 0.75, 0.5)
    assert used["cpu"].peak == 0


def test_runs_are_measured_over_one_window():
    quick, slow = Story(end=50), Story(end=200)
    quick.job("job", 0, 0, 50, gpus=8)
    slow.job("job", 0, 150, 200, gpus=8)
    runs = compare({"quick": quick.history, "slow": slow.history}).runs
    assert [(run.utilisation[GPU].mean, run.makespan) for run in runs] == [(0.25, 50), (0.25, 200)]


def test_one_instant_in_which_nothing_ends():
    story = Story(end=0)
    story.job("runs", 0, 0, queue="a", gpus=6)
    story.job("waits", 0, queue="b", gpus=4)
    run = story.run()
    assert (run.utilisation[GPU].mean, run.makespan, run.fairness) == (0.75, None, 0.5)
    assert run.outcomes == Outcomes(completed=0, failed=0, running=1, waiting=1)
    assert run.waits.max == Wait(0, at_least=True)


def test_nothing_at_all():
    story = Story(end=0)
    story.history.nodes.clear()
    run = story.run()
    assert (run.waits, run.makespan, run.fairness, run.utilisation) == (None, None, None, {})


# Queue a holds all 8 GPUs for 50 s and no more. Queue b asks for so many from the start, and gets them then.
SHARES = {
    "by weight, while it had demand": ({}, 4, 0.5),
    "a greater weight is due more": ({"weights": {"a": 1, "b": 3}}, 8, 400 / (300 + 400)),
    "no more is due than is asked for": ({}, 1, 0.5),
    "a larger share from the scheduler counts": ({"deserved": {"b": [(0, {GPU: 6}), (50, {GPU: 8})]}}, 8, 400 / 700),
    "a scheduler gains nothing by giving no share": ({"deserved": {"b": [(0, {}), (50, {GPU: 8})]}}, 8, 400 / 600),
    "borrowing makes up for nothing": ({"promises": Promises(deserved={"a": {GPU: 6}, "b": {GPU: 2}})}, 8, 0.5),
    "no more is due than its capability": ({"promises": Promises(capability={"b": {GPU: 6}})}, 8, 300 / 500),
}


@pytest.mark.parametrize(("setting", "asked", "want"), SHARES.values(), ids=list(SHARES))
def test_what_a_queue_got_of_its_due(setting, asked, want):
    story = Story(**setting)
    story.job("early", 0, 0, 50, queue="a", gpus=8)
    story.job("late", 0, 50, 100, queue="b", gpus=asked)
    assert {queue: share.received for queue, share in story.run().shares.items()} == pytest.approx({"a": 1, "b": want})


@pytest.mark.parametrize(
    ("values", "want"), [([1, 1], 1), ([1, 0, 0, 0], 0.25), ([1, 0.5], 0.9), ([1], None), ([0, 0], None)]
)
def test_jain_index(values, want):
    assert jain_index(values) == want


def test_an_eviction_costs_the_work_of_the_whole_gang_that_restarts():
    story = Story()
    victim = story.job("victim", 0, 10, 40, gpus=2, pods=2, outcome="Deleted")
    urgent = story.job("urgent", 40, 40, 60, gpus=8)
    story.evict(victim, 40, urgent)
    story.pod(victim, 40, 60)
    run = story.run()
    assert run.lives[0].spans == [
        *(Span("waiting", 0, 10), Span("running", 10, 40), Span("evicted", 40, 60), Span("running", 60, None))
    ]
    found = run.evictions
    assert (found.pods, found.jobs, found.work_lost, found.waited_again) == (1, 1, {GPU: 2 * 2 * 30}, 20)
    assert [(each.victim, each.beneficiary, each.pods) for each in found.incidents] == [(victim, urgent, 1)]


def test_pods_deleted_long_after_an_eviction_lose_nothing():
    story = Story(end=1000)
    job = story.job("elastic", 0, 0, 900, outcome="Deleted")
    story.pod(job, 0, 0, 10, index=1)
    story.evict(job, 10, index=1)
    assert story.run().evictions.work_lost == {GPU: 10}


def test_the_document_has_the_last_life_of_each_pod_of_the_first_run():
    first, second = Story(), Story()
    first.pod(first.job("again", 0, 0, 10, outcome="Evicted"), 10, 20).annotations = {"life": "2"}
    first.job("stuck")
    second.job("stuck", 0, 0)
    document = as_document(compare({"first": first.history, "second": second.history}))
    assert [(pod["name"], pod["namespace"], pod["node"], pod["annotations"]) for pod in document["pods"]] == [
        ("again-0", "default", "node", {"life": "2"}),
        ("stuck-0", "default", None, {}),
    ]
    assert [run["waits"]["overall"]["neverStarted"] for run in document["runs"]] == [1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_figures_stay_in_their_ranges(seed):
    [run] = json.loads(json.dumps(as_document(compare({"": random_story(seed, 60).history})), allow_nan=False))["runs"]
    assert sum(run["outcomes"].values()) == run["waits"]["overall"]["jobs"] == 60
    assert 0 < run["utilisation"][GPU]["mean"] <= run["utilisation"][GPU]["peak"] <= 1
    queues = run["fairness"]["queues"].values()
    assert all(0 <= queue["received"] <= 1 for queue in queues)
    assert 1 / len(queues) <= run["fairness"]["index"] <= 1


def test_promises_are_read_from_the_queues_that_make_sense():
    specs = {"good": {"deserved": {"cpu": "1500m"}, "capability": {GPU: 4}}, "bad": {"deserved": {"cpu": "much"}}}
    queues = [
        {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": spec}
        for name, spec in specs.items()
    ]
    assert promises_of(queues) == Promises({"good": {"cpu": 1500}, "bad": {}}, {"good": {GPU: 4}, "bad": {}})
