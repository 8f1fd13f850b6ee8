"""Rows, trees, places in line and amounts."""

import pytest

from pumice.api import keys, kinds
from pumice.api.objects import Key, format_time
from pumice_cli.listings.queues import table_lines
from pumice_cli.listings.snapshot import readable_form
from pumice_insight.jobs import job_row, job_rows
from pumice_insight.line import Place, places_in_line
from pumice_insight.queues import Figures, queue_tree
from pumice_insight.snapshot import Snapshot
from pumice_insight.units import amount, devices_first, span
from pumice_sandbox.builders import job, manifest, pod_group, queue, task
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.shell.profile import Profile, encode

GPU = "nvidia.com/gpu"
KINDS = {kind.kind: kind for kind in (*kinds.CUSTOM_KINDS, kinds.PRIORITY_CLASS)}


def snapshot_of(*objects, gaps=None):
    """Each object is a second younger than the one before."""
    by_kind = {}
    for age, raw in enumerate(objects):
        raw["metadata"] |= {"uid": raw["metadata"]["name"], "creationTimestamp": format_time(1000 + age)}
        by_kind.setdefault(KINDS[raw["kind"]], {})[Key.of(raw)] = raw
    return Snapshot(2000, by_kind, gaps or {})


def group_of(name, owner, uid):
    group = pod_group(name, 1)
    reference = {"apiVersion": kinds.JOB.api_version, "kind": "Job", "name": owner, "uid": uid, "controller": True}
    group["metadata"]["ownerReferences"] = [reference]
    return group


def test_every_workload_is_listed_once():
    rows = job_rows(
        snapshot_of(
            job("train", task("w", 2)),
            group_of("train-now", "train", "train"),
            group_of("train-before", "train", "an earlier namesake"),
            group_of("unseen-1", "unseen", "unseen"),
            pod_group("spark", 3),
            {**job("train", task("w", 2)), "kind": "VolcanoJob"},
            {**job("queueless", task("w", 2)), "kind": "VolcanoJob"},
        )
    )
    assert [(row.kind, row.key.name, row.group and row.group.name) for row in rows] == [
        ("Job", "train", "train-now"),
        ("PodGroup", "unseen-1", "unseen-1"),
        ("PodGroup", "spark", "spark"),
        ("VolcanoJob", "queueless", None),
    ]


def test_a_task_that_cannot_be_read_hides_neither_its_job_nor_the_other_tasks():
    row = job_row(job("a", task("good", 3, gpu=2), task("bad", 1, cpu="lots"), task("odd", 1, containers=7)), None)
    assert (row.replicas, row.requests, row.waiting) == (5, {"cpu": 3000, GPU: 6}, True)


PREAMBLE = (
    "2/2 tasks in gang unschedulable: pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable"
)
CAUSES = {
    f"{PREAMBLE}. Origin reason is a.b-w-0: 0/1 nodes are unavailable.": "0/1 nodes are unavailable.",
    f"{PREAMBLE}. Cause: queue lab is at its capability": "queue lab is at its capability",
    "queue resource quota insufficient: insufficient nvidia.com/gpu. Queue a is limited.": "Queue a is limited.",
    "queue lab does not exist": "queue lab does not exist",
}


@pytest.mark.parametrize(("message", "want"), CAUSES.items())
def test_a_list_gives_the_cause_without_the_counts(message, want):
    condition = {"type": "Unschedulable", "status": "True", "message": message}
    assert job_row(None, pod_group("a", 2) | {"status": {"conditions": [condition]}}).cause == want


def waiting_line(actions=None, **arguments):
    shown = encode(Profile(), parse_configuration(actions)) if actions else ""
    snapshot = snapshot_of(
        queue("root", annotations={f"{keys.SCHEDULER_PROFILE_PREFIX}volcano": shown}),
        queue("a"),
        queue("b"),
        manifest(kinds.PRIORITY_CLASS, "high", value=9),
        pod_group("running", 1, "a") | {"status": {"phase": "Running"}},
        pod_group("old", 1, "a"),
        pod_group("elsewhere", 1, "b"),
        pod_group("urgent", 1, "a", namespace="other", priorityClassName="high"),
        pod_group("garbled", 1, "a", minResources={"cpu": "lots"}),
        pod_group("queueless", 1, "c"),
        **arguments,
    )
    return {key.name: place for key, place in places_in_line(snapshot).items()}


