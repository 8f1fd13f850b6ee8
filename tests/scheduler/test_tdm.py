"""Revocable nodes. A World starts at 08:00 UTC."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pumice.api import keys
from pumice_scheduler.engine.arguments import ConfigurationError
from pumice_scheduler.engine.decisions import Evict
from pumice_scheduler.plugins.tdm.windows import Timetable, Window
from tests.scheduler.test_protections import WEB, budget, restarted
from tests.scheduler.world import START, World, configuration, gang, node

HOUR = 3600
REVOCABLE = {keys.REVOCABLE_ZONE: "*"}


def tdm(window="08:00-09:00", actions=None, switches=None, **more):
    arguments = {"tdm.revocable-zone.night": window, "tdm.timezone": "UTC", **more}
    plugin = {"name": "tdm", "arguments": arguments, **(switches or {})}
    return configuration(actions, [["priority", "gang", "cdp", "pdb", plugin], ["predicates"]])


def lent(name="lent", zone="night", **fields):
    return node(name, labels={keys.REVOCABLE_ZONE: zone}, **fields)


def borrower(size=4, jdb=None, annotations=None, **fields):
    return gang("b", size, 1, group={"annotations": jdb}, annotations=REVOCABLE | (annotations or {}), **fields)


def until(world, seconds):
    return world.run(START + seconds - world.now)


def at(text):
    return datetime.fromisoformat(text).timestamp()


# Berlin's clocks go from 02:00 to 03:00 on 28 March 2027, and from 03:00 to 02:00 on 31 October.
EDGES = {
    "by day": ("09:00-17:30", "01-15T08:59+01", False, ["01-15T09:00+01", "01-15T17:30+01", "01-16T09:00+01"]),
    "after midnight": ("22:00-6:00", "01-15T00:30+01", True, ["01-15T06:00+01", "01-15T22:00+01", "01-16T06:00+01"]),
    "until midnight": ("18:00-24:00", "01-15T23:59+01", True, ["01-16T00:00+01", "01-16T18:00+01"]),
    "a short night": ("22:00-06:00", "03-27T23:00+01", True, ["03-28T06:00+02"]),
    "a long night": ("22:00-06:00", "10-30T23:00+02", True, ["10-31T06:00+01"]),
    "an end that is skipped": ("22:00-02:30", "03-27T23:00+01", True, ["03-28T03:00+02", "03-28T22:00+02"]),
    "a window that is skipped": ("02:10-02:30", "03-27T02:30+01", False, ["03-29T02:10+02"]),
    "an end that is repeated": ("22:00-02:30", "10-30T23:00+02", True, ["10-31T02:30+02", "10-31T22:00+01"]),
    "a start that is repeated": ("02:30-06:00", "10-31T01:00+02", False, ["10-31T02:30+02", "10-31T06:00+01"]),
    "a restart in the repeated hour": ("22:00-02:30", "10-31T02:10+01", False, ["10-31T22:00+01"]),
}


@pytest.mark.parametrize(("window", "now", "is_open", "edges"), EDGES.values(), ids=list(EDGES))
def test_windows(window, now, is_open, edges):
    timetable = Timetable({"z": Window.parse(window)}, ZoneInfo("Europe/Berlin"))
    timetable.advance(at(f"2027-{now}"))
    assert bool(timetable.open) == is_open
    for edge in edges:
        assert timetable.next_change == at(f"2027-{edge}")
        assert timetable.advance(timetable.next_change)


def test_a_clock_that_is_set_back_is_followed():
    timetable = Timetable({"z": Window.parse("08:00-09:00")}, ZoneInfo("UTC"))
    timetable.advance(START)
    assert timetable.advance(START - 1)
    assert (timetable.open, timetable.next_change) == (set(), START)


def test_without_a_time_zone_the_process_s_own_counts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        world = World(lent(), borrower(), config=tdm("17:00-18:00", **{"tdm.timezone": None})).run()
    time.tzset()
    assert world.running() == {"b": 4}


@pytest.mark.parametrize("window", ["8-9", "25:00-26:00", "08:60-09:00", "08:00", "", None, 800, ["08:00-09:00"]])
def test_a_bad_window_is_named(window):
    with pytest.raises(ConfigurationError, match=r"tdm: tdm.revocable-zone.night must be a daily window such as"):
        World(config=tdm(window))


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", ""])
def test_a_bad_time_zone_is_named(zone):
    with pytest.raises(ConfigurationError, match=r"tdm: tdm.timezone must be a time zone such as"):
        World(config=tdm(**{"tdm.timezone": zone}))


FIRM = "not allow to dispatch to revocable node"
PLACEMENTS = {
    "a revocable pod": (REVOCABLE, "night", None),
    "one that says that it is preemptable": ({keys.PREEMPTABLE: "true"}, "night", None),
    "one that says nothing": ({}, "night", FIRM),
    "one that names a zone": ({keys.REVOCABLE_ZONE: "night", keys.PREEMPTABLE: "true"}, "night", FIRM),
    "a closed zone": (REVOCABLE, "day", "current time beyond revocable zone day:12:00-13:00"),
    "a zone without a window": (REVOCABLE, "nihgt", "revocable zone nihgt not support"),
    "an empty label is no zone": ({}, "", None),
}


@pytest.mark.parametrize(("annotations", "zone", "refusal"), PLACEMENTS.values(), ids=list(PLACEMENTS))
def test_who_may_use_a_node(annotations, zone, refusal):
    config = tdm(**{"tdm.revocable-zone.day": "12:00-13:00"})
    world = World(lent(zone=zone), gang("j", 1, annotations=annotations), config=config).run()
    if refusal:
        assert world.why("j-w-0") == f"Unschedulable: 0/1 nodes are unavailable: 1 {refusal}."
    else:
        assert world.running() == {"j": 1}


def test_revocable_pods_prefer_open_zones():
    world = World(node("a"), lent("z"), borrower(), config=tdm("00:00-00:00")).run()
    assert set(world.placed().values()) == {"z"}
    assert world.engine.next_deadline() is None


def test_groups_that_are_not_preemptable_go_first():
    older = gang("spot", 1, group={"annotations": {keys.PREEMPTABLE: "true"}})
    assert World(node("n0", cpu=1), older, gang("firm", 1), config=tdm()).run().running() == {"firm": 1}


def test_pods_start_when_the_window_opens_and_nothing_happens_until_then():
    world = World(lent(), borrower(), config=tdm("10:00-11:00")).run()
    cycles = world.cycles
    assert (until(world, 2 * HOUR - 1).running(), world.cycles) == ({}, cycles)
    assert world.run(1).running() == {"b": 4}


@pytest.mark.parametrize("actions", ["allocate", "allocate, shuffle", "shuffle, allocate, shuffle"])
def test_a_closed_zone_is_cleared_a_pod_per_job_and_period(actions):
    world = World(lent(), borrower(3), config=tdm(actions=actions))
    counts = [len(until(world, HOUR + seconds).evictions) for seconds in (-1, 0, 59, 60, 120)]
    assert counts == [0, 1, 1, 2, 3]
    assert world.evictions == ["b-w-2", "b-w-1", "b-w-0"]
    eviction = next(each for each in world.decisions if isinstance(each, Evict))
    assert (eviction.why, "zone night" in eviction.detail) == ("shuffle", True)
    assert world.run(HOUR).engine.next_deadline() == START + 24 * HOUR


JDB = {
    "a minimum": ({keys.JDB_MIN_AVAILABLE: "2"}, 3),
    "a percentage is rounded up": ({keys.JDB_MIN_AVAILABLE: "50%"}, 2),
    "below the minimum already": ({keys.JDB_MIN_AVAILABLE: "6"}, 0),
    "a maximum": ({keys.JDB_MAX_UNAVAILABLE: "2"}, 2),
    "a maximum in percent": ({keys.JDB_MAX_UNAVAILABLE: "50%"}, 3),
    "the minimum wins": ({keys.JDB_MIN_AVAILABLE: "4", keys.JDB_MAX_UNAVAILABLE: "5"}, 1),
}


@pytest.mark.parametrize(("jdb", "evictions"), JDB.values(), ids=list(JDB))
def test_job_budgets(jdb, evictions):
    world = World(lent(), borrower(5, jdb), config=tdm())
    assert len(until(world, HOUR).evictions) == evictions
    assert len(world.run(HOUR).evictions) == evictions
    assert world.engine.next_deadline() == START + 24 * HOUR


def test_a_garbled_job_budget_counts_as_none():
    assert len(until(World(lent(), borrower(5, {keys.JDB_MIN_AVAILABLE: "few"}), config=tdm()), HOUR).evictions) == 1


def test_a_waiting_pod_is_unavailable_until_it_has_found_a_node():
    world = World(lent(cpu=3), borrower(4, {keys.JDB_MAX_UNAVAILABLE: "1"}), config=tdm())
    assert until(world, 2 * HOUR).evictions == []
    assert len(world.add(node("own")).run().evictions) == 1


def test_a_protected_pod_does_not_shield_the_rest_of_its_job():
    world = World(lent(), borrower(2), budget(0, 1), config=tdm()).run().change_pod("b-w-1", labels=WEB)
    assert until(world, 2 * HOUR).evictions == ["b-w-0"]
    assert world.add(budget(1, 1)).run().evictions == ["b-w-0", "b-w-1"]


def test_a_pod_goes_when_its_cooldown_ends():
    world = World(lent(), borrower(1, labels={keys.COOLDOWN_TIME: "2h"}), config=tdm()).run()
    assert until(world.change_pod("b-w-0", scheduled=START), 2 * HOUR - 1).evictions == []
    assert world.run(1).evictions == ["b-w-0"]


def test_who_stays_on_a_closed_node():
    firm = World(lent(), borrower(annotations={keys.PREEMPTABLE: "false"}), config=tdm())
    switched_off = World(lent(), borrower(), config=tdm(switches={"enabledVictim": False}))
    misspelt = World(lent(), borrower(), config=tdm()).run().add(lent(zone="nihgt"))
    for world in (firm, switched_off, misspelt):
        assert (until(world, 2 * HOUR).running(), world.evictions) == ({"b": 4}, [])


def test_a_node_that_joins_a_closed_zone_is_cleared():
    world = World(node("n0"), borrower(1), config=tdm("12:00-13:00")).run()
    assert world.add(lent("n0")).run().evictions == ["b-w-0"]


def test_a_restart_does_not_bring_the_next_round_forward():
    successor = restarted(until(World(lent(), borrower(), config=tdm()), HOUR), tdm())
    assert successor.evictions == []
    assert len(successor.run(60).evictions) == 1


NOT_PREEMPTABLE = {keys.PREEMPTABLE: "false"}
# The claimant's size and annotations, the budget of the job that fills the node, and how many pods that loses.
BIDS = {
    "a firm pod takes one": (1, NOT_PREEMPTABLE, None, 1),
    "and so does each pod of a gang": (2, NOT_PREEMPTABLE, None, 2),
    "down to the minimum": (2, NOT_PREEMPTABLE, {keys.JDB_MIN_AVAILABLE: "2"}, 2),
    "and not below it": (3, NOT_PREEMPTABLE, {keys.JDB_MIN_AVAILABLE: "2"}, 0),
    "up to the maximum": (3, NOT_PREEMPTABLE, {keys.JDB_MAX_UNAVAILABLE: "3"}, 3),
    "and not above it": (3, NOT_PREEMPTABLE, {keys.JDB_MAX_UNAVAILABLE: "2"}, 0),
    "a pod that says nothing is preemptable, and takes none": (1, {}, None, 0),
    "nor does a revocable one": (1, NOT_PREEMPTABLE | REVOCABLE, None, 0),
}


def preempting():
    return configuration("enqueue, allocate, preempt", [["tdm"], [{"name": "gang", "enablePreemptable": False}]])


@pytest.mark.parametrize(("size", "annotations", "jdb", "evictions"), BIDS.values(), ids=list(BIDS))
def test_preemption(size, annotations, jdb, evictions):
    world = World(node("n0", cpu=4), borrower(4, jdb), config=preempting()).run()
    assert len(world.add(gang("firm", size, annotations=annotations)).run(10).evictions) == evictions
    assert len(world.remove("Pod", *world.evictions).run().placed("firm")) == evictions


def test_one_pod_takes_no_more_than_one_from_a_job_without_a_budget():
    world = World(node("n0", cpu=4), borrower(), config=preempting()).run()
    assert world.add(gang("firm", 1, cpu=2, annotations=NOT_PREEMPTABLE)).run(10).evictions == []


@pytest.mark.parametrize(("annotations", "evictions"), [(NOT_PREEMPTABLE, 2), ({}, 0)])
def test_pods_that_exist_already_say_whether_their_job_is_admitted_to_preempt(annotations, evictions):
    tiers = [["tdm"], [{"name": "gang", "enablePreemptable": False}, "overcommit"]]
    world = World(node("n0", cpu=4), borrower(), config=configuration("enqueue, allocate, preempt", tiers)).run()
    world.add(gang("firm", 2, group={"minResources": {"cpu": "2"}}, annotations=annotations)).run(10)
    assert (len(world.evictions), world.phase("firm")) == (evictions, "Inqueue" if evictions else "Pending")


def test_a_preemptable_group_does_not_starve():
    world = World(node("n0", cpu=4), borrower(), config=preempting()).run()
    claimant = gang("spot", 1, group={"annotations": {keys.PREEMPTABLE: "true"}}, annotations=NOT_PREEMPTABLE)
    assert world.add(claimant).run(10).evictions == []
