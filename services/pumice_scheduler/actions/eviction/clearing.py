"""Makes room for pods of one shape, a node at a time and the cheapest first."""

from collections import Counter

import numpy as np

from pumice_scheduler.actions.eviction.estimates import NO_WAY, PRICE_SHIFT, Estimates, packed
from pumice_scheduler.actions.eviction.offers import Lot, Offer, cheapest_offer
from pumice_scheduler.actions.eviction.victims import Victims
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.nodes import Mask, Node
from pumice_scheduler.engine.resources import Tally, add
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.surplus import surplus_among
from pumice_scheduler.engine.task_states import TaskState

# A node's true cost is slow to work out. So many nodes may turn out dearer than guessed, and more with each pod.
_SECOND_LOOKS, _SECOND_LOOKS_PER_POD = 64, 1


class Clearing:
    def __init__(self, victims: Victims, shape: Shape, eligible: Mask) -> None:
        self._victims, self._stock, self._shape, self._eligible = victims, victims.stock, shape, eligible
        self._cycle = victims.stock.cycle
        self._obstruction = self._cycle.policy.obstructs(shape)
        self.promised: Counter[Node] = Counter()
        """The pods that room has been made for, and that are not placed yet."""
        self._looks = _SECOND_LOOKS
        self._job_of: list[int] = self._stock.pods.job_of.tolist()
        self._rank: list[int] = self._stock.rank_of_job.tolist()
        self._size: list[int] = self._stock.pods.size_of_job.tolist()
        self._spare: list[int] = self._stock.pods.spare_of_job.tolist()
        self._sifted = -1
        self._offers: dict[int, Offer] = {}
        self._priced_for = 0
        self._exhausted: list[int] = []
        """Rows that have nothing more to offer, whatever the estimates say."""

    @property
    def is_obstructed(self) -> bool:
        return self._obstruction is not None

    def clear_a_node(self, lacking: int, allowed: Mask | None = None) -> Node | None:
        """Take the victims for at least one of the `lacking` pods, and promise it the room."""
        self._looks += _SECOND_LOOKS_PER_POD
        if self._obstruction:
            self._offers.clear()  # what is in the way depends on where the last pod went
        while True:
            self._refresh(lacking)
            if (row := self._cheapest(allowed)) is None:
                return None
            node, offer = self._cycle.state.nodes.rows[row], self._offers.pop(row)
            assert node is not None
            if self._accept(node, offer):
                self.promised[node] += self._slots(node)
                if not (node.tasks or self._obstruction):
                    self._exhaust(row)
                return node

    def _refresh(self, lacking: int) -> None:
        if self._sifted != self._victims.sifted:
            self._sifted, self._priced_for = self._victims.sifted, 0
            self._estimates = Estimates(self._victims, self._shape, self._eligible)
        if self._priced_for and lacking * 2 > self._priced_for:
            return
        prices = self._estimates.prices(lacking)
        self._priced_for, self._price = lacking, prices.tolist()
        self._costs = self._estimates.costs(prices)
        self._costs[self._exhausted] = NO_WAY
        if self._obstruction:
            self._costs[self._eligible & ~self._estimates.lacks_room] = 0
        self._offers.clear()

    def _cheapest(self, allowed: Mask | None) -> int | None:
        costs = self._costs if allowed is None else np.where(allowed, self._costs, NO_WAY)
        while costs[row := int(costs.argmin())] != NO_WAY:
            if row in self._offers:
                return row
            guess, offer = costs[row], self._offer(row)
            costs[row] = packed(*offer[:4]) if offer else NO_WAY
            if offer:
                self._offers[row], self._costs[row] = offer, costs[row]
            elif not self._obstruction:
                self._exhaust(row)
            self._looks -= int(costs[row] > guess)
            if self._looks < 0 and (known := [each for each in self._offers if costs[each] != NO_WAY]):
                self._looks = 0
                return min(known, key=costs.__getitem__)
        return None

    def _exhaust(self, row: int) -> None:
        self._exhausted.append(row)
        self._costs[row] = NO_WAY

    def _accept(self, node: Node, offer: Offer) -> bool:
        victims, known = self._victims, len(self._victims.broken)
        if not victims.take_all(task for task in offer.victims if task.state is not TaskState.RELEASING):
            return False
        for task in offer.victims:
            if task.state is TaskState.RELEASING:
                victims.trial.move(task, TaskState.ABSENT, None)
        if self._obstruction:
            victims.in_the_way.update(offer.victims)
        fresh = len(victims.broken) - known
        for _, number in zip(range(fresh), reversed(victims.broken.values()), strict=False):
            if self._size[number] > 1:
                self._discount(number)
        for number in {self._job_of[self._stock.pods.number[task]] for task in offer.victims if task in victims.taken}:
            if self._spare[number] and self._offers:  # its surplus on other nodes may be spent
                for row in self._stock.pods.row_of[self._stock.pods.of_job(number)].tolist():
                    self._offers.pop(row, None)
        return True

    def _discount(self, job: int) -> None:
        """A broken gang's other pods come free."""
        pods = self._stock.pods
        for row in set(pods.row_of[pods.of_job(job)].tolist()) - {-1}:
            if (cost := int(self._costs[row])) != NO_WAY:
                left = cost - (self._price[job] << PRICE_SHIFT)
                self._costs[row] = left if left >> PRICE_SHIFT > 0 else 0
                self._offers.pop(row, None)

    def _offer(self, row: int) -> Offer | None:
        node = self._cycle.state.nodes.rows[row]
        assert node is not None
        in_the_way = self._obstruction(node, self._dearness) if self._obstruction else []
        if in_the_way is None:
            return None
        deficit = self._deficit(node, in_the_way)
        forced = self._by_job([task for task in in_the_way if task.state is not TaskState.RELEASING])
        doomed = {job for job, tasks in forced.items() if len(surplus_among(job, tasks)) < len(tasks)}
        candidates = [task for task in node.tasks if task not in in_the_way] if deficit else []
        lots = [self._lot(job, tasks, job in doomed) for job, tasks in self._by_job(candidates).items()]
        offer = cheapest_offer(lots, deficit)
        if offer is None or not (in_the_way or offer.victims):
            return None
        if not in_the_way:
            return offer
        numbers = {job: self._stock.number_of(tasks[0]) for job, tasks in forced.items()}
        return Offer(
            offer.price + sum(self._price[numbers[job]] for job in doomed),
            max([offer.rank, *(self._rank[number] + 1 for number in numbers.values())]),
            offer.pods
            + sum(self._size[numbers[job]] if job in doomed else len(tasks) for job, tasks in forced.items()),
            offer.order,
            [*in_the_way, *offer.victims],
        )

    def _by_job(self, tasks: list[Task]) -> dict[Job, list[Task]]:
        """Those that may be taken. A pod that requests nothing takes only its like."""
        pods, is_open, any_size = self._stock.pods, self._victims.open, not self._shape.best_effort
        numbers = pods.number
        by_job: dict[Job, list[Task]] = {}
        for number in sorted([numbers[task] for task in tasks if task in numbers]):
            task = pods.tasks[number]
            if is_open[number] and (any_size or task.shape.best_effort):
                by_job.setdefault(task.job, []).append(task)
        return by_job

    def _lot(self, job: Job, tasks: list[Task], doomed: bool) -> Lot:
        order = self._stock.pods.number[tasks[0]]
        number = self._job_of[order]
        if doomed or job in self._victims.broken:
            return Lot(tasks, [], 0, self._rank[number], 0, order, doomed=bool(tasks[0].info.controller))
        surplus = surplus_among(job, tasks) if self._spare[number] else []
        core = [task for task in tasks if task not in surplus] if self._victims.breakable[number] else []
        size = self._size[number] if tasks[0].info.controller else len(tasks)
        return Lot(surplus, core, self._price[number], self._rank[number], size, order, doomed=False)

    def _dearness(self, task: Task) -> tuple[int, ...] | None:
        if task.state is TaskState.RELEASING:
            return (-1,)
        for job, tasks in self._by_job([task]).items():
            lot = self._lot(job, tasks, doomed=False)
            if lot.surplus or lot.core:
                return 0 if lot.surplus else lot.price, lot.rank, lot.order
        return None

    def _free(self, node: Node) -> Tally:
        """Of what the shape requests, once the leaving pods are gone and the promised ones have come."""
        offer, promised = node.info.allocatable if node.info else {}, self.promised.get(node, 0)
        return {
            name: offer.get(name, 0) - node.used.get(name, 0) - node.change_ahead.get(name, 0) - promised * amount
            for name, amount in self._shape.requests.items()
        }

    def _deficit(self, node: Node, going: list[Task]) -> Tally:
        free = self._free(node)
        for task in going:
            if task.node is node and task.state is not TaskState.RELEASING:
                add(free, task.shape.requests)
        requests = self._shape.requests
        return {name: amount - free.get(name, 0) for name, amount in requests.items() if amount > free.get(name, 0)}

    def _slots(self, node: Node) -> int:
        return min([free // self._shape.requests[name] for name, free in self._free(node).items()])
