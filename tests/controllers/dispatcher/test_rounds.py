import random
from collections import Counter

import pytest

from e2e.support.cluster import node
from pumice.api import dispatch
from pumice.api.dispatch import Placement
from pumice.api.objects import format_time
from pumice.api.queue_limits import QueueLimits
from pumice.api.resources import parse_resources
from pumice_controllers.dispatcher.board import Board, Member, free_of, promise
from pumice_controllers.dispatcher.demand import unbound_pods
from pumice_controllers.dispatcher.hub import is_news
from pumice_controllers.dispatcher.line import Line
from pumice_controllers.dispatcher.reserving import Reserver
from pumice_controllers.dispatcher.rounds import Hold, go_round
from pumice_controllers.dispatcher.views import QueueTerms
from pumice_controllers.fit.room import Room
from pumice_controllers.fit.views import fit_node
from pumice_controllers.job.views import Cause, JobView
from pumice_sandbox.builders import job, task

CPU = 10**9


def sent(name, replicas=1, cpu=1, *, to="", on="", marks=None, status=None, at=0, **spec):
    annotations = {dispatch.DISPATCH: "true", dispatch.CLUSTERS: to, **(marks or {})}
    if on:
        annotations[dispatch.PLACEMENT] = Placement(job_uid=name, member=on, cluster_id=on).encode()
    raw = job(name, task("w", replicas, cpu=cpu), annotations=annotations, **spec) | {"status": status or {}}
    raw["metadata"] |= {"uid": name, "creationTimestamp": format_time(at)}
    return JobView.of(raw)


def grouped(minimum=0, most=0):
    return {dispatch.GROUP: "g", dispatch.GROUP_MINIMUM: str(minimum), dispatch.GROUP_MAX_CLUSTERS: str(most)}


def member(name, *cpus, **fields):
    room = Room(fit_node(node(f"n{index}", cpu=cpu)) for index, cpu in enumerate(cpus))
    return Member(name, name, **fields).with_room(room)


def terms(name="default", cpu=None, **fields):
    return QueueTerms(name, capability=parse_resources({"cpu": cpu}), **fields)


def line_of(jobs):
    line = Line()
    for each in jobs:
        line.update(each.key, each, {})
    return line


def board_of(line, members, queues=None):
    groups = {ask.group: line.group(ask.group) for ask in line.waiting if ask.group}
    board = Board({each.name: each for each in members}, {each.name: each for each in queues or [terms()]}, groups)
    for queue, amounts in line.used.items():
        board.charge(queue, amounts)
    board.priority_of = lambda name: int(name or 0)
    return board


def run(jobs, members, queues=None, reservation=None):
    """In the order of release, where each job goes; and why the others wait."""
    line = line_of(jobs)
    board, placed, causes = board_of(line, members, queues), {}, {}
    board.reservation = reservation
    for outcome in go_round(board, line.waiting):
        if isinstance(outcome, Hold):
            causes |= {ticket.key.name: outcome.cause for ticket in line.waiting[outcome.ask]}
        else:
            placed |= {release.job.name: release.member.name for release in outcome}
    return placed, {name: cause for name, cause in causes.items() if name not in placed}


