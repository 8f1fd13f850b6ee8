"""A job's life, pass by pass, in a cluster that exists only in memory."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice_controllers.job.census import Pods
from pumice_controllers.job.decision import decide
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.waiting import waiting_cause
from tests.controllers.builders import EPOCH, World, make_job, on, task

PARTITIONS = {"partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}
WORKERS = ["w-0", "w-1", "w-2", "w-3"]


def running(*policies, own=(), **spec):
    return World(
        task("ps", 1), task("w", 4, PARTITIONS | {"policies": list(own)}), policies=list(policies), **spec
    ).settle()


def fail(world):
    world.exit("w-2", 3)


def evict(world):
    world.remove("w-2")


def evict_with_a_kill(world):
    world.update("w-2", deleting=True)
    world.exit("w-2", 137)
    world.step()
    world.remove("w-2")


def evict_with_a_clean_exit(world):
    world.update("w-2", deleting=True)
    world.exit("w-2")
    world.step()
    world.remove("w-2")


def complete(world):
    for name in WORKERS:
        world.exit(name)


def crash_loop(world):
    world.update("w-0", restarts=1)
    world.update("w-2", restarts=2)


def lose_gang(world):
    world.update("w-2", phase="Pending")
    world.group_unknown = True
    world.now += 10


def mark(world):
    world.update("w-2", out_of_sync=True)


def case(happening, *policies, own=(), phase="Running", retries=0, recreated=()):
    return happening, policies, own, (phase, retries, list(recreated))


POLICIES = {
    "a failed pod stays": case(fail),
    "an evicted pod comes back": case(evict, recreated=["w-2"]),
    "an evicted pod that exits cleanly has not succeeded": case(evict_with_a_clean_exit, recreated=["w-2"]),
    "RestartJob": case(fail, on("PodFailed", "RestartJob"), retries=1, recreated=["ps-0", *WORKERS]),
    "RestartTask": case(fail, on("PodFailed", "RestartTask"), retries=1, recreated=WORKERS),
    "RestartPartition": case(evict, on("PodEvicted", "RestartPartition"), retries=1, recreated=["w-2", "w-3"]),
    "RestartPod": case(fail, on("*", "RestartPod"), retries=1, recreated=["w-2"]),
    "ResumeJob does nothing to a running job": case(fail, on("PodFailed", "ResumeJob")),
    "the task's policy comes first": case(fail, on("*", "TerminateJob"), own=[on("*", "AbortJob")], phase="Aborted"),
    "an exit code matches": case(fail, {"exitCode": 3, "action": "AbortJob"}, on("*", "CompleteJob"), phase="Aborted"),
    "another exit code does not": case(fail, {"exitCode": 4, "action": "AbortJob"}),
    "one of several events": case(
        evict, {"events": ["PodFailed", "PodEvicted"], "action": "AbortJob"}, phase="Aborted"
    ),
    "an eviction is not a failure where a policy is about it": case(
        evict_with_a_kill, on("PodFailed", "AbortJob"), on("PodEvicted", "TerminateJob"), phase="Terminated"
    ),
    "otherwise a killed pod has failed": case(evict_with_a_kill, on("PodFailed", "AbortJob"), phase="Aborted"),
    "a completed task ends the job": case(complete, own=[on("TaskCompleted", "CompleteJob")], phase="Completed"),
    "restarts add up over a task": case(crash_loop, on("TaskFailed", "RestartPod"), retries=1, recreated=["w-2"]),
    "a broken gang": case(lose_gang, on("Unknown", "AbortJob"), phase="Aborted"),
    "a broken gang has no pod to restart": case(lose_gang, on("Unknown", "RestartPod")),
    "a pod marked out of sync is replaced silently": case(mark, on("*", "AbortJob"), recreated=["w-2"]),
}


@pytest.mark.parametrize(("happening", "policies", "own", "want"), POLICIES.values(), ids=list(POLICIES))
def test_policies(happening, policies, own, want):
    world = running(*policies, own=own)
    happening(world)
    world.settle()
    assert (world.job.phase, world.status.retry_count, world.recreated()) == want


def test_a_restart_publishes_every_phase_and_its_cause():
    world = running(on("PodFailed", "RestartJob"))
    fail(world)
    world.step()
    assert (world.status.terminating, world.status.running, world.status.version) == (5, 0, 1)
    assert world.job.cause.reason == "PodFailed"
    world.settle()
    assert world.phases == ["Pending", "Running", "Restarting", "Pending", "Running"]
    assert [condition.status for condition in world.status.conditions] == ["Restarting", "Pending", "Running"]


ENDINGS = {
    "a policy of the job": (
        {"policies": [on("PodEvicted", "AbortJob"), {"exitCode": 137, "action": "TerminateJob"}]},
        "pod j-w-0 failed with exit code 137 (OOMKilled), and the policy is TerminateJob (spec.policies[1])",
    ),
    "a policy of the task, after its timeout": (
        {"own": [on("PodFailed", "AbortJob", timeout="1m")]},
        "pod j-w-0 failed with exit code 137, and the policy is AbortJob after 1m0s (spec.tasks[0].policies[0])",
    ),
    "the last attempt": (
        {"policies": [on("*", "RestartPod")], "maxRetry": 1},
        "the job has used its only attempt: "
        "pod j-w-0 failed with exit code 137 (OOMKilled), and the policy is RestartPod (spec.policies[0])",
    ),
    "no policy": (
        {},
        "0 of 1 pods succeeded, but task w needs 1 and has 0; pod j-w-0 failed with exit code 137 (OOMKilled)",
    ),
}


@pytest.mark.parametrize(("spec", "message"), ENDINGS.values(), ids=list(ENDINGS))
def test_an_ended_job_names_the_pod_the_exit_code_and_the_policy(spec, message):
    rest = {name: value for name, value in spec.items() if name != "own"}
    world = World(task("w", 1, {"policies": spec.get("own", [])}), **rest).settle()
    world.update("w-0", failure="OOMKilled")
    world.exit("w-0", 137)
    world.settle().remove("w-0")
    world.crash()
    world.now += 60
    assert world.settle().job.cause.message == message


@pytest.mark.parametrize(("placed", "phase"), [(True, "Running"), (False, "Terminated")])
def test_a_gang_that_is_short_by_the_controllers_own_restart_is_not_unknown(placed, phase):
    world = running(on("Unknown", "TerminateJob"), own=[on("PodFailed", "RestartTask")])
    fail(world)
    world.group_unknown = True
    world.settle(removing=False)
    world.now += 600
    world.settle(removing=False).settle(starting=False)
    assert (world.job.phase, world.plan.wake_at) == ("Pending", pytest.approx(world.now + 5, abs=0.1))
    world.settle(starting=placed)
    world.now += 6
    assert world.settle(starting=False).job.phase == phase


def test_a_job_fails_once_all_that_is_left_waits_for_a_task_that_has_failed():
    world = World(task("a", 2), task("b", 1, {"dependsOn": {"name": ["a"]}}), minAvailable=2).settle(starting=False)
    world.exit("a-0", 4)
    assert world.settle().job.phase == "Running"
    world.exit("a-1")
    assert (world.settle().job.phase, world.created) == ("Failed", ["a-0", "a-1"])
    assert world.job.cause == ("DependencyFailed", "task b waits for a in vain; pod j-a-0 failed with exit code 4")


def test_a_job_names_the_pod_whose_deletion_it_waits_for():
    world = running()
    world.update("w-2", deleting=True)
    world.settle(removing=False)
    assert "pod j-w-2 to go" in waiting_cause(world.job, world.plan, None, None).message


@pytest.mark.parametrize(("gang", "starting", "left"), [(3, False, 0), (2, False, 3), (3, True, 3)])
def test_only_a_gang_that_cannot_start_gives_way_and_that_raises_no_event(gang, starting, left):
    world = World(task("w", 2), policies=[on("*", "TerminateJob")]).settle(starting=starting)
    world.respecify(task("w", 3), minAvailable=gang, policies=[on("*", "TerminateJob")])
    world.give_way = True
    assert len(world.settle(starting=False).pods) == left
    world.give_way = False
    assert (world.settle().job.phase, world.status.running, world.status.retry_count) == ("Running", 3, 0)


def test_failures_that_come_together_share_a_retry():
    world = running(on("PodFailed", "RestartPod"))
    world.exit("w-0", 1)
    world.exit("w-3", 1)
    assert (world.settle().status.retry_count, world.recreated()) == (1, ["w-0", "w-3"])


def test_the_earlier_of_two_events_decides():
    world = running(on("PodFailed", "RestartJob"), on("TaskCompleted", "CompleteJob"))
    world.exit("ps-0")
    world.now += 5
    fail(world)
    status = world.settle().status
    assert (status.state.phase, status.succeeded, status.failed, status.retry_count) == ("Completed", 1, 1, 0)


def test_a_finished_job_keeps_its_counts_and_times_when_its_pods_are_deleted():
    world = World().settle()
    world.now += 90
    world.exit("w-0")
    world.exit("w-1", 2)
    finished = world.settle().status
    assert finished.state.message == (
        "1 of 2 pods succeeded, but task w needs 2 and has 1; pod j-w-1 failed with exit code 2"
    )
    assert (finished.running_duration, finished.task_status_count["w"].phase) == (
        "1m30s",
        {"Succeeded": 1, "Failed": 1},
    )
    world.now += 10
    world.remove("w-0")
    world.remove("w-1")
    assert world.settle().status == finished


def test_a_pod_that_finishes_and_is_deleted_between_two_passes_is_not_run_again():
    world = running(on("PodEvicted", "AbortJob"))
    world.exit("w-0")
    world.remove("w-0")
    world.step(batching=True)
    world.crash()
    assert (world.settle().job.phase, world.status.succeeded, world.recreated()) == ("Running", 1, [])


def test_a_timeout_is_not_cut_short_by_the_end_of_all_pods_nor_lost_in_a_crash():
    world = World(task("w", 1), policies=[on("PodFailed", "RestartJob", timeout="1m")]).settle()
    world.exit("w-0", 1)
    world.settle().crash()
    assert [notice.message for notice in world.notices] == ["Execute action RestartJob after 1m0s"]
    world.now += 59
    assert (world.settle().job.phase, world.plan.wake_at) == ("Running", EPOCH + 60)
    assert waiting_cause(world.job, world.plan, None, None).reason == "WaitingForTimeout"
    world.now += 1
    assert (world.settle().status.retry_count, world.recreated()) == (1, ["w-0"])


@pytest.mark.parametrize(("replacement_starts", "phase"), [(True, "Running"), (False, "Terminated")])
def test_an_evictions_timer_ends_when_the_replacement_runs(replacement_starts, phase):
    world = running(on("PodEvicted", "TerminateJob", timeout="10s"))
    evict(world)
    world.settle(starting=replacement_starts)
    world.now += 10
    assert world.settle(starting=False).job.phase == phase


@pytest.mark.parametrize(
    ("timeout", "waited", "phase"), [("10s", 10, "Pending"), ("10s", 11, "Aborted"), (None, 99, "Pending")]
)
def test_a_pending_pod_matters_only_after_a_timeout(timeout, waited, phase):
    world = World(policies=[on("PodPending", "AbortJob", timeout=timeout)]).settle(starting=False)
    world.now += waited
    assert world.settle(starting=False).job.phase == phase


def test_suspending_and_resuming_spends_nothing_and_keeps_finished_pods():
    world = running(on("PodEvicted", "TerminateJob"), maxRetry=1)
    world.exit("w-0")
    for _ in range(4):
        world.command("AbortJob")
        assert list(world.settle().pods) == ["w-0"]
        world.command("ResumeJob")
        world.command("ResumeJob")
        assert (world.settle().job.phase, world.status.running, world.status.succeeded) == ("Running", 4, 1)


def test_a_command_that_outlives_a_crash_is_not_carried_out_twice():
    world = running()
    world.command("RestartJob")
    world.step(acting=False)
    world.crash()
    assert (world.settle().status.version, world.commands) == (1, [])


@pytest.mark.parametrize("action", ["RestartPod", "Dance"])
def test_a_command_that_cannot_be_carried_out_says_so(action):
    world = running()
    world.command(action)
    assert (world.settle().phases, world.notices[-1].reason) == (["Pending", "Running"], "ActionIgnored")


def test_scaling_down_and_up_at_once_raises_no_event():
    policies = [on("*", "AbortJob")]
    world = World(task("w", 3), policies=policies).settle()
    world.respecify(task("w", 1), policies=policies)
    world.step()
    world.respecify(task("w", 3), policies=policies)
    assert (world.settle().job.phase, world.status.version, world.recreated()) == ("Running", 0, ["w-1", "w-2"])


def test_a_job_without_a_ledger_keeps_the_finished_pods_of_earlier_versions():
    world = running(on("PodFailed", "RestartJob"))
    fail(world)
    conditions = [{"status": "Aborted", "lastTransitionTime": "2020-01-01T00:00:00Z"}]
    taken_over = make_job(status={"state": {"phase": "Aborted"}, "version": 4, "conditions": conditions}).status
    world.job = replace(world.job, status=taken_over)
    assert (list(world.settle().pods), world.status.failed, world.status.version) == (["w-2"], 1, 4)


def test_a_pod_that_is_on_its_way_is_neither_lost_nor_created_again():
    plan = decide(make_job(), Pods(creating={Slot("w", 0)}), EPOCH)
    assert (plan.phase, plan.missing) == ("Pending", [Slot("w", 1)])


@pytest.mark.parametrize(("iteration", "created_after"), [("any", ["a-0"]), ("all", ["a-0", "b-0"])])
def test_a_task_waits_for_those_that_it_depends_on(iteration, created_after):
    last = task("last", 1, {"minAvailable": 0, "dependsOn": {"name": ["a", "b"], "iteration": iteration}})
    world = World(task("a", 1), task("b", 1), last)
    for name in created_after:
        world.settle(starting=False).update(name, phase="Running")
        assert "last-0" not in world.settle(starting=False).pods
        world.update(name, ready=True)
    assert "last-0" in world.settle(starting=False).pods


def test_a_gang_that_counts_held_back_pods_says_that_it_cannot_start():
    world = World(task("a", 2), task("b", 1, {"dependsOn": {"name": ["a"]}})).settle(starting=False)
    cause = waiting_cause(world.job, world.plan, None, None)
    assert cause.reason == "DependencyDeadlock"
    assert "at most 2" in cause.message


FAULTS = {
    "two tasks have the same name": make_job(task("w", 1), task("w", 1)),
    "the limit is 100000": make_job(task("w", 2**31 - 1)),
    "'lots' is not a quantity": make_job(task("w", 1, cpu="lots")),
    "the template of task w cannot be read": make_job(task("w", 1, containers="main")),
    "env is not a list": make_job(task("w", 1, containers=[{"env": {"A": "b"}}])),
    "a number without a unit": make_job(policies=[on("*", "AbortJob", timeout="10")]),
    "neither volumeClaim nor": make_job(volumes=[{"mountPath": "/data"}]),
}


@pytest.mark.parametrize(("message", "job"), FAULTS.items(), ids=list(FAULTS))
def test_a_faulty_job_gets_no_pods_and_can_still_be_stopped(message, job):
    assert message in job.fault
    world = World()
    world.job = job
    assert (world.settle().job.phase, world.pods) == ("Pending", {})
    world.command("TerminateJob")
    assert world.settle().job.phase == "Terminated"


RESTARTS = ["RestartJob", "RestartTask", "RestartPartition", "RestartPod"]
ENDINGS = {"AbortJob": "Aborted", "TerminateJob": "Terminated", "CompleteJob": "Completed"}
actions = st.sampled_from([None, *RESTARTS, *RESTARTS, *ENDINGS])
mishaps = st.lists(st.sampled_from(["pass", "half a pass", "crash", "kubelets"]), max_size=12)
blows = st.lists(st.tuples(st.sampled_from(["PodFailed", "PodEvicted"]), st.sampled_from(WORKERS), mishaps), max_size=5)


@given(actions, actions, st.integers(1, 4), st.integers(1, 5), blows)
def test_whenever_the_controller_dies_a_job_ends_as_a_simple_model_says(if_failed, if_evicted, attempts, gang, blows):
    policy = {"PodFailed": if_failed, "PodEvicted": if_evicted}
    world = running(*(on(*each) for each in policy.items() if each[1]), maxRetry=attempts, minAvailable=gang)
    retries, ending = 0, None
    for event, name, troubles in blows:
        if ending or world.pods[name].finished:
            continue
        world.exit(name, 1) if event == "PodFailed" else world.remove(name)
        retries += policy[event] in RESTARTS
        ending = "Failed" if retries == attempts else ENDINGS.get(policy[event])

        for trouble in troubles:
            if trouble == "kubelets":
                world.run_kubelets()
            elif trouble != "crash":
                world.step(batching=True, acting=trouble == "pass")
            if trouble in ("crash", "half a pass"):
                world.crash()
        world.settle()

        assert (world.job.phase, world.status.retry_count) == (ending or "Running", retries)
        unfinished = [pod for pod in world.pods.values() if not pod.finished]
        assert len(unfinished) == world.status.running == (0 if ending else 5 - world.status.failed)
