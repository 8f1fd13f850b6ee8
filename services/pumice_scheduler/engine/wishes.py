"""What a job may ask for that only certain plugins do. Unlike a Feature, it is no reason to keep the job waiting."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pumice.api import keys
from pumice.api.objects import Key
from pumice_scheduler.engine.facts.shards import sharding_in
from pumice_scheduler.engine.group_info import GroupInfo
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.messages import Errand
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.task_states import ACTIVE


@dataclass(frozen=True, slots=True)
class Unhonoured(Errand):
    group: Key
    uid: str
    message: str


class Fussy(ABC):
    """A plugin that may be unable to do what a job asks of it."""

    @abstractmethod
    def complaint(self, job: Job) -> str | None: ...


class Wish(NamedTuple):
    what: str
    plugin: str
    switch: str = ""
    """The plugin does not honour it with this switch off."""
    of_group: Callable[[GroupInfo], object] | None = None
    of_pod: Callable[[PodInfo], object] | None = None

    def is_honoured(self, policy: Policy) -> bool:
        return any(each.name == self.plugin and each.switches.get(self.switch, True) for each in policy.members)

    def note(self, policy: Policy) -> str:
        is_listed = any(each.name == self.plugin for each in policy.members)
        return f"{self.what} needs the plugin {self.plugin}" + (f" with {self.switch} on" if is_listed else "")


def _annotated(*prefixes: str) -> Callable[[GroupInfo], bool]:
    return lambda group: any(text and name.startswith(prefixes) for name, text in group.hints.items())


def _has_numa_policy(pod: PodInfo) -> bool:
    return pod.annotations.get(keys.NUMA_TOPOLOGY_POLICY, "") not in ("", "none")


def _has_rules(pod: PodInfo) -> bool:
    shape = pod.shape
    return bool(shape.rules.selector or shape.rules.required or shape.host_ports or shape.demands or shape.volumes)


def _has_preferences(pod: PodInfo) -> bool:
    return bool(pod.shape.rules.preferred or (pod.ties and (pod.ties.preferences or pod.ties.soft_spreads)))


_FILTERS, _SCORES, _DOMAINS = "enablePredicate", "enableNodeOrder", "enabledHyperNodeGradient"
WISHES = (
    Wish("task topology", "task-topology", _SCORES, _annotated("volcano.sh/task-topology-")),
    Wish("a NUMA policy", "numa-aware", _FILTERS, of_pod=_has_numa_policy),
    Wish("a soft network topology", "network-topology-aware", _DOMAINS, lambda group: group.wants_soft_topology),
    Wish("starting as a gang", "gang", "enableJobReady", lambda group: group.min_member > 1 or group.subgroup_rules),
    Wish("a priority class", "priority", "", lambda group: group.priority_class),
    Wish("an SLA waiting time", "sla", "", _annotated(keys.SLA_WAITING_TIME, keys.BARE_SLA_WAITING_TIME)),
    Wish("a revocable zone", "tdm", "", _annotated(keys.REVOCABLE_ZONE)),
    Wish("a job disruption budget", "tdm", "", _annotated(keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE)),
    Wish("a cooldown time", "cdp", of_pod=lambda pod: pod.hints.cooldown),
    Wish("a scoring strategy", "resource-strategy-fit", _SCORES, of_pod=lambda pod: pod.hints.scoring_type),
    Wish("a selector, affinity, spread, host port or volume", "predicates", _FILTERS, of_pod=_has_rules),
    Wish("a preferred affinity or spread", "nodeorder", _SCORES, of_pod=_has_preferences),
)


class Warnings:
    """Tells each job of each such thing once, and of all that are known at the time together."""

    def __init__(self) -> None:
        self._told: dict[Key, tuple[str, set[str]]] = {}
        self._policy: Policy | None = None
        self._unhonoured: list[Wish] = []
        self._fussy: list[Fussy] = []

    def review(self, state: State, policy: Policy, job: Job) -> Unhonoured | None:
        if job.info is None:
            self._told.pop(job.key, None)
            return None
        if not (_is_time_to_tell(state, job) and (notes := dict.fromkeys(self._notes(state, policy, job)))):
            return None
        uid, told = self._told.get(job.key, ("", set()))
        told = told if uid == job.info.uid else set()
        if not (news := [note for note in notes if note not in told]):
            return None
        self._told[job.key] = job.info.uid, told.union(news)
        return Unhonoured(job.key, job.info.uid, f"The scheduler cannot do all that the job asks: {'; '.join(news)}")

    def _notes(self, state: State, policy: Policy, job: Job) -> Iterator[str]:
        if policy is not self._policy:
            self._policy, self._unhonoured = policy, [wish for wish in WISHES if not wish.is_honoured(policy)]
            self._fussy = [member.plugin for member in policy.members if isinstance(member.plugin, Fussy)]
        infos = (task.info for task in job.tasks)
        pods = {(pod.shape, id(pod.hints), id(pod.annotations), id(pod.ties)): pod for pod in infos}.values()
        for wish in self._unhonoured:
            if (wish.of_group and wish.of_group(job.spec)) or (wish.of_pod and any(map(wish.of_pod, pods))):
                yield wish.note(policy)
        for feature in (feature for pod in pods for feature in pod.shape.features if feature not in state.evaluated):
            yield "{} needs {}".format(*feature.value)
        yield from filter(None, (plugin.complaint(job) for plugin in self._fussy))


def _is_time_to_tell(state: State, job: Job) -> bool:
    sharding = sharding_in(state.catalog)
    if sharding and not any(task.info.scheduler in sharding.scheduler_names for task in job.tasks):
        return False
    if job.tasks:
        return bool(job.unplaced or job.count(ACTIVE))
    # Its owner is about to create the pods, which may ask for more.
    return not (job.admitted and job.spec.owned)
