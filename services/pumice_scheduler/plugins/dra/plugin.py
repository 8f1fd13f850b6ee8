"""Places pods where their ResourceClaims can be allocated. It is part of the predicates plugin."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.facts.dra import DeviceClassInfo, ResourceClaimInfo
from pumice_scheduler.engine.facts.dra_claims import Ask, ClaimSpec
from pumice_scheduler.engine.features import Feature
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.messages import Errand, Notice
from pumice_scheduler.engine.node_labels import everywhere, matching_terms
from pumice_scheduler.engine.nodes import Node, NodeView
from pumice_scheduler.engine.obstruction import Obstruction, Rank
from pumice_scheduler.engine.plugin import Plugin, Refusal
from pumice_scheduler.engine.queues import Queue
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.resources import Resources
from pumice_scheduler.engine.shapes import Shape
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import TaskState
from pumice_scheduler.plugins.dra.allocations import allocation_of
from pumice_scheduler.plugins.dra.demands import Demand, spec_wait, unreadable
from pumice_scheduler.plugins.dra.devices import Devices
from pumice_scheduler.plugins.dra.grants import ClaimChoice, ClaimGrant, ClaimsOff
from pumice_scheduler.plugins.dra.pod_claims import claims_to_place, find_claim
from pumice_scheduler.plugins.dra.pools import Use
from pumice_scheduler.plugins.dra.solver import GAVE_UP, Solution, solve
from pumice_scheduler.plugins.dra.sparing import asks_of, sparing
from pumice_scheduler.plugins.dra.strays import Strays
from pumice_scheduler.plugins.dra.usage import Usage
from pumice_scheduler.plugins.dra.victims import holders_to_remove

_MOST_CONSUMERS = 256
_GATE_IS_OFF = Wait(Feature.RESOURCE_CLAIMS.refusal, Code.UNSUPPORTED)


class ResourceClaims(Plugin):
    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        arguments.no_effect("predicate.DynamicResourceAllocationEnable", "the feature gate decides")
        arguments.no_effect("dynamicresources.filterTimeoutSeconds", "the search on a node is limited by its steps")
        self._evicts = arguments.boolean("dynamicresources.evictForClaims", False)
        self._devices, self._usage = Devices(state), Usage(state)
        self._inventory, self._ledger = self._devices.inventory, self._devices.ledger
        self._strays = Strays(state, self._ledger)
        self._supply = _Supply(state, arguments, self._devices)
        self._is_on = True
        self._asks: dict[Job, list[Ask]] = {}
        """For one cycle."""

    def parts(self) -> Iterable[Plugin]:
        return (self._supply,)

    def evaluates(self) -> Iterable[Feature]:
        return (Feature.RESOURCE_CLAIMS,)

    def hear(self, notice: Notice) -> None:
        self._is_on &= not isinstance(notice, ClaimsOff)

    def begin_cycle(self) -> None:
        self._asks.clear()
        self._devices.catch_up()
        self._usage.catch_up()

    def errands(self) -> Iterable[Errand]:
        return self._strays.errands() if self._is_on else ()

    def note_booking(self, task: Task, node: Node, times: int) -> None:
        if task.info.claims:
            self._ledger.book(task, times)
            self._usage.book(task, times)

    def queue_allocated(self, queue: Queue) -> Resources:
        return self._usage.of(queue)

    def traits(self, task: Task) -> Hashable:
        if not task.info.claims:
            return None
        self._devices.follow(task)
        claims = claims_to_place(self.state.catalog, task.info)
        if isinstance(claims, Wait) or not claims:
            return None
        for claim in claims:
            self._strays.suspect(claim)
        return Demand.of(task.info, claims)

    def pre_filter(self, task: Task) -> Wait | None:
        if not task.info.claims:
            return None
        claims = self._usable_claims(task)
        return claims if isinstance(claims, Wait) else None

    def spanning_filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        if (demand := shape.traits and shape.trait(self)) and isinstance(demand, Demand):
            self._ledger.settle()
            nodes.table.sync()
            specs, choices = self._split(demand)
            for choice in choices:
                yield Refusal(
                    "resourceclaim not available on the node", ~matching_terms(nodes, choice.allocation.terms)
                )
                if not choice.is_free_now:
                    yield Refusal("the devices of a shared claim are still being released", everywhere(nodes), True)
            if specs:
                yield from self._devices.as_things_are.refusals(specs, nodes, resolvable=True)

    def twins_interfere(self, shape: Shape) -> bool:
        return bool(shape.traits and shape.trait(self))

    def obstructs(self, shape: Shape) -> Obstruction | None:
        holders = self.holders(shape)
        return holders if self._evicts or not holders else partial(_if_leaving_anyway, holders)

    def holders(self, shape: Shape) -> Obstruction | None:
        """Of the devices that it needs, whether or not they may be evicted for that."""
        return partial(self._obstructing, demand) if (demand := shape.trait(self)) else None

    def grant(self, task: Task, node: Node, state: TaskState) -> ClaimGrant | None:
        if not task.info.claims:
            return None
        if isinstance(claims := self._usable_claims(task), Wait):
            return ClaimGrant({}, claims.message)
        self._ledger.settle()
        choices = {claim.key: choice for claim in claims if (choice := self._ledger.choice_for(claim))}
        fresh = [claim for claim in claims if claim.key not in choices]
        search = self._search([claim.spec for claim in fresh], task.job, node)
        solution = search(self._ledger.used)
        is_free_now = not isinstance(solution, str)
        if not is_free_now and state is TaskState.PIPELINED:
            solution = search(self._ledger.lasting)
        if isinstance(solution, str):
            return ClaimGrant({}, f"cannot allocate all claims ({solution})")
        classes = self.state.catalog[DeviceClassInfo].of("")
        for claim, picks in zip(fresh, solution, strict=True):
            choices[claim.key] = ClaimChoice(claim.uid, allocation_of(claim, picks, node.name, classes), is_free_now)
        if state is TaskState.ALLOCATED and not all(_serves(choice, node) for choice in choices.values()):
            return ClaimGrant({}, "resourceclaim not available on the node")
        return ClaimGrant(choices)

    def _search(self, specs: list[ClaimSpec], job: Job, node: Node) -> Callable[[Use], Solution | str]:
        if job not in self._asks:
            self._asks[job] = asks_of(self.state.catalog, job, self._supply.can_judge)
        own = {ask for spec in specs for ask in spec.asks}
        matches = partial(self._inventory.matches, self._inventory.reached_by(node))
        preferred = sparing(matches, [ask for ask in self._asks[job] if ask not in own])

        def search(used: Use) -> Solution | str:
            outcome = solve(specs, preferred, used)
            # The filter has searched in the slices' order, which may have taken fewer steps.
            return solve(specs, matches, used) if outcome == GAVE_UP else outcome

        return search

    def _usable_claims(self, task: Task) -> list[ResourceClaimInfo] | Wait:
        catalog = self.state.catalog
        if wait := unreadable(catalog) if self._is_on else _GATE_IS_OFF:
            return wait
        claims = claims_to_place(catalog, task.info)
        for claim in () if isinstance(claims, Wait) else claims:
            if wait := self._crowding(claim, task):
                return wait
            subject = f'resourceclaim "{claim.key.name}"'
            if not claim.allocation and (wait := spec_wait(catalog, claim.spec, subject, self._inventory.device_count)):
                return wait
        return claims

    def _crowding(self, claim: ResourceClaimInfo, task: Task) -> Wait | None:
        uids = {each.uid for each in claim.consumers} | {each.info.uid for each in self._ledger.users(claim.key)}
        if len(uids) < _MOST_CONSUMERS or task.info.uid in uids:
            return None
        message = f'resourceclaim "{claim.key.name}" is in use by {_MOST_CONSUMERS} pods, the most that it can have'
        return Wait(message, ends_on=Change.ROOM)

    def _split(self, demand: Demand) -> tuple[tuple[ClaimSpec, ...], list[ClaimChoice]]:
        """The claims that still need devices, and what the others have."""
        specs, choices = list(demand.own), []
        for claim in filter(None, (find_claim(self.state.catalog, key) for key in demand.named)):
            if choice := self._ledger.choice_for(claim):
                choices.append(choice)
            else:
                specs.append(claim.spec)
        return tuple(each for each in specs if self._supply.can_judge(each)), choices

    def _obstructing(self, demand: Demand, node: Node, rank: Rank) -> list[Task] | None:
        self._ledger.settle()
        return holders_to_remove(self._inventory, self._ledger, self._split(demand)[0], node, rank)


class _Supply(Plugin):
    """Rules out the nodes that would lack the devices even if they were empty, so admission and eviction know."""

    def __init__(self, state: State, arguments: Arguments, devices: Devices) -> None:
        super().__init__(state, arguments)
        self._devices = devices

    def can_judge(self, spec: ClaimSpec) -> bool:
        """Filters are also asked about pods that `pre_filter` has refused, whose selectors must not be run."""
        return spec_wait(self.state.catalog, spec, "", self._devices.inventory.device_count) is None

    def traits(self, task: Task) -> Hashable:
        if not task.info.claims:
            return None
        claims = claims_to_place(self.state.catalog, task.info)
        return None if isinstance(claims, Wait) else tuple(each.spec for each in claims if not each.allocation) or None

    def filter(self, shape: Shape, nodes: NodeView) -> Iterable[Refusal]:
        specs = shape.traits and shape.trait(self)
        if specs and all(map(self.can_judge, specs)):
            return self._devices.if_all_were_free.refusals(specs, nodes, resolvable=False)
        return ()


def _if_leaving_anyway(holders: Obstruction, node: Node, rank: Rank) -> list[Task] | None:
    return holders(node, lambda task: rank(task) if task.state is TaskState.RELEASING else None)


def _serves(choice: ClaimChoice, node: Node) -> bool:
    terms, labels = choice.allocation.terms, node.info.labels if node.info else {}
    return choice.is_free_now and (terms is None or any(term.matches(labels, node.name) for term in terms))
