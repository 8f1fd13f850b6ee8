"""Finds the best plan for a bid: a greedy sweep, and then other sets of gangs for as long as that is cheap."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from pumice_scheduler.actions.eviction.districts import District, Districts
from pumice_scheduler.actions.eviction.stock import Stock
from pumice_scheduler.actions.eviction.sweep import Batch, Plan, Sweep
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.network.parties import Party, parties_of
from pumice_scheduler.engine.network.zones import DomainSearch
from pumice_scheduler.engine.nodes import Mask, Node
from pumice_scheduler.engine.resources import dominant_share
from pumice_scheduler.engine.shapes import Shape

# Improving on the first plan costs some tens of milliseconds at most. That is enough for every set of about ten gangs.
_CELLS_TESTED, _CELLS_PER_TEST = 200_000, 150
_PODS_MOVED, _PODS_PER_SWEEP = 600, 8
_VETTED_AT_ONCE = 512
# Once one network domain has a plan, others are compared with it until this many pods have been placed.
_PODS_COMPARED, _PODS_PER_SUBGROUP = 1000, 16


class Planner:
    def __init__(self, stock: Stock, *, breaks_gangs: bool, most_sites: int) -> None:
        self._stock, self._breaks_gangs, self._most_sites = stock, breaks_gangs, most_sites
        self._job_count = len(stock.pods.size_of_job)
        self._parties = parties_of(stock.cycle.state, stock.cycle.policy, stock.bid.job, stock.bid.tasks)
        self._area: tuple[Districts, District] | None = None

    def best_plan(self) -> Plan | None:
        stock, breakable = self._stock, np.full(self._job_count, self._breaks_gangs)
        if is_vetted := np.count_nonzero(stock.allowed) <= _VETTED_AT_ONCE:
            self._vet()
        if not stock.could_suffice(breakable):
            return None
        if self._parties is None:
            plan = self._sweep(breakable)
        elif not (plan := self._cheapest_domain(Districts(stock, self._parties), breakable)) and not is_vetted:
            self._vet()  # the domains that looked cheapest may be full of pods that are protected
            plan = self._cheapest_domain(Districts(stock, self._parties), breakable)
        return self._improved(plan) if plan and plan.broken else plan

    def _vet(self) -> None:
        self._stock.allowed[self._stock.refused(self._stock.allowed)] = False

    def _cheapest_domain(self, districts: Districts, breakable: Mask) -> Plan | None:
        """Of equally cheap plans, that in the lowest tier."""
        stock, tiers = self._stock, districts.parties.fabric.tiers
        most = (stock.cycle.policy.domain_search() or DomainSearch()).most_for_eviction
        most = min(most, self._most_sites) if stock.bid.by_gang else most
        subgroups = sum(1 for party in districts.parties if party.subgroup)
        sweeps = _PODS_COMPARED // (_PODS_PER_SWEEP + len(stock.bid.tasks) + _PODS_PER_SUBGROUP * subgroups)
        tried: dict[int, set[int]] = {}
        plans: list[tuple[Plan, District]] = []
        for district in districts.of_job(breakable):
            of_tier = tried.setdefault(int(tiers[district.domain]), set())
            if len(of_tier) == most and district.domain not in of_tier:
                continue
            of_tier.add(district.domain)
            self._area, sweeps = (districts, district), sweeps - 1
            if plan := self._sweep(breakable):
                plan.absence.undo()
                plans.append((plan, district))
            if plans and (sweeps <= 0 or not plans[-1][0].victims):
                break
        if not plans:
            return None
        plan, district = min(plans, key=lambda each: (each[0].cost, tiers[each[1].domain]))
        self._area = districts, district
        return plan

    def _sweep(self, breakable: Mask) -> Plan | None:
        for batches in self._orders():
            barred: frozenset[Node] = frozenset()
            for _ in range(self._most_sites):
                sweep = Sweep(self._stock, breakable, barred, self._area)
                if plan := sweep.run(batches):
                    return plan
                if not sweep.dead_end:
                    break
                barred |= sweep.dead_end
        return None

    def _orders(self) -> Iterator[Sequence[Batch]]:
        """Pods that may not evict choose first, then the largest. Failing that, those with the fewest nodes.

        Before those orders comes the one in which subgroups with little choice of domains go first.
        """
        stock = self._stock
        batches: dict[tuple[Shape, bool, Party | None], list[Task]] = {}
        for task in stock.bid.tasks:
            party = self._parties.of(task) if self._parties else None
            batches.setdefault((task.shape, task.info.hints.may_preempt, party), []).append(task)
        total = stock.cycle.state.nodes.total
        by_size = sorted(batches, key=lambda key: (key[1], key[0].best_effort, -dominant_share(key[0].requests, total)))
        in_order = [batches[key] for key in by_size]
        if self._parties and stock.bid.job.subgroups:
            by_head = {batch[0]: batch for batch in in_order}
            hardest_first = [by_head[head] for head in self._parties.hardest_first(list(by_head))]
            if hardest_first != in_order:
                yield hardest_first
        yield in_order
        by_choice = sorted(by_size, key=lambda key: (key[1], np.count_nonzero(stock.reachable[key[0]])))
        if by_choice != by_size:
            yield [batches[key] for key in by_choice]

    def _improved(self, best: Plan) -> Plan:
        stock = self._stock
        tests = _CELLS_TESTED // (_CELLS_PER_TEST + len(stock.allowed) + len(stock.cycle.state.nodes.rows))
        sweeps = _PODS_MOVED // (_PODS_PER_SWEEP + len(best.seats) + len(best.victims))
        if not sweeps:
            return best
        best.absence.undo()
        tried: set[frozenset[int]] = set()
        rivals = self._rivals(best, tests)
        while tests > 0 and sweeps > 0 and (gangs := next(rivals, None)) is not None:
            if gangs in tried or not self._could_beat(gangs, best):
                continue
            tried.add(gangs)
            tests -= 1
            breakable = np.zeros(self._job_count, np.bool_)
            breakable[list(gangs)] = True
            if stock.could_suffice(breakable):
                sweeps -= 1
                if plan := self._sweep(breakable):
                    plan.absence.undo()
                    if plan.cost < best.cost:
                        best, rivals = plan, self._rivals(plan, tests)
        return best

    def _rivals(self, plan: Plan, most: int) -> Iterator[frozenset[int]]:
        """Its gangs less one, and then all sets that are no larger, the smallest and the lowest in rank first."""
        stock = self._stock
        for spared in sorted(plan.broken, key=lambda job: -stock.rank_of_job[job]):
            yield plan.broken - {spared}
        gangs = np.flatnonzero(np.bincount(stock.pods.job_of[stock.allowed]))
        gangs = gangs[np.lexsort((stock.pods.size_of_job[gangs], stock.rank_of_job[gangs]))].tolist()
        for count in range(len(plan.broken) + 1):
            yield from map(frozenset, islice(combinations(gangs, count), most))

    def _could_beat(self, gangs: frozenset[int], best: Plan) -> bool:
        stock, cost = self._stock, best.cost
        if len(gangs) != cost.gangs:
            return len(gangs) < cost.gangs
        ranks = tuple(sorted(stock.rank_of_job[list(gangs)].tolist(), reverse=True))
        if ranks != cost.ranks:
            return ranks < cost.ranks
        return cost.surplus_rank >= 0 or int(stock.pods.size_of_job[list(gangs)].sum()) < cost.pods
