"""A job whose status Volcano wrote last."""

from dataclasses import replace

import pytest

from pumice.api.objects import format_time
from pumice_controllers.job.ledger import LEDGER_KEY
from tests.controllers.builders import EPOCH, World, make_job, on, task

RESTART = [on("PodFailed", "RestartJob"), on("PodEvicted", "RestartJob")]


def running(*policies):
    return World(task("w", 3), policies=list(policies or RESTART), maxRetry=9).settle()


def volcano_counts(world, version=0, phase="Running", **counted):
    """It moves the time whenever it writes, and keeps entries of controlledResources that it does not know."""
    time = format_time(EPOCH + 60)
    status = {
        "state": {"phase": phase, "lastTransitionTime": time},
        "conditions": [{"status": phase, "lastTransitionTime": time}],
        "version": version,
        "taskStatusCount": {"w": {"phase": counted}},
        "controlledResources": world.status.controlled_resources,
    }
    world.job, world.now = replace(world.job, status=make_job(status=status).status), EPOCH + 120


def take_over(world):
    world.crash()
    world.settle()
    return world.recreated(), world.status.retry_count


EVERY_POD = ["w-0", "w-1", "w-2"]
# What Volcano last counted, how pods ended, which are gone, and then what is run again and the retries spent.
CASES = {
    "nothing has happened": ({"Running": 3}, {}, [], ([], 0)),
    "a failure that the job has lived with": ({"Running": 2, "Failed": 1}, {"w-0": 1}, [], ([], 0)),
    "a failure since the count": ({"Running": 3}, {"w-0": 1}, [], (EVERY_POD, 1)),
    "a second failure since the count": ({"Running": 2, "Failed": 1}, {"w-0": 1, "w-1": 1}, [], (EVERY_POD, 1)),
    "an eviction since the count": ({"Running": 3}, {}, ["w-1"], (EVERY_POD, 1)),
    "a pod that was never made": ({"Running": 2}, {}, ["w-1"], (["w-1"], 0)),
    "succeeded pods that were deleted": ({"Running": 1, "Succeeded": 2}, {}, ["w-0", "w-2"], ([], 0)),
    "it is not known which of two had succeeded": (
        {"Running": 2, "Succeeded": 1},
        {},
        ["w-0", "w-2"],
        (["w-0", "w-2"], 0),
    ),
    "the one that had succeeded is still there": ({"Running": 2, "Succeeded": 1}, {"w-0": 0}, ["w-2"], (EVERY_POD, 1)),
    "a failed pod that was deleted to run again": ({"Running": 2, "Failed": 1}, {}, ["w-0"], (["w-0"], 0)),
}


@pytest.mark.parametrize(("counted", "ended", "gone", "want"), CASES.values(), ids=list(CASES))
def test_only_what_happened_after_the_last_count_is_an_event(counted, ended, gone, want):
    world = running()
    volcano_counts(world, **counted)
    for name, code in ended.items():
        world.exit(name, code)
    for name in gone:
        world.remove(name)
    assert take_over(world) == want


def test_a_succeeded_pod_that_is_being_deleted_does_not_run_again():
    world = running()
    world.exit("w-0")
    volcano_counts(world, Running=2, Succeeded=1)
    world.update("w-0", deleting=True)
    assert (take_over(world), world.status.succeeded) == (([], 0), 1)


def test_a_timeout_that_was_running_starts_again():
    world = running(on("PodFailed", "AbortJob", timeout="10m"))
    world.exit("w-0", 1)
    volcano_counts(world, Running=2, Failed=1)
    take_over(world)
    world.now += 599
    assert world.settle().job.phase == "Running"
    world.now += 1
    assert world.settle().job.phase == "Aborted"


@pytest.mark.parametrize(("action", "phase"), [("CompleteJob", "Completed"), ("RestartJob", "Running")])
def test_a_completed_task_that_volcano_missed_only_ever_completes_the_job(action, phase):
    world = World(task("w", 1, {"policies": [on("TaskCompleted", action)]}), task("idle", 1)).settle()
    world.exit("w-0")
    volcano_counts(world, Succeeded=1)
    assert (take_over(world), world.job.phase) == (([], 0), phase)


