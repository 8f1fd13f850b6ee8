"""Where the pods of a job or a subgroup go within one domain, and why they do not fit it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.network.parties import Party
from pumice_scheduler.engine.network.survey import Need, in_order
from pumice_scheduler.engine.network.zones import Zone
from pumice_scheduler.engine.no_fit import explain
from pumice_scheduler.engine.nodes import Mask, Node
from pumice_scheduler.engine.reasons import Change, Wait
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.task_states import TaskState

if TYPE_CHECKING:
    from pumice_scheduler.actions.routing.guide import Guide

# The switches are chosen anew when they turn out too few, unless the pods are so varied that this would be slow.
_MOST_SHAPES = 8
_ANY_ROOM = Change.ROOM | Change.NODES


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
        parties, anchors = self._guide.parties, party.anchors()
        need = parties.need(party, 1)
        full_need = parties.with_latecomers(party, need)
        if anchors and need != full_need:
            # The pods that exist have the first call on the switches that are in use.
            near = self._switches_for(need, anchors)
            if near and fabric.shares(anchors)[near[0]].all():
                return near
        return self._switches_for(full_need, anchors)

    def _switches_for(self, need: Need, anchors: set[Node]) -> tuple[Mask, Zone] | None:
        fabric, party = self._fabric, self.party
        # A pod that is being replaced frees the very room that its successor should have.
        awaits_its_own = anchors and self._guide.parties.job.count(TaskState.RELEASING)
        for now in (False,) if awaits_its_own else self._guide.horizons(self.now):
            survey = self._guide.survey(need, now=now)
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
            return Wait("its domain is full", ends_on=_ANY_ROOM)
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
        return Wait(message, wait.code, wait.ends_on | elsewhere | _ANY_ROOM)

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
        return replace(wait, message=f"{limit}. {wait.message}", ends_on=wait.ends_on | _ANY_ROOM)


def no_domain(party: Party) -> Wait:
    """Why a party has no course at all."""
    if anchors := party.anchors():
        where = f"the {_noun(party)} has pods on {len(anchors)} node(s) that share no HyperNode up to {party.topology}"
        return Wait(f"{where}, so no more can join them", ends_on=_ANY_ROOM)
    return Wait(f"no HyperNode up to {party.topology} has nodes for the {_noun(party)}", ends_on=_ANY_ROOM)


def _noun(party: Party) -> str:
    return "subgroup" if party.subgroup else "job"
