"""Finds the nodes that will have room for a gang soonest."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from pumice_scheduler.actions.needs import split_by_need
from pumice_scheduler.actions.placement import Placement
from pumice_scheduler.actions.sites import Sites
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.network.parties import Parties, Party, parties_of
from pumice_scheduler.engine.nodes import Mask, Node
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.ranking import amounts
from pumice_scheduler.engine.resources import Resources, Tally, add, dominant_share, excess
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.task_states import READY, TaskState
from pumice_scheduler.engine.trial import Trial
from pumice_scheduler.plugins.reservation.domains import Prospects
from pumice_scheduler.plugins.reservation.forecast import Delay, Forecast

# How many network domains are laid out in full to be compared, and fewer for a job of many pods.
_MOST_DOMAINS, _PODS_COMPARED = 16, 1000


@dataclass(frozen=True)
class Layout:
    """A node for each pod of a job's minimum."""

    homes: Mapping[Task, Node]
    emptied: bool = False
    """Whether the nodes must lose all the pods that can end, since more than resources is in the way."""

    def needs(self) -> Tally:
        needs: Tally = {}
        for task in self.homes:
            add(needs, task.shape.requests)
        return needs

    def room(self) -> dict[Node, Resources]:
        """What to keep from others. A pod that any newcomer might clash with keeps its whole node."""
        room: dict[Node, Tally] = {}
        for task, node in self.homes.items():
            add(room.setdefault(node, {}), task.shape.requests)
        whole = (node for task, node in self.homes.items() if self.emptied or _may_clash(task.shape))
        return {**room, **{node: node.info.allocatable for node in whole if node.info}}

    def delays(self, forecast: Forecast) -> list[Delay] | None:
        """Of each pod, longest first. None if one has no prospect of its node any more."""
        taken: dict[Node, Tally] = {}
        delays = []
        for task, node in self.homes.items():
            outlook = forecast.of(node)
            add(taken.setdefault(node, {}), task.shape.requests)
            delay = outlook.delay(taken[node])
            if delay and self.emptied:
                delay = outlook.delay(outlook.free_in_the_end())
            if delay is None:
                return None
            delays.append(delay)
        return sorted(delays, reverse=True)


def _may_clash(shape: Shape) -> bool:
    return bool(shape.host_ports or shape.features or (shape.demands and shape.demands.anti_affinity))


class _Offer(NamedTuple):
    """A node's room for the next pod of a shape. The least is the best."""

    delay: Delay
    is_new: bool
    """Whether the last layout did without the node."""
    guests: int
    """Minus the pods that it has been given so far, so that few nodes are drained."""
    name: str
    node: Node