def test_each_queue_has_one_line_across_namespaces():
    assert waiting_line() == {"urgent": Place(1, 2), "old": Place(2, 2), "elsewhere": Place(1, 1)}


def test_a_gang_that_has_lost_pods_waits_too():
    broken = pod_group("broken", 2) | {"status": {"phase": "Unknown", "running": 1}}
    assert job_row(None, broken).waiting
    assert places_in_line(snapshot_of(queue("default"), broken)) == {Key("default", "broken"): Place(1, 1)}


def test_the_line_follows_the_configuration_in_force():
    assert waiting_line(b"actions: allocate\ntiers: [{plugins: [{name: gang}]}]")["old"] == Place(1, 2)


@pytest.mark.parametrize("kind", [kinds.POD_GROUP, kinds.PRIORITY_CLASS])
def test_no_place_is_given_on_half_the_facts(kind):
    assert waiting_line(gaps={kind: "forbidden"}) == {}


def test_the_tree_has_every_queue_whatever_its_parent():
    parents = {"z": "", "b": "a", "a": "root", "root": "", "lost": "gone", "ping": "pong", "pong": "ping"}
    rows = queue_tree(queue(name, parent=parent) for name, parent in parents.items())
    want = [("root", 0), ("a", 1), ("b", 2), ("z", 1), ("lost", 0), ("ping", 0), ("pong", 1)]
    assert [(row.name, row.depth) for row in rows] == want
    assert [line[0] for line in table_lines(rows)] == ["root", "├─ a", "│  └─ b", "└─ z", "lost", "ping", "└─ pong"]


def test_a_queue_counts_the_groups_of_its_descendants():
    status = {"status": {"pending": 1, "inqueue": 2, "unknown": 1, "running": 3}}
    rows = queue_tree([queue("root"), queue("a") | status, queue("b", parent="a") | status, queue("c") | status])
    assert [(row.waiting, row.running) for row in rows] == [(12, 9), (8, 6), (4, 3), (4, 3)]


def test_a_queue_has_figures_for_every_resource_that_it_uses_or_names():
    raw = queue("a", capability={"cpu": 0, GPU: 8}, guarantee={"resource": {"memory": "1Ki"}})
    raw["status"] = {"allocated": {"cpu": "1500m", "pods": "3"}, "deserved": {GPU: "4"}, "share": "0.5"}
    (row,) = queue_tree([raw])
    assert list(row.resources.items()) == [
        (GPU, Figures(0, 4, None, 8)),
        ("cpu", Figures(1500, None, None, None)),
        ("memory", Figures(0, None, 1024, None)),
    ]
    assert row.share == 0.5


def test_a_queue_that_cannot_be_read_says_so():
    bad, good = queue_tree([queue("bad", capability={"cpu": "lots"}), queue("good")])
    assert "cannot be read" in bad.problems[0]
    assert good.state == "Open"


@pytest.mark.parametrize(("mebibytes", "want"), [(1, "yaml"), (30, "json")])
def test_a_snapshot_comes_in_a_form_that_can_be_read_back(mebibytes, want):
    assert readable_form({"items": ["x" * 2**20] * mebibytes}) == want


AMOUNTS = [
    *(("cpu", 0, "0"), ("cpu", 5, "0.005"), ("cpu", 1500, "1.5"), ("cpu", 100_000, "100"), (GPU, 10, "10")),
    *(("memory", 0, "0"), ("memory", 1023, "1023"), ("memory", 2**30, "1Gi"), ("hugepages-2Mi", 10**9, "953.7Mi")),
]


@pytest.mark.parametrize(("name", "count", "want"), AMOUNTS)
def test_amounts(name, count, want):
    assert amount(name, count) == want


@pytest.mark.parametrize(
    ("seconds", "want"), [(-3, "0s"), (59.9, "59s"), (200, "3m20s"), (7530, "2h5m"), (86460, "1d")]
)
def test_spans(seconds, want):
    assert span(seconds) == want


def test_devices_lead():
    assert devices_first(["pods", "memory", GPU, "cpu"]) == [GPU, "cpu", "memory", "pods"]
