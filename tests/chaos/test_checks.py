"""Each check of the soak passes what is in order, and can fail."""

import pytest

from e2e.chaos import checks
from e2e.chaos.checks import MIB, Life
from e2e.chaos.history import Pod
from e2e.support.faults import Request

LOST_LEASE = 'event="cannot go on" error="this process does not hold the lease volcano-system/volcano"'


def table(names, cases):
    return pytest.mark.parametrize(names, cases.values(), ids=list(cases))


def member(node="n0", **fields):
    return Pod("p", gang="g", gang_size=2, requests={"gpu": 2}, node=node, **fields)


@table(
    ("others", "fails"),
    {
        "a full node": ([member()], False),
        "one pod too many": ([member(), member()], True),
        "a pod that is being deleted still takes room": ([member(), member(deleting=True)], True),
        "pods that have ended or gone take none": ([member(), member(phase="Failed"), member(gone=True)], False),
        "nor do those elsewhere": ([member(), member(node="n1"), member(node="")], False),
        "a resource that the node lacks": ([Pod("p", requests={"fpga": 1}, node="n0")], True),
    },
)
def test_overbooked(others, fails):
    assert bool(checks.overbooked("n0", {"gpu": 4}, [member(), *others])) == fails


def test_created_too_often():
    assert not checks.created_too_often("pod p", 2, allowed=2)
    assert checks.created_too_often("pod p", 2, allowed=1) == ["pod p was created 2 times, and its plan calls for 1"]


@table(
    ("pods", "partly"),
    {
        "whole": ([member(), member()], False),
        "waiting": ([member(node=""), member(node="")], False),
        "one is unbound": ([member(), member(node="")], True),
        "one was never created": ([member()], True),
        "one was evicted": ([member(), member(phase="Failed", deleting=True, gone=True)], True),
        "one has finished and gone": ([member(), member(phase="Succeeded", finished=True, gone=True)], False),
        "on its way out": ([member(deleting=True), member(gone=True)], False),
    },
)
def test_partly_bound_gangs(pods, partly):
    assert checks.partly_bound_gangs(pods) == ({"g"} if partly else set())


def test_unmended():
    assert not checks.unmended({"g": 10}, 10 + checks.MENDED_WITHIN)
    assert checks.unmended({"g": 10}, 11 + checks.MENDED_WITHIN)


def test_wrong_end():
    assert not checks.wrong_end("j", "Restarting", "Completed")
    assert not checks.wrong_end("j", "Failed", "Failed")
    assert checks.wrong_end("j", "Failed", "Running")


def test_stalled():
    late = checks.STALLED_AFTER + 1
    assert not checks.stalled([], 0, late)
    assert not checks.stalled(["j: its end"], 2, late)
    assert "j: its end" in checks.stalled(["j: its end"], 0, late)


@table(
    ("request_", "fails"),
    {
        "a write before the pause": (Request("POST", "/pods", {}, at=1), False),
        "a read after it": (Request("GET", "/pods", {}, at=11), False),
        "a try at the lease": (Request("PUT", "/leases/volcano", {}, at=11), False),
        "a bind after it": (Request("POST", "/pods/p/binding", {}, at=11), True),
    },
)
def test_writes_after_pause(request_, fails):
    assert bool(checks.writes_after_pause("scheduler-a", [request_], woken_at=10)) == fails


@table(
    ("code", "last_line", "asked_for", "renewals", "fails"),
    {
        "killed by the soak": (-9, "", -9, 6, False),
        "killed by something else": (-9, "", None, 6, True),
        "stopped cleanly": (0, "stopped", 0, 6, False),
        "crashed while it stopped": (1, "cannot go on", 0, 6, True),
        "ended unasked": (0, "stopped", None, 0, True),
        "lost a lease that it could not renew": (1, LOST_LEASE, None, 0, False),
        "gave up a lease that it could": (1, LOST_LEASE, None, 6, True),
    },
)
def test_unexpected_exit(code, last_line, asked_for, renewals, fails):
    assert bool(checks.unexpected_exit("a", code, last_line, asked_for=asked_for, recent_renewals=renewals)) == fails


def test_tracebacks():
    assert not checks.tracebacks("a", 'level=warning event="reconcile failed; will retry"')
    assert checks.tracebacks("a", 'level=error exception="Traceback (most recent call last):\\n"')


def life(seconds, mebibytes_at):
    return Life("a", [(age, mebibytes_at(age) * MIB) for age in range(seconds)])


@table(
    ("life_", "must_tell", "fails"),
    {
        "flat after its warm-up": (life(240, lambda age: 50 + min(age, 50) / 5), True, False),
        "one spike": (life(240, lambda age: 60 if age == 230 else 50), True, False),
        "a late first relist": (life(240, lambda age: 53 if age > 100 else 50), True, False),
        "a leak at every outage": (life(240, lambda age: 50 + age // 50 * 1.5), True, True),
        "a leak of 20 KiB a second": (life(240, lambda age: 50 + age / 50), True, True),
        "a short life": (life(20, lambda age: 50), False, False),
        "a short life that balloons": (life(20, lambda age: 50 + 2 * age), False, True),
        "a short life that should have been long": (life(20, lambda age: 50), True, True),
    },
)
def test_growing_memory(life_, must_tell, fails):
    assert bool(checks.growing_memory(life_, must_tell=must_tell)) == fails


@table(
    ("metrics", "pods", "fails"),
    {
        "nothing is left": ('queue_weight{queue_name="big"} 3', 0, False),
        "a job's series": ('job_share{job_id="soak-7-1f0c"} 0', 0, True),
        "a cached pod": ("", 1, True),
    },
)
def test_leftovers(metrics, pods, fails):
    caches = {"pods": {"objects": pods}, "nodes": {"objects": 6}}
    assert bool(checks.leftovers("a", metrics, caches, prefix="soak-", kinds=["pods", "jobs"])) == fails


def test_never_hit():
    assert checks.never_hit(["429", "500", "410"], {"429": 3, "500": 0}) == [
        "the fault '500' never hit",
        "the fault '410' never hit",
    ]


def test_a_complaint_ends_the_run():
    checks.require([])
    with pytest.raises(checks.Broken, match="too full"):
        checks.require(["too full"])
