from dataclasses import replace

import pytest

from pumice.api.keys import MAX_RUN_TIME, RUNNING_ESTIMATE
from pumice_controllers.job.ledger import LEDGER_KEY
from pumice_controllers.job.wall_time import running_estimate
from tests.controllers.builders import World, make_job, on, task


def limited(own, ceiling=None, **spec):
    world = World(task("w", 2), annotations={MAX_RUN_TIME: own} if own else None, **spec)
    world.run_time_ceiling = ceiling
    return world


def after(world, seconds, **options):
    world.now += seconds
    return world.settle(**options).status.state.phase


@pytest.mark.parametrize(
    ("own", "ceiling", "whose"),
    [
        ("1h", None, "the job"),
        (None, "1h", "queue default"),
        ("2d", "1h", "queue default"),
        ("1h", "2d", "the job"),
        ("soon", "1h", "queue default"),
    ],
)
def test_the_shorter_limit_ends_the_job_on_time(own, ceiling, whose):
    world = limited(own, ceiling, policies=[on("*", "RestartJob")]).settle()
    assert world.plan.wake_at == world.now + 3600
    world.crash()
    assert (after(world, 3599), after(world, 1)) == ("Running", "Terminated")
    assert world.phases == ["Pending", "Running", "Terminating", "Terminated"]
    assert world.job.cause == ("MaxRunTimeExceeded", f"the job has run for 1h0m0s, the {MAX_RUN_TIME} of {whose}")
    assert (world.pods, world.status.retry_count) == ({}, 0)


def test_waiting_and_suspension_do_not_count_but_every_attempt_does():
    world = limited("100s", policies=[on("PodFailed", "RestartJob")]).settle(starting=False)
    assert after(world, 9999) == "Running"
    world.now += 40
    world.exit("w-0", 1)
    assert (after(world, 0, starting=False), after(world, 9999)) == ("Pending", "Running")
    world.command("AbortJob")
    assert after(world, 30) == "Aborted"
    world.command("ResumeJob")
    assert (after(world, 9999), after(world, 29), after(world, 1)) == ("Running", "Running", "Terminated")


def test_a_running_job_whose_pods_all_wait_is_not_charged():
    world = limited("100s", minAvailable=1).settle(starting=False)
    world.exit("w-0")
    assert (after(world, 0, starting=False), after(world, 9999, starting=False)) == ("Running", "Running")
    assert (after(world, 0), after(world, 99), after(world, 1)) == ("Running", "Running", "Terminated")


def test_the_clock_runs_while_part_of_the_gang_holds_its_nodes():
    world = limited("100s").settle()
    world.remove("w-0")
    assert (after(world, 99, starting=False), after(world, 1, starting=False)) == ("Pending", "Terminated")


def test_a_job_that_finished_in_an_outage_keeps_its_own_end():
    world = limited("100s").settle()
    world.exit("w-0")
    world.exit("w-1")
    assert after(world, 9999) == "Completed"


def test_a_limit_that_is_set_later_counts_from_the_start_even_of_a_job_taken_over():
    world = limited(None).settle()
    assert LEDGER_KEY in world.status.controlled_resources
    world.job = replace(world.job, status=world.status.model_copy(update={"controlled_resources": {}}))
    assert after(world, 200) == "Running"
    world.run_time_ceiling = "100s"
    assert after(world, 0) == "Terminated"


def test_an_unreadable_limit_ends_nothing_and_says_so_once():
    world = limited("3600").settle()
    assert after(world, 9999) == "Running"
    (notice,) = world.notices
    assert (notice.reason, notice.warning) == ("InvalidMaxRunTime", True)
    assert "of the job has no effect: '3600' is not a positive duration" in notice.message


ESTIMATES = {
    "none": ({}, None, None),
    "the job's own": ({"runningEstimate": "90m"}, "2d", "1h30m0s"),
    "its limit is shorter": ({"runningEstimate": "3h", "annotations": {MAX_RUN_TIME: "2h"}}, None, "2h0m0s"),
    "its queue's ceiling": ({}, "1d", "24h0m0s"),
    "the annotation counts too": ({"runningEstimate": "3h", "annotations": {RUNNING_ESTIMATE: "5m"}}, None, "5m0s"),
    "an unreadable one does not": ({"runningEstimate": "soon", "annotations": {RUNNING_ESTIMATE: "-1h"}}, None, None),
}


@pytest.mark.parametrize(("fields", "ceiling", "want"), ESTIMATES.values(), ids=list(ESTIMATES))
def test_the_groups_running_estimate(fields, ceiling, want):
    assert running_estimate(make_job(**fields), ceiling) == want
