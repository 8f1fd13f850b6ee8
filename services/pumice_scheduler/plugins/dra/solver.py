"""Chooses devices for all of a pod's claims at once, by backtracking: the first choice in order that works."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from pumice_scheduler.engine.facts.dra_claims import MOST_DEVICES, Ask, ClaimSpec, Constraint
from pumice_scheduler.plugins.dra.pools import Matches, Option, Stock, Use

MOST_STEPS = 50_000
"""For one node. A step is one look at a device. It is no time limit, so that equal input gives equal output."""
GAVE_UP = "the search for a combination of devices was given up as too long"


class Pick(NamedTuple):
    ask: Ask
    option: Option


Solution = list[list[Pick]]
"""By claim."""


class _Choice(NamedTuple):
    claim: int
    ask: Ask
    options: list[Option]
    needed: int
    rules: list[tuple[Constraint, list[Hashable]]]
    """Each with the values of the devices that it has been applied to."""


class _OutOfSteps(Exception):
    pass


def solve(
    specs: Sequence[ClaimSpec], matches: Callable[[Ask], Matches], used: Use, steps: int = MOST_STEPS
) -> Solution | str:
    """Or else why there is none."""
    requests: list[list[_Choice]] = []
    for claim, spec in enumerate(specs):
        rules: list[tuple[Constraint, list[Hashable]]] = [(each, []) for each in spec.constraints]
        for alternatives in spec.requests:
            tried = [_choice(claim, ask, matches(ask), used, rules) for ask in alternatives]
            if not (choices := [each for each in tried if isinstance(each, _Choice)]):
                return str(tried[-1])
            requests.append(choices)
    search = _Search(requests, len(specs), used, steps)
    try:
        return search.picks if search.serve(0) else "no combination of devices meets all requests and constraints"
    except (_OutOfSteps, RecursionError):
        return GAVE_UP


def _choice(
    claim: int, ask: Ask, matches: Matches, used: Use, rules: list[tuple[Constraint, list[Hashable]]]
) -> _Choice | str:
    free = [option for option in matches.options if option.is_free(used)]
    count = ask.count or max(1, len(matches.options))
    if len(free) >= count and (ask.count or not matches.remark) and count <= MOST_DEVICES:
        return _Choice(claim, ask, free, count, [each for each in rules if ask.is_among(each[0].requests)])
    wanted = f"request {ask.name} needs {ask.count or 'all devices'} of class {ask.device_class}"
    if count > MOST_DEVICES:
        return f"{wanted}, and a claim holds at most {MOST_DEVICES}"
    found = f"{len(free)} of {len(matches.options)} that match are free" if matches.options else "none matches"
    return f"{wanted}: {found}; {matches.remark}" if matches.remark else f"{wanted}: {found}"


class _Search:
    def __init__(self, requests: list[list[_Choice]], claims: int, used: Use, steps: int) -> None:
        self._requests, self._used, self._steps = requests, used, steps
        self.picks: Solution = [[] for _ in range(claims)]
        self._drawn: Counter[Stock] = Counter()
        self._roles: dict[Stock, list[Hashable]] = {}

    def serve(self, request: int) -> bool:
        if request == len(self._requests):
            return True
        for choice in self._requests[request]:
            has_room = len(self.picks[choice.claim]) + choice.needed <= MOST_DEVICES
            if has_room and self._pick(request, choice, 0, choice.needed):
                return True
        return False

    def _pick(self, request: int, choice: _Choice, start: int, lacking: int) -> bool:
        if not lacking:
            return self.serve(request + 1)
        failed: set[Hashable] = set()
        for position in range(start, len(choice.options) - lacking + 1):
            option = choice.options[position]
            self._steps -= 1
            if self._steps < 0:
                raise _OutOfSteps
            if not self._suits(choice, option) or (failed and self._likeness(option) in failed):
                continue
            self._take(choice, option)
            if self._pick(request, choice, position + 1, lacking - 1):
                return True
            self._put_back(choice, option)
            failed.add(self._likeness(option))
        return False

    def _suits(self, choice: _Choice, option: Option) -> bool:
        for stock, amount, limit in option.draws:
            if self._used.get(stock, 0) + self._drawn.get(stock, 0) + amount > limit:
                return False
        for constraint, values in choice.rules:
            if (value := _value(option, constraint)) is None:
                return False
            if values and (value in values) == constraint.is_distinct:
                return False
        # Access for an administrator uses nothing up, but a claim still names a device only once.
        return option.share is not None or all(
            pick.option.device is not option.device for pick in self.picks[choice.claim]
        )

    def _take(self, choice: _Choice, option: Option) -> None:
        self.picks[choice.claim].append(Pick(choice.ask, option))
        for stock, amount, _ in option.draws:
            self._drawn[stock] += amount
        for constraint, values in choice.rules:
            values.append(_value(option, constraint))

    def _put_back(self, choice: _Choice, option: Option) -> None:
        self.picks[choice.claim].pop()
        for stock, amount, _ in option.draws:
            self._drawn[stock] -= amount
        for _, values in choice.rules:
            values.pop()

    def _likeness(self, option: Option) -> Hashable:
        """Equal for free devices that nothing here tells apart: where one has failed, the others would."""
        if len(option.draws) != 1 or option.share is not None:
            return option.device.id
        if not self._roles:
            choices = (choice for choices in self._requests for choice in choices)
            for number, choice in enumerate(choices):
                for each in choice.options:
                    role = number, *(_value(each, constraint) for constraint, _ in choice.rules)
                    self._roles.setdefault(each.device.id, []).append(role if each.draws else each.device.id)
        return tuple(self._roles[option.device.id])


def _value(option: Option, constraint: Constraint) -> tuple[object, ...] | None:
    """With its type, since True equals 1."""
    value = option.device.attributes.get(constraint.attribute)
    return None if value is None else (type(value), value)