CASES = {
    "a higher priority goes first, then the older job": (
        [sent("young", at=2), sent("old", at=1), sent("urgent", at=3, priorityClassName="5")],
        [("a", 2)],
        None,
        {"urgent": "a", "old": "a", "young": "NoClusterFits"},
    ),
    "queues take turns, the higher first": (
        [sent(f"{queue}{index}", queue=queue) for queue in "xy" for index in range(2)],
        [("a", 3)],
        [terms("x"), terms("y", priority=1)],
        {"y0": "a", "x0": "a", "y1": "a", "x1": "NoClusterFits"},
    ),
    "of equal queues, that with less out goes first": (
        [sent("x0", queue="x", on="b"), sent("x1", queue="x"), sent("y0", queue="y")],
        [("a", 1)],
        [terms("x"), terms("y")],
        {"y0": "a", "x1": "NoClusterFits"},
    ),
    "a job that does not fit is passed over": (
        [sent("big", cpu=3), sent("small", at=1)],
        [("a", 2, 2)],
        None,
        {"small": "a", "big": "NoClusterFits"},
    ),
    "a job is never split": ([sent("j", 3)], [("a", 2), ("b", 2)], None, {"j": "NoClusterFits"}),
    "the roomiest member is taken": ([sent("j")], [("a", 2), ("b", 4)], None, {"j": "b"}),
    "all pods fitting beats more room": (
        [sent("j", 2, 2, minAvailable=1)],
        [("a", 3, 1, 1, 1, 1, 1), ("b", 4)],
        None,
        {"j": "b"},
    ),
    "an elastic job goes where its gang fits, and takes what is left": (
        [sent("j", 9, minAvailable=2), sent("next", at=1)],
        [("a", 1), ("b", 3)],
        None,
        {"j": "b", "next": "a"},
    ),
    "ended jobs hold nothing": (
        [sent("done", on="a", status={"state": {"phase": "Failed"}}), sent("runs", on="a"), sent("j"), sent("k")],
        [("a", 9)],
        [terms(cpu=2)],
        {"j": "a", "k": "WaitingForQueue"},
    ),
    "a parent's capability covers its children": (
        [sent("j", queue="x"), sent("k", queue="y")],
        [("a", 9)],
        [terms("org", cpu=1), terms("x", parent="org"), terms("y", parent="org")],
        {"j": "a", "k": "WaitingForQueue"},
    ),
    "what can never go says so": (
        [
            sent("closed", queue="x"),
            sent("missing", queue="y"),
            sent("over", 2),
            sent("bad", marks={dispatch.CLUSTER_SELECTOR: "a b"}),
            sent("nowhere", to="z"),
        ],
        [("a", 9)],
        [terms(cpu=1), terms("x", state="Closed")],
        {
            "closed": "QueueNotOpen",
            "missing": "QueueNotFound",
            "over": "ExceedsCapability",
            "bad": "InvalidSpec",
            "nowhere": "NoMemberCluster",
        },
    ),
    "the hub's limits on access hold whatever a member's queue allows": (
        [sent("j", queue="x"), sent("k", queue="x", namespace="other"), sent("l", queue="x", priorityClassName="6")],
        [("a", 9)],
        [terms("root", limits=QueueLimits(max_priority=5)), terms("x", limits=QueueLimits(frozenset({"default"})))],
        {"j": "a", "k": "WaitingForQueue", "l": "WaitingForQueue"},
    ),
    "the cap on running jobs is one for all members": (
        [sent("runs", on="b"), sent("j"), sent("k")],
        [("a", 9)],
        [terms(limits=QueueLimits(max_running_jobs=2))],
        {"j": "a", "k": "WaitingForQueue"},
    ),
    "a job that is being cancelled, or still shows an earlier run, is not placed": (
        [sent(phase.lower(), status={"state": {"phase": phase}}) for phase in ("Terminating", "Running")],
        [("a", 9)],
        None,
        {},
    ),
    "a group below its minimum takes no room": (
        [sent("g0", 2, marks=grouped(2)), sent("g1", 2, marks=grouped(2)), sent("other", 3, at=1)],
        [("a", 3)],
        None,
        {"other": "a", "g0": "WaitingForGroup", "g1": "WaitingForGroup"},
    ),
    "a group's minimum must fit its queue too": (
        [sent(f"g{index}", marks=grouped(2)) for index in range(2)],
        [("a", 9)],
        [terms(cpu=1)],
        {"g0": "WaitingForGroup", "g1": "WaitingForGroup"},
    ),
    "a group waits for jobs that do not exist yet": (
        [sent("g0", marks=grouped(2))],
        [("a", 9)],
        None,
        {"g0": "WaitingForGroup"},
    ),
    "placed jobs count towards the minimum, and the rest follow as they fit": (
        [sent("g0", on="b", marks=grouped(2)), *(sent(f"g{index}", marks=grouped(2)) for index in (1, 2, 3))],
        [("a", 2)],
        None,
        {"g1": "a", "g2": "a", "g3": "NoClusterFits"},
    ),
    "small jobs reach the minimum where a large one would be in their way": (
        [sent("g0", 2, marks=grouped(2)), sent("g1", marks=grouped(2)), sent("g2", marks=grouped(2))],
        [("a", 2)],
        None,
        {"g1": "a", "g2": "a", "g0": "NoClusterFits"},
    ),
    "a group finds the one member that holds all of it": (
        [sent(f"g{index}", cpu=2, marks=grouped(2, 1)) for index in range(2)],
        [("a", 3, 1, 1, 1, 1), ("b", 4)],
        None,
        {"g0": "b", "g1": "b"},
    ),
    "a group stays within its clusters": (
        [sent("g0", on="a", marks=grouped(0, 1)), sent("g1", 2, marks=grouped(0, 1))],
        [("a", 1), ("b", 9)],
        None,
        {"g1": "NoClusterFits"},
    ),
}


