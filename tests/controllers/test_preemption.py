"""What preemption does to a job: which restarts are free, and what the job says."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.eviction import EvictionNote, preemption_cause
from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.waiting import waiting_cause
from tests.controllers.builders import World, on, task

CAUSE = "reclaim for PodGroup team/urgent"
NOTE = EvictionNote("2027-01-15T08:00:00Z", CAUSE)
PARTITIONS = {"partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}
RESTARTS = ("RestartJob", "RestartTask", "RestartPartition", "RestartPod")
ELASTIC = {"minAvailable": 2}


def running(*policies, **spec):
    return World(task("w", 4, PARTITIONS), policies=list(policies), **spec).settle()


def preempt(world, *names):
    for name in names:
        world.update(name, preempted_by=CAUSE)
        world.update(name, deleting=True)


def outcome(world):
    return world.job.phase, world.status.retry_count, world.status.running


def vanishes(world):
    preempt(world, "w-2")


def is_killed(world):
    preempt(world, "w-2")
    world.exit("w-2", 137)


def fails_before_its_deletion(world):
    world.update("w-2", preempted_by=CAUSE)
    world.exit("w-2", 137)


def restarts_its_containers(world):
    world.update("w-2", preempted_by=CAUSE, restarts=3)


def takes_a_peer_along(world):
    preempt(world, "w-2")
    world.step()
    world.exit("w-0", 1)
    world.step()


def is_missed_by_a_peer_later(world):
    preempt(world, "w-2")
    world.settle(starting=False)
    world.exit("w-0", 1)


def goes_after_a_crash(world):
    preempt(world, "w-2")
    world.step(batching=True)
    del world.pods["w-2"]
    world.crash()


def goes_unseen(world):
    world.eviction_note = NOTE
    del world.pods["w-2"]
    world.crash()


def all_go_one_by_one(world):
    preempt(world, *world.pods)
    for name in list(world.pods):
        world.remove(name)
        world.settle(removing=False)


WAYS = [
    ("PodEvicted", vanishes),
    ("PodFailed", is_killed),
    ("PodFailed", fails_before_its_deletion),
    ("TaskFailed", restarts_its_containers),
    ("PodFailed", takes_a_peer_along),
    ("PodFailed", is_missed_by_a_peer_later),
    ("PodEvicted", goes_after_a_crash),
    ("PodEvicted", goes_unseen),
    ("*", all_go_one_by_one),
]


@pytest.mark.parametrize("action", RESTARTS)
@pytest.mark.parametrize(("event", "victim"), WAYS, ids=[victim.__name__ for _, victim in WAYS])
def test_a_restart_that_preemption_causes_spends_no_retry(event, victim, action):
    world = running(on(event, action), maxRetry=1)
    victim(world)
    assert outcome(world.settle()) == ("Running", 0, 4)
    assert "Restarting" in world.phases
    assert [notice.message for notice in world.notices if notice.reason == "Preempted"][:1] == [
        f"pods of the job were evicted because of {CAUSE}"
    ]
    assert not world.job.ledger.preempted


@pytest.mark.parametrize(("event", "action"), [("PodEvicted", "RestartPod"), ("Unknown", "RestartJob")])
def test_nor_does_one_that_comes_after_a_timeout(event, action):
    world = running(on(event, action, timeout="1m"), maxRetry=1)
    preempt(world, "w-2")
    world.settle(starting=False)
    world.group_unknown = True
    for _ in range(2):
        world.now += 61
        world.step()
    assert (world.job.phase, world.status.retry_count) == ("Restarting", 0)


def test_the_restart_says_for_whom_and_publishes_every_phase():
    world = running(on("PodEvicted", "RestartJob"))
    preempt(world, "w-1", "w-2")
    world.step()
    world.remove("w-2")
    world.step()
    assert world.status.state.message == (
        "pod j-w-2 was evicted, and the policy is RestartJob (spec.policies[0]); "
        f"the cause is {CAUSE}, so no retry is spent"
    )
    assert world.settle().phases == ["Pending", "Running", "Restarting", "Pending", "Running"]
    assert [notice.reason for notice in world.notices] == ["Preempted", "ExecuteAction"]


def fails_once_it_runs_again(world):
    preempt(world, "w-2")
    world.settle()
    world.exit("w-2", 1)


def successor_fails_at_once(world):
    preempt(world, "w-2")
    world.settle(starting=False)
    world.exit("w-2", 1)


def another_fails_while_the_gang_holds(world):
    preempt(world, "w-2")
    world.settle(starting=False)
    world.exit("w-0", 1)


def fails_after_its_eviction_was_taken_back(world):
    world.update("w-2", preempted_by=CAUSE)
    world.step()
    world.update("w-2", preempted_by="")
    world.exit("w-2", 1)


@pytest.mark.parametrize(
    "failure",
    [
        fails_once_it_runs_again,
        successor_fails_at_once,
        another_fails_while_the_gang_holds,
        fails_after_its_eviction_was_taken_back,
    ],
)
def test_a_failure_of_its_own_still_counts(failure):
    world = running(on("PodFailed", "RestartPod"), **ELASTIC)
    failure(world)
    assert outcome(world.settle()) == ("Running", 1, 4)


def test_a_note_excuses_only_until_the_job_has_recovered():
    world = running(on("PodEvicted", "RestartPod"))
    for retries in (0, 1):
        goes_unseen(world)
        assert outcome(world.settle()) == ("Running", retries, 4)


def test_a_note_does_not_excuse_a_pod_that_was_seen_to_go_otherwise():
    world = running(on("PodEvicted", "RestartPod"))
    world.eviction_note = NOTE
    world.remove("w-2")
    assert outcome(world.settle()) == ("Running", 1, 4)


def test_a_policy_that_stops_the_job_still_does():
    world = running(on("PodEvicted", "AbortJob"))
    preempt(world, "w-2")
    assert outcome(world.settle()) == ("Aborted", 0, 0)


@pytest.mark.parametrize(("spec", "phase"), [({}, "Pending"), (ELASTIC, "Running")])
def test_without_a_policy_the_job_waits_for_its_pods_and_says_why(spec, phase):
    world = running(**spec)
    preempt(world, "w-2", "w-3")
    world.run_kubelets()
    world.step(acting=False)
    assert world.job.phase == phase
    cause = waiting_cause(world.job, world.plan, None, None)
    assert (cause.reason, CAUSE in cause.message) == ("Preempted", True)
    assert outcome(world.settle()) == ("Running", 0, 4)
    assert waiting_cause(world.job, world.plan, None, None).reason == ""


@given(
    st.sampled_from(RESTARTS),
    st.lists(st.tuples(st.sampled_from(["preempt", "kill", "remove", "step", "start", "crash"]), st.integers(0, 3))),
)
def test_no_sequence_of_preemptions_spends_a_retry(action, happenings):
    world = running(on("*", action), maxRetry=1)
    for serial, (happening, index) in enumerate(happenings):
        name = f"w-{index}"
        pod = world.pods.get(name)
        if happening == "preempt" and pod and not pod.deleting:
            world.eviction_note = NOTE._replace(at=str(serial))
            preempt(world, name)
        elif happening == "kill" and pod and pod.deleting:
            world.exit(name, 137)
        elif happening == "remove" and pod and pod.deleting:
            world.remove(name)
        elif happening == "step":
            world.step(batching=True)
        elif happening == "start":
            world.run_kubelets(removing=False)
        elif happening == "crash":
            world.crash()
    assert outcome(world.settle()) == ("Running", 0, 4)


def test_the_ledger_keeps_it_and_older_ledgers_open():
    ledger = Ledger(preempted=frozenset({Slot("w", 2)}), preempted_by=CAUSE, settled_eviction=NOTE.at)
    text = f'{{"preempted":{{"w":"2"}},"preemptedBy":"{CAUSE}","settledEviction":"{NOTE.at}"}}'
    assert (ledger.encode(), Ledger.decode(text)) == (text, ledger)
    assert Ledger.decode('{"created":{"w":"0"}}') == Ledger(created=frozenset({Slot("w", 0)}))


def condition(message, reason="PreemptionByScheduler", status="True"):
    return {"type": "DisruptionTarget", "status": status, "reason": reason, "message": message}


MARKS = {
    "ours": (condition(f"volcano: preempting. Pod is evicted, because of {CAUSE}: it is surplus"), CAUSE),
    "kube-scheduler's": (condition("default-scheduler: preempting to accommodate"), "preemption by a scheduler"),
    "a drain": (condition("", reason="EvictionByEvictionAPI"), ""),
    "one that has lapsed": (condition("", status="False"), ""),
}


@pytest.mark.parametrize(("mark", "want"), MARKS.values(), ids=list(MARKS))
def test_what_counts_as_preemption(mark, want):
    assert preemption_cause({"conditions": [{"type": "Ready", "status": "False"}, mark]}) == want