class LayoutSearch:
    """Lasts for one search."""

    def __init__(self, cycle: Cycle, forecast: Forecast, job: Job, last: Collection[Node]) -> None:
        self._cycle, self._forecast, self._job, self._last = cycle, forecast, job, last
        tasks = self._in_order()
        self._sites = Sites(cycle, tasks)
        self._tasks = self._sites.in_order(tasks)
        self._parties = parties_of(cycle.state, cycle.policy, job, self._tasks)
        self._offers: dict[Shape, list[_Offer]] = {}
        self._by_row: dict[Shape, dict[int, _Offer]] = {}
        """The first offers, from which those of a network domain are picked."""
        self._allowed: dict[Shape, Mask] = {}
        self._taken: dict[Node, Tally] = {}
        self._guests: Counter[Node] = Counter()
        self._met_neighbours = False
        """Whether a node refused a pod for a cause that another pod's end could lift."""

    def soonest(self) -> Layout | None:
        """Each pod in turn takes the room that is free soonest. For a gang of equal pods that is the best there is."""
        policy, shapes = self._cycle.policy, {task.shape for task in self._tasks}
        self._offers = {shape: self._first_offers(shape) for shape in shapes}
        if self._parties:
            return self._soonest_domain(self._parties)
        with self._cycle.trial() as trial:
            for task in self._tasks:
                if not policy.pre_filter(task) and self._place(trial, task) and policy.job_ready(self._job):
                    return Layout({task: task.node for task in trial if task.node})
        return None

    def _soonest_domain(self, parties: Parties) -> Layout | None:
        if not self._tasks:
            return None
        self._by_row = {shape: {each.node.row: each for each in offers} for shape, offers in self._offers.items()}
        delays = {shape: {each.node: each.delay for each in offers} for shape, offers in self._offers.items()}
        prospects = Prospects(parties, self._cycle.state.nodes, self._forecast, delays, self._last)
        domains = islice(prospects.domains(parties.whole, parties.least()), _MOST_DOMAINS)
        options: list[tuple[list[Delay], int, Layout]] = []
        for tries, domain in enumerate(domains, 1):
            if (layout := self._within(parties, prospects, domain)) and (waits := layout.delays(self._forecast)):
                options.append((waits, int(parties.fabric.tiers[domain]), layout))
            if options and tries * len(self._tasks) >= _PODS_COMPARED:
                break
        return min(options, key=lambda option: option[:2])[2] if options else None

    def _within(self, parties: Parties, prospects: Prospects, domain: int) -> Layout | None:
        policy, met = self._cycle.policy, set[Party]()
        self._taken.clear()
        self._guests.clear()
        offers = self._offers_on(parties.fabric.rows_of(domain), self._tasks)
        needed, optional = split_by_need(self._job, self._tasks)
        with self._cycle.trial() as trial:
            for task in parties.hardest_first(needed) + optional:
                if (party := parties.of(task)) is None:
                    self._offers = offers
                    if not policy.pre_filter(task):
                        self._place(trial, task)
                elif party not in met:
                    met.add(party)
                    self._place_subgroup(trial, party, prospects, domain)
                if len(trial) and policy.job_ready(self._job):
                    return Layout({task: task.node for task in trial if task.node})
        return None

    def _place_subgroup(self, trial: Trial, party: Party, prospects: Prospects, within: int) -> None:
        assert party.subgroup is not None
        policy, mark = self._cycle.policy, len(trial)
        lacking = max(1, policy.subgroup_minimum(party.subgroup) - party.subgroup.counts[READY])
        tasks = [task for task in party.waiting if not policy.pre_filter(task)]
        for domain in islice(prospects.domains(party, lacking, within), _MOST_DOMAINS):
            self._offers = self._offers_on(party.fabric.rows_of(domain), tasks)
            for task in tasks:
                if self._place(trial, task) and len(trial) - mark >= lacking and policy.job_ready(self._job):
                    break
            if len(trial) - mark >= lacking:
                return
            for task in tasks:
                if task.node:
                    add(self._taken[task.node], task.shape.requests, -1)
                    self._guests[task.node] -= 1
            trial.undo(to=mark)

    def _offers_on(self, rows: Mask, tasks: Iterable[Task]) -> dict[Shape, list[_Offer]]:
        numbers, shapes = np.flatnonzero(rows).tolist(), {task.shape for task in tasks}
        return {shape: sorted(filter(None, map(self._by_row[shape].get, numbers))) for shape in shapes}

    def eventual(self) -> Layout | None:
        """Where `soonest` has failed: where the gang would go if every pod had ended that can. This is costly."""
        state = self._cycle.state
        order_matters = (
            self._met_neighbours or self._sites or len(self._allowed) > 1 or (self._parties and self._job.subgroups)
        )
        if not order_matters or self._is_plainly_too_large():
            return None
        residents = [task for node in state.nodes.view() if node for task in node.tasks]
        ending = [t for t in residents if t.state is TaskState.RELEASING or self._forecast.end_of(t) is not None]
        with self._cycle.trial() as trial:
            for task in ending:
                if task.shape.volumes and state.storage.claims.held_by(task):
                    trial.move(task, TaskState.RELEASING, task.node)  # off its node it would lose them for good
                else:
                    trial.move(task, TaskState.ABSENT, None)
            homes = Placement(self._cycle, self._job, grows_by=lambda _: False).rehearse()
        return Layout(homes, emptied=self._met_neighbours) if homes else None

    def _in_order(self) -> list[Task]:
        """Those that it cannot do without, largest first. Then those among which there is a choice, smallest first."""
        tasks = sorted(self._job.unplaced, key=self._cycle.policy.task_order)
        total = self._cycle.state.nodes.total
        size = {shape: dominant_share(shape.requests, total) for shape in {task.shape for task in tasks}}
        needed, optional = split_by_need(self._job, tasks)
        optional.sort(key=lambda task: (task.subgroup.order if task.subgroup else (), size[task.shape]))
        return sorted(needed, key=lambda task: -size[task.shape]) + optional

    def _is_plainly_too_large(self) -> bool:
        needed, _ = split_by_need(self._job, self._tasks)
        needs: Tally = {}
        for task in needed:
            add(needs, task.shape.requests)
        has_no_node = not self._met_neighbours and any(not self._allowed[task.shape].any() for task in needed)
        return has_no_node or bool(excess(needs, self._forecast.cluster_room()))

    def _first_offers(self, shape: Shape) -> list[_Offer]:
        policy, table = self._cycle.policy, self._cycle.state.nodes
        nodes = table.view()
        allowed = self._allowed[shape] = table.present.copy()
        for name, amount in amounts(shape):
            allowed &= nodes.allocatable(name) >= amount
        if shape.volumes and policy.volume_wait(shape.volumes):
            allowed[:] = False
        self._apply(policy.filter(shape.local or shape, nodes), allowed)
        offers = [
            _Offer(delay, node not in self._last, 0, node.name, node)
            for node in table.view(np.flatnonzero(allowed))
            if node and (delay := self._forecast.of(node).delay_of_one(shape))
        ]
        heapq.heapify(offers)
        return offers

    def _apply(self, refusals: Iterable[Refusal], allowed: Mask) -> None:
        for refusal in sorted(refusals, key=lambda refusal: refusal.resolvable):
            self._met_neighbours |= refusal.resolvable and bool((allowed & refusal.refused).any())
            allowed &= ~refusal.refused

    def _place(self, trial: Trial, task: Task) -> bool:
        policy, shape = self._cycle.policy, task.shape
        if not (offers := self._offers[shape]):
            return False
        allowed = self._allowed[shape]
        if shape.local:
            allowed = allowed.copy()
            self._apply(policy.spanning_filter(shape, self._cycle.state.nodes.view()), allowed)
        if (node := self._take_best(shape, offers, allowed)) is None:
            offers.clear()
            return False
        add(self._taken.setdefault(node, {}), shape.requests)
        self._guests[node] += 1
        trial.move(task, TaskState.ALLOCATED, node)
        if shape.volumes:
            trial.hold_volumes(task, policy.choose_volumes(shape.volumes, node))
        self._renew_offer(shape, offers, node)
        return True

    def _take_best(self, shape: Shape, offers: list[_Offer], allowed: Mask) -> Node | None:
        passed_over, best = [], None
        while offers and best is None:
            offer = heapq.heappop(offers)
            if offer.guests != -self._guests[offer.node]:
                self._renew_offer(shape, offers, offer.node)
            elif allowed[offer.node.row]:
                best = offer.node
            else:
                passed_over.append(offer)  # a spread may let the next pod have it
        for offer in passed_over:
            heapq.heappush(offers, offer)
        return best

    def _renew_offer(self, shape: Shape, offers: list[_Offer], node: Node) -> None:
        if self._cycle.policy.twins_interfere(shape):
            view = self._cycle.state.nodes.view(np.array([node.row], np.int64))
            if any(refusal.refused.any() for refusal in self._cycle.policy.filter(shape.local or shape, view)):
                self._met_neighbours |= bool(shape.features)  # other pods hold the devices that it could have
                return
        needs = dict(self._taken[node])
        add(needs, shape.requests)
        if delay := self._forecast.of(node).delay(needs):
            heapq.heappush(offers, _Offer(delay, node not in self._last, -self._guests[node], node.name, node))