@pytest.mark.parametrize(("jobs", "members", "queues", "want"), CASES.values(), ids=list(CASES))
def test_a_pass(jobs, members, queues, want):
    placed, causes = run(jobs, [member(*each) for each in members], queues)
    assert placed | {name: cause.reason for name, cause in causes.items()} == want
    assert list(placed) == list(want)[: len(placed)]


def test_the_reason_has_numbers_for_each_member():
    members = [member("a", 3, 3), member("b", 9, closed="unschedulable"), member("c", 5), member("d", *[1] * 6)]
    _, causes = run([sent("j", 3, 2)], members)
    assert causes["j"].message == (
        "no member can take the job. a: 2 of 3 pods with cpu 2 fit; of 2 nodes, 2 short of cpu. b: unschedulable. "
        "c: the pods need cpu 6, and 5 is free. d: a pod needs cpu 2, and no node has more than 1 free"
    )


def test_other_numbers_are_no_news():
    stored = Cause("NoClusterFits", "none. m1: 2 of 3 pods with memory 512Mi fit; of 2 nodes, 2 short of memory")
    assert not is_news(stored, Cause(stored.reason, "none. m1: the pods need cpu 6, and 5 is free"))
    assert not is_news(Cause("WaitingForQueue", "q holds 2Gi"), Cause("WaitingForQueue", "q holds 17Mi"))
    assert is_news(stored, Cause(stored.reason, "none. m1: not ready (Unreachable)"))


def test_jobs_that_are_alike_are_judged_once():
    line = line_of(sent(f"j{index}", at=index) for index in range(500))
    board = Board({"a": member("a", 2)}, {"default": terms()})
    assert len(list(go_round(board, line.waiting))) == 3


def test_jobs_that_are_nearly_alike_share_a_look_at_the_nodes(monkeypatch):
    looks, holds = Counter(), Room.holds
    monkeypatch.setattr(Room, "holds", lambda room, node, need: looks.update([node]) or holds(room, node, need))
    jobs = [sent(f"j{index}", 21, f"{2600 - index}m", at=index) for index in range(400)]
    placed, causes = run([*jobs, sent("fits", 20, 3, at=400)], [member("a", *[3] * 20)])
    assert placed == {"fits": "a"}
    assert "at most 20 of 21 pods with cpu 2599m fit" in causes["j1"].message
    assert looks["n0"] < 20


