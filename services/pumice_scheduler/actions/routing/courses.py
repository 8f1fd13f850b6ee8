"""The domains that a job or a subgroup tries, best first, and where its pods go within one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from pumice_scheduler.actions.sites import room_apart
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.network.parties import Parties, Party
from pumice_scheduler.engine.network.survey import Need, Survey, in_order
from pumice_scheduler.engine.network.zones import Zone
from pumice_scheduler.engine.no_fit import explain
from pumice_scheduler.engine.nodes import Column, Mask, Scores
from pumice_scheduler.engine.reasons import Change, Wait
from pumice_scheduler.engine.resources import excess
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.task_states import TaskState

# Only domains that seem to have the room are tried. Of each tier, this many of the tightest and of the roomiest.
_MOST_TRIES = 16
# The switches are chosen anew when they turn out too few, unless the pods are so varied that this would be slow.
_MOST_SHAPES = 8
ANY_ROOM = Change.ROOM | Change.NODES


class FreeRoom:
    """What the nodes have for a job's pods, now or once the pods that are leaving have gone."""

    def __init__(self, cycle: Cycle, tasks: list[Task], *, now: bool) -> None:
        self._cycle, self._now = cycle, now
        self._samples = {task.shape: task for task in tasks}

    def room(self, shape: Shape) -> Column:
        cycle = self._cycle
        room = cycle.search.room_by_node(shape, cycle.bookings.barred(self._samples[shape]), now=self._now)
        return room_apart(cycle, shape, room)

    def amounts(self, name: str) -> Column:
        nodes = self._cycle.state.nodes.view()
        ahead = np.maximum(nodes.change_ahead(name), 0) if self._now else nodes.change_ahead(name)
        free: Column = np.maximum(nodes.idle(name) - ahead, 0)
        return free


class Course:
    """A domain that a party's pods must stay in. They prefer the fewest switches in it that take them all."""

    def __init__(self, guide: "Guide", party: Party, domain: int, *, now: bool = False, is_last: bool = False) -> None:
        self.party, self.domain, self.now, self.is_last = party, domain, now, is_last
        self._guide, self._fabric = guide, party.fabric
        self.room = 0.0
        """For how many pods of the party's main shape it had room, if it is known to be the tightest."""
        self._strays: set[Shape] = set()

    def anew(self) -> "Course":
        """For another attempt, when this one's placements have been undone."""
        return Course(self._guide, self.party, self.domain, now=self.now, is_last=self.is_last)

    @cached_property
    def fence(self) -> Zone:
        return Zone(self._fabric.rows_of(self.domain), self.now)

    @cached_property
    def preference(self) -> tuple[Mask, Zone] | None:
        """The switches, and their nodes."""
        fabric, party = self._fabric, self.party
        if party.topology is None or not fabric.children[self.domain] or not party.unplaced():
            return None
        anchors, need = party.anchors(), self._guide.parties.need(party, 1)
        # A pod that is being replaced frees the very room that its successor should have.
        awaits_its_own = anchors and self._guide.parties.job.count(TaskState.RELEASING)
        for now in (False,) if awaits_its_own else self._guide.horizons(self.now):
            survey = self._guide.survey(party, need, now=now)
            if survey.fits[self.domain]:
                home, in_use = self.domain, fabric.shares(anchors) > 0
                if anchors:
                    home = in_order(party.allowed(anchors, self.domain), -survey.placeable)[0]
                switches = survey.spans(home, in_use).chosen(home)
                return switches, Zone(fabric.own_rows_of(switches), now or self.now)
        return None

    def place(self, task: Task, place: Callable[[], bool]) -> bool:
        """`place` is called with the search confined to one zone after another."""
        if task.shape not in self._strays and self.preference:
            if self._try(self.preference[1], place):
                return True
            if len(self._strays) < _MOST_SHAPES and len({each.shape for each in self.party.waiting}) <= _MOST_SHAPES:
                del self.preference
                if self.preference and self._try(self.preference[1], place):
                    return True
            self._strays.add(task.shape)
        return self._try(self.fence, place)

    def _try(self, zone: Zone, place: Callable[[], bool]) -> bool:
        with self._guide.cycle.search.confined(zone):
            return place()

    def why_not(self, task: Task) -> Wait:
        """Why no node of the domain takes the pod. Only the last course's reason is ever shown."""
        cycle, shape = self._guide.cycle, task.shape
        if not self.is_last:
            return Wait("its domain is full", ends_on=ANY_ROOM)
        with cycle.search.confined(self.fence):
            reserved = cycle.search.fitting_nodes(shape) if cycle.bookings.barred(task) else 0
        if reserved:
            wait = cycle.bookings.node_refusal(reserved)
        else:
            wait = explain(shape, cycle.state.nodes.view(), cycle.policy, self.fence.rows)
        if self.domain == self._fabric.top:
            return wait
        elsewhere = explain(shape, cycle.state.nodes.view(), cycle.policy).ends_on
        message = f"In hyperNode {self._fabric.describe(self.domain)}: {wait.message}"
        return Wait(message, wait.code, wait.ends_on | elsewhere | ANY_ROOM)

    def with_limit(self, wait: Wait, placed: int, least: int) -> Wait:
        """A reason from within the domain, after why the pods may not leave it. Ask once they have been undone."""
        party, name = self.party, self._fabric.describe(self.domain)
        if party.limit is None:
            return wait
        if party.anchors():
            limit = f"the {_noun(party)} has pods in {name} and must stay in one HyperNode up to {party.topology}"
        else:
            limit = f"no HyperNode up to {party.topology} has room for {least} pod(s) of the {_noun(party)}"
            limit += f": the best is {name} with room for {placed}"
        return replace(wait, message=f"{limit}. {wait.message}", ends_on=wait.ends_on | ANY_ROOM)


