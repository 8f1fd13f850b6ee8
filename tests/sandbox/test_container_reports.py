"""What comes back from containers: their pod's status, and their output."""

import pytest

from pumice_sandbox.containers.logs import LogView
from pumice_sandbox.containers.output import KEPT_BYTES, Chunk, Output
from pumice_sandbox.containers.status import Role, pod_status, waiting

WAITS = {"state": waiting("ContainerCreating"), "lastState": {}, "ready": False}
RUNS = {"state": {"running": {}}, "lastState": {}, "ready": True}
DONE = {"state": {"terminated": {"exitCode": 0}}, "lastState": {}, "ready": False}
FAILED = {**DONE, "state": {"terminated": {"exitCode": 1}}}
BACKS_OFF = {**WAITS, "lastState": FAILED["state"]}
MAIN, SIDECAR, INIT = Role.MAIN, Role.SIDECAR, Role.INIT

STATUSES = {
    "one container has not started": ([(MAIN, RUNS), (MAIN, WAITS)], False, "Pending", {"Initialized"}),
    "all run": ([(SIDECAR, RUNS), (MAIN, RUNS)], False, "Running", {"Initialized", "ContainersReady", "Ready"}),
    "one backs off": ([(MAIN, BACKS_OFF)], False, "Running", {"Initialized"}),
    "a sidecar backs off": ([(SIDECAR, BACKS_OFF), (MAIN, RUNS)], False, "Running", {"Initialized"}),
    "one has failed, and another runs": ([(MAIN, FAILED), (MAIN, RUNS)], False, "Running", {"Initialized"}),
    "one has failed, and all have ended": ([(MAIN, FAILED), (MAIN, DONE)], True, "Failed", {"Initialized"}),
    "a sidecar's code does not count": ([(SIDECAR, FAILED), (MAIN, DONE)], True, "Succeeded", {"Initialized"}),
    "an init container backs off": ([(INIT, BACKS_OFF), (MAIN, WAITS)], False, "Pending", set()),
    "an init container has failed": ([(INIT, FAILED), (MAIN, WAITS)], True, "Failed", set()),
}


@pytest.mark.parametrize(("containers", "finished", "phase", "true"), STATUSES.values(), ids=list(STATUSES))
def test_pod_status(containers, finished, phase, true):
    status = pod_status(containers, finished, {}, 0)
    assert status["phase"] == phase
    assert {each["type"] for each in status["conditions"] if each["status"] == "True"} == {"PodScheduled", *true}
    assert pod_status(containers, finished, status, 60) == status


VIEWS = {
    "everything": ({}, b"one\ntwo\nthree\nfour\n"),
    "a tail, and all that follows": ({"tailLines": "1"}, b"three\nfour\n"),
    "only what follows": ({"tailLines": "0"}, b"four\n"),
    "a limit": ({"limitBytes": "5"}, b"one\nt"),
    "the last seconds": ({"sinceSeconds": "7"}, b"four\n"),
    "since a time": ({"sinceTime": "1970-01-01T00:00:03Z"}, b"four\n"),
    "a line's time is that of its start": (
        {"timestamps": "true"},
        b"@1.000000Z one\n@1.000000Z two\n@2.000000Z three\n@3.000000Z four\n".replace(b"@", b"1970-01-01T00:00:0"),
    ),
}


@pytest.mark.parametrize(("query", "want"), VIEWS.values(), ids=list(VIEWS))
def test_log_options(query, want):
    view = LogView(query, now=10)
    assert view.render([Chunk(1, b"one\ntw"), Chunk(2, b"o\nthree\n")]) + view.render([Chunk(3, b"four\n")]) == want


def test_a_progress_bar_is_one_line_of_a_tail():
    assert LogView({"tailLines": "1"}, now=0).render([Chunk(1, b"start\n50%\r100%\n")]) == b"50%\r100%\n"


async def test_a_follower_gets_what_is_kept_of_a_flood():
    output = Output()
    output.append(b"first")
    batches = output.batches()
    assert [chunk.data for chunk in await anext(batches)] == [b"first"]
    for data in (b"lost", bytes(KEPT_BYTES - 4), b"last"):
        output.append(data)
    output.close()
    assert [len(chunk.data) async for batch in batches for chunk in batch] == [KEPT_BYTES - 4, 4]