@pytest.mark.parametrize(("cpus", "capability"), [((4,), None), ((9, 9), 4)], ids=["a member", "the queue"])
def test_room_is_kept_for_a_job_that_is_passed_over(cpus, capability):
    def passes(jobs, now, drained=cpus[0]):
        line = line_of([sent("runs", on="a"), *jobs])
        busy = [member("a", cpus[0] - 1), *(member("b", cpu) for cpu in cpus[1:])]
        board = board_of(line, busy, [terms(cpu=capability)])
        causes = {ask: cause for ask in line.waiting if isinstance(cause := board.choose(ask), Cause)}
        reserver.review(board, line, causes, lambda each: member(each.name, drained), now)
        return list(run([sent("runs", on="a"), *jobs], busy, [terms(cpu=capability)], reserver.current)[0])

    reserver = Reserver(60)
    never, big, small = sent("never", 10), sent("big", 4, at=1), sent("small", at=2)
    assert passes([never, big, small], 30) == ["small"]
    assert passes([never, big, small, sent("urgent", at=3, priorityClassName="1")], 61) == ["urgent"]
    assert reserver.current.job == big.key
    # With that job gone, the others get their turns before room is kept again.
    assert passes([sent("next", 4), small], 70) == passes([sent("next", 4), small], 129) == ["small"]
    assert passes([sent("next", 4), small], 130) == []
    # Pods that are going do not end it. Those of strangers that stay do.
    assert passes([sent("next", 4), small], 131, drained=3) == []
    assert passes([sent("next", 4), small], 300, drained=3) == ["small"]


def test_only_pods_that_are_neither_bound_nor_finished_are_promised_room():
    counted = {"state": {"phase": "Running"}, "taskStatusCount": {"w": {"phase": {"Succeeded": 2}}}}
    pods = unbound_pods(sent("j", 9, on="a", status=counted), lambda _: 3)
    room = member("a", 3, 3).room
    promise(room, pods)
    assert free_of(room)["cpu"] == 2 * CPU
    promise(room, pods)
    assert free_of(room)["cpu"] == 0


def random_job(dice, name, **more):
    marks = grouped(dice.randint(0, 3), 1) if dice.random() < 0.3 else {}
    shape = dice.randint(1, 3), dice.randint(1, 3)
    return sent(name, *shape, to=dice.choice(["", "", "a"]), queue=dice.choice("xy"), marks=marks, **more)


@pytest.mark.parametrize("seed", range(40))
def test_nothing_is_overbooked_and_every_job_hears(seed):
    dice = random.Random(seed)
    jobs = {f"j{index}": random_job(dice, f"j{index}", at=dice.randrange(5)) for index in range(12)}
    sizes, capability = {"a": dice.randint(1, 15), "b": dice.randint(1, 15)}, dice.randint(1, 20)
    members = [member(name, size) for name, size in sizes.items()]
    placed, causes = run(jobs.values(), members, [terms("x", cpu=capability), terms("y")])
    assert {*placed, *causes} == {*jobs}
    used = Counter()
    for name, where in placed.items():
        each = jobs[name]
        used.update(dict.fromkeys((where, each.spec.queue), each.replicas * each.usage["w"]["cpu"] // CPU))
        assert each.metadata.annotations[dispatch.CLUSTERS] in ("", where)
    assert all(used[name] <= limit for name, limit in (sizes | {"x": capability}).items())
    group = {name: dispatch.Wishes.of(each.metadata.annotations).group for name, each in jobs.items()}
    started = [where for name, where in placed.items() if group[name]]
    assert len(set(started)) <= 1
    assert not started or len(started) >= max(each.minimum for each in group.values() if each)


@pytest.mark.parametrize("seed", range(10))
def test_the_books_equal_books_drawn_up_anew(seed):
    dice, line, jobs = random.Random(seed), Line(), {}
    for _ in range(60):
        status = {"state": {"phase": dice.choice(["Pending", "Running", "Aborted", "Completed"])}}
        each = random_job(dice, f"j{dice.randrange(8)}", on=dice.choice(["", "a", "b"]), status=status)
        jobs[each.key] = each if dice.random() < 0.8 else None
        line.update(each.key, jobs[each.key], {})
    anew = line_of(filter(None, jobs.values()))
    assert (line.waiting, line.used) == (anew.waiting, anew.used)
    assert [line.holders[name] for name in "ab"] == [anew.holders[name] for name in "ab"]
    assert line.group(("default", "g")) == anew.group(("default", "g"))