def test_running_pods_of_an_earlier_version_stay_until_the_next_teardown():
    world = running()
    volcano_counts(world, version=2, Running=3)
    assert (take_over(world), take_over(world), world.status.running) == (([], 0), ([], 0), 3)
    world.exit("w-1", 1)
    assert take_over(world) == (EVERY_POD, 1)
    assert {pod.version for pod in world.pods.values()} == {3}


def test_other_pods_of_an_earlier_version_raise_no_event_beside_them():
    world = running()
    world.exit("w-0", 1)
    world.update("w-1", deleting=True)
    volcano_counts(world, version=2, Running=1)
    assert (take_over(world), world.status.failed) == ((["w-1"], 0), 1)


def test_a_restart_under_way_takes_the_pods_that_volcano_did_not_get_to():
    world = running()
    volcano_counts(world, version=1, phase="Restarting")
    assert take_over(world) == (EVERY_POD, 0)


def test_a_ledger_from_before_volcano_had_the_job_is_not_believed():
    world = running()
    world.exit("w-0")
    assert '"succeeded"' in world.settle().status.controlled_resources[LEDGER_KEY]
    world.update("w-0", phase="Running", uid="made-by-volcano")
    volcano_counts(world, Running=3)
    assert (take_over(world), world.status.running, world.status.succeeded) == (([], 0), 3, 0)


def test_a_ledger_survives_a_client_that_sets_the_phase_and_its_time():
    world = running()
    world.exit("w-0")
    world.settle().remove("w-0")
    state = world.status.state.model_copy(update={"phase": "Aborted", "last_transition_time": format_time(EPOCH + 5)})
    world.job = replace(world.job, status=world.status.model_copy(update={"state": state}))
    take_over(world)
    assert (world.job.phase, world.status.succeeded) == ("Aborted", 1)


def a_client_sets_the_time(world, time):
    state = world.status.state.model_copy(update={"last_transition_time": time})
    world.job = replace(world.job, status=world.status.model_copy(update={"state": state}))


@pytest.mark.parametrize("time", [format_time(EPOCH).replace("Z", "+00:00"), None], ids=["respelt", "dropped"])
def test_a_ledger_survives_a_client_that_rewrites_the_status(time):
    world = running(on("PodEvicted", "AbortJob", timeout="10m"))
    world.remove("w-0")
    world.settle(starting=False)
    a_client_sets_the_time(world, time)
    world.now += 600
    assert world.settle(starting=False).job.phase == "Aborted"


def test_an_aborted_job_keeps_its_finished_work_however_often_its_time_is_moved():
    world = running()
    world.exit("w-0")
    world.settle().remove("w-0")
    world.command("AbortJob")
    for seconds in (5, 9):
        a_client_sets_the_time(world.settle(), format_time(EPOCH + seconds))
    world.command("ResumeJob")
    assert take_over(world) == (["w-1", "w-2"], 0)


def test_a_ledger_from_before_volcano_aborted_the_job_is_not_believed():
    world = running()
    world.exit("w-0")
    world.settle().remove("w-0")
    volcano_counts(world, version=2, phase="Aborted")
    take_over(world)
    assert world.status.succeeded == 0


def test_counts_are_batched_for_a_stopping_job_that_has_no_ledger():
    world = World(task("w", 3)).settle(starting=False)
    world.command("AbortJob")
    world.settle(starting=False, removing=False).remove("w-0")
    assert not world.step(batching=True)


def test_a_ledger_without_a_time_is_believed():
    world = running()
    world.remove("w-0")
    resources = {LEDGER_KEY: '{"created":{"w":"0-2"},"succeeded":{"w":"0"},"ran":7}'}
    world.job = replace(world.job, status=world.status.model_copy(update={"controlled_resources": resources}))
    assert (take_over(world), world.status.succeeded, world.job.ledger.ran) == (([], 0), 1, 7)
