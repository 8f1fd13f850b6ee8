"""Who may be evicted for a bid: the plugins' rules, combined."""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from pumice_scheduler.engine.bids import Bid, VictimRule, always
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.queues import Queue

Rules = Sequence[VictimRule]


class Judge:
    """A victim passes every binding rule, and all the rules of some tier."""

    def __init__(self, policy: Policy, binding: Rules, tiers: Sequence[Rules], spared: Container[Task]) -> None:
        self.binding, self.tiers = binding, tiers
        self._policy, self._spared = policy, spared
        self._binding, self._tiers = _Tests(binding), [_Tests(tier) for tier in tiers]

    def admits(self, queue: Queue) -> bool:
        """Whether any pod of the queue could be allowed."""
        return _all(self._binding.queue, queue) and any(_all(tier.queue, queue) for tier in self._tiers)

    def allows(self, task: Task) -> bool:
        if task in self._spared or not self._binding.pass_on(task):
            return False
        for tier in self._tiers:
            if tier.pass_on(task):
                return not self._policy.protects(task)
        return False

    def keeps_share(self, queue: Queue) -> bool:
        return all(rule.keeps_share(queue) for rule in self.binding)


def judges(policy: Policy, bid: Bid, own_rules: Rules, spared: Container[Task]) -> Iterator[Judge]:
    """Ever more lenient ones: a tier is asked only if those before it do not offer enough."""
    switch = "enableReclaimable" if bid.reclaims else "enablePreemptable"
    binding, tiers = list(own_rules), []
    for members in policy.tiers:
        offers = []
        for member in members:
            for rule in member.plugin.victim_rules(bid):
                if rule.binds:
                    binding.append(rule)
                elif bid.by_gang or member.switches.get(switch, True):
                    offers.append(rule)
        if offers:
            tiers.append(offers)
    for depth in range(len(tiers)):
        yield Judge(policy, binding, tiers[: depth + 1], spared)


class _Tests:
    """Only those that can fail, since they run for thousands of pods."""

    def __init__(self, rules: Rules) -> None:
        self.queue = [rule.queue for rule in rules if rule.queue is not always]
        self.job = [rule.job for rule in rules if rule.job is not always]
        self.task = [rule.task for rule in rules if rule.task is not always]

    def pass_on(self, task: Task) -> bool:
        job = task.job
        return _all(self.queue, job.in_queue) and _all(self.job, job) and _all(self.task, task)


def _all(tests: list[Callable[[Any], bool]], subject: object) -> bool:
    for test in tests:  # noqa: SIM110 - a generator would cost more than the tests do
        if not test(subject):
            return False
    return True