class Guide:
    """Lasts for one job's attempts."""

    def __init__(self, cycle: Cycle, parties: Parties) -> None:
        self.cycle, self.parties, self._fabric = cycle, parties, parties.fabric

    def horizons(self, now_only: bool) -> tuple[bool, ...]:
        """Room that is free now beats room that is being released, if there is any such."""
        if now_only:
            return (True,)
        return (True, False) if self._is_room_being_released else (False,)

    @cached_property
    def _is_room_being_released(self) -> bool:
        table = self.cycle.state.nodes
        table.sync()
        return any(column.min(initial=0) < 0 for column in table.change_ahead.values())

    def survey(self, party: Party, need: Need, *, now: bool) -> Survey:
        return Survey(self._fabric, FreeRoom(self.cycle, party.waiting, now=now), need)

    def courses(self, party: Party, least: int, within: Course | None = None) -> Iterator[Course]:
        """For at least so many of its pods. The last is the one that comes closest. None if no domain is allowed."""
        anchors, now_only = party.anchors(), bool(within and within.now)
        allowed = party.allowed(anchors, within.domain if within else None)
        if anchors or party.topology is None or not party.unplaced():
            widest = np.flatnonzero(self._fabric.widest(allowed)).tolist()
            yield from (Course(self, party, each, now=now_only, is_last=each == widest[-1]) for each in widest)
            return
        if not allowed.any():
            return
        need = self.parties.need(party, least)
        near = within.preference[0] if within and within.preference else None
        for now in self.horizons(now_only):
            survey = self.survey(party, need, now=now)
            for domain in self._ranked(party, survey, allowed & survey.fits, near):
                course = Course(self, party, domain, now=now)
                if not self._fabric.children[domain] and (now or not self._is_room_being_released):
                    course.room = survey.slots[domain]
                yield course
        closest = in_order(self._fabric.widest(allowed), -survey.placeable, -survey.slots)[0]
        yield Course(self, party, closest, now=now_only, is_last=True)

    def _ranked(self, party: Party, survey: Survey, fitting: Mask, near: Mask | None) -> Iterator[int]:
        """Room for the most pods, then the lowest tier, then the tightest. Soft, the fewest switches precede that."""
        fabric = self._fabric
        classes: list[Column | Scores | Mask] = [-survey.placeable, *self._lacks_min_resources(party, survey)]
        classes.append(fabric.tiers)
        known = self.cycle.state.nodes.by_name
        if former := [node for name in party.former_nodes() if (node := known.get(name)) and node.info]:
            classes.append(fabric.shares(former) < 1)
        if near is not None:
            classes.append(~near)
        packing = self.cycle.policy.domain_score(survey.need.requests(), fabric)
        ordered = in_order(fitting, *classes, *survey.tightness(), *([] if packing is None else [-packing]))
        for domains in self._shortlists(ordered, classes):
            if len(domains) > 1 and party.limit is None and any(fabric.children[each] for each in domains):
                spans = survey.spans(domains[-1], np.zeros(len(fabric), np.bool_))
                domains.sort(key=spans.switches)
            yield from domains

    def _shortlists(self, ordered: list[int], classes: list[Column | Scores | Mask]) -> Iterator[list[int]]:
        """Those that are alike in the keys that come before tightness."""
        tiers, tries = self._fabric.tiers, dict[int, int]()
        for _, alike in groupby(zip(ordered, *(key[ordered].tolist() for key in classes), strict=True), _keys):
            domains = [entry[0] for entry in alike]
            if tries.setdefault(tier := int(tiers[domains[0]]), 0) < 2 * _MOST_TRIES:
                del domains[_MOST_TRIES:-_MOST_TRIES]
                tries[tier] += len(domains)
                yield domains

    def _lacks_min_resources(self, party: Party, survey: Survey) -> list[Mask]:
        """They may stand for pods that do not exist yet, such as the executors of a Spark driver."""
        minimum = self.parties.job.spec.min_resources if party.subgroup is None else {}
        beyond = excess(minimum, survey.need.requests()) if minimum else {}
        lacks = [self._fabric.sums(survey.supply.amounts(name)) < float(minimum[name]) for name in beyond]
        return [np.logical_or.reduce(lacks)] if lacks else []


def _keys(entry: tuple[float, ...]) -> tuple[float, ...]:
    return entry[1:]


def no_domain(party: Party) -> Wait:
    """Why a party has no course at all."""
    if anchors := party.anchors():
        where = f"the {_noun(party)} has pods on {len(anchors)} node(s) that share no HyperNode up to {party.topology}"
        return Wait(f"{where}, so no more can join them", ends_on=ANY_ROOM)
    return Wait(f"no HyperNode up to {party.topology} has nodes for the {_noun(party)}", ends_on=ANY_ROOM)


def _noun(party: Party) -> str:
    return "subgroup" if party.subgroup else "job"
