"""How many pods may still go in this pass: of each gang, budget and Job, and under the policy's limits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from pumice.api.objects import Key
from pumice_controllers.descheduler.owners import BATCH_JOB
from pumice_controllers.descheduler.pods import Pod
from pumice_controllers.descheduler.policy import Limits
from pumice_controllers.descheduler.snapshot import BySelector, Snapshot
from pumice_controllers.descheduler.spared import Spared
from pumice_controllers.descheduler.views import Budget, Group


class _Allowance(NamedTuple):
    reason: Spared
    subject: Hashable
    pods: int


class Allowances:
    def __init__(self, snapshot: Snapshot, limits: Limits, unreplaced: Collection[str]) -> None:
        """`unreplaced` are the workloads that an earlier move has left short of a pod."""
        self._snapshot, self._limits = snapshot, limits
        self._depleted = {pod.group for pod in snapshot.pods if pod.deleting or pod.workload in unreplaced}
        by_namespace: defaultdict[str, list[Budget]] = defaultdict(list)
        for budget in snapshot.budgets or ():
            by_namespace[budget.key.namespace].append(budget)
        self._budgets = {
            name: BySelector((each.selector, each) for each in some) for name, some in by_namespace.items()
        }
        self._running: dict[Key, Counter[Hashable]] = {}
        self._spent: Counter[_Allowance] = Counter()

    def refusal(self, pods: Sequence[Pod]) -> Spared | None:
        """Why these pods cannot go together."""
        for allowance, count in self._charges(pods).items():
            if self._spent[allowance] + count > allowance.pods:
                return allowance.reason
        return None

    def spend(self, pods: Sequence[Pod]) -> None:
        self._spent.update(self._charges(pods))

    def _charges(self, pods: Sequence[Pod]) -> Counter[_Allowance]:
        charges: Counter[_Allowance] = Counter()
        leaving = Counter(pod.group for pod in pods)
        for pod in pods:
            group = self._snapshot.groups.get(pod.group) if pod.group else None
            if group and not self._goes_whole(group, leaving[group.key]):
                charges.update(self._of_gang(pod, group))
            charges.update(self._of_others(pod))
        return charges

    def _goes_whole(self, group: Group, leaving: int) -> bool:
        """Then no member is left without its peers. What is left of a larger group is not a whole."""
        is_all = len(self._snapshot.in_group[group.key]) == leaving >= group.spec.min_member
        return is_all and group.key not in self._depleted

    def _of_gang(self, pod: Pod, group: Group) -> Iterator[_Allowance]:
        if group.key not in self._running:
            members = (each for each in self._snapshot.in_group[group.key] if each.serves)
            self._running[group.key] = Counter(part for each in members for part, _ in _parts(each, group))
        for part, minimum in _parts(pod, group):
            yield _Allowance(Spared.GANG, (group.key, part), self._running[group.key][part] - minimum)

    def _of_others(self, pod: Pod) -> Iterator[_Allowance]:
        namespace, limits = pod.key.namespace, self._limits
        if self._snapshot.budgets is None:
            yield _Allowance(Spared.UNREADABLE, None, 0)
        budgets = self._budgets[namespace].selecting(pod.labels) if namespace in self._budgets else []
        if len(budgets) > 1:  # the Eviction API refuses such a pod
            yield _Allowance(Spared.BUDGET, None, 0)
        yield from (_Allowance(Spared.BUDGET, budget.key, budget.allowed) for budget in budgets)
        if pod.owner and pod.owner.kind == BATCH_JOB:
            job = self._snapshot.batch_jobs.get(Key(namespace, pod.owner.name))
            if job and job.losses is not None:
                yield _Allowance(Spared.JOB_POLICY, job.uid, job.losses)
        subjects = ("node", pod.node), ("namespace", namespace), "total"
        for subject, most in zip(subjects, limits, strict=True):
            if most is not None:
                yield _Allowance(Spared.LIMIT, subject, most)


def _parts(pod: Pod, group: Group) -> Iterator[tuple[Hashable, int]]:
    """Each part of the gang that the pod is in, with its minimum. No subgroup is torn, however many are whole."""
    yield None, group.spec.min_member
    if minimum := group.role_minimums.get(pod.role):
        yield pod.role, minimum
    for position, policy in enumerate(group.spec.sub_group_policy):
        values = tuple(pod.labels.get(key, "") for key in policy.match_label_keys)
        if all(values) and (policy.label_selector is None or policy.label_selector.matches(pod.labels)):
            yield (position, values), policy.sub_group_size
            return
