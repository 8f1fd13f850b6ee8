"""What a pod's cgroups should hold. It reads them, and writes nothing."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pumice.api.colocation import MemoryQos
from pumice_agent.cgroups.knobs import UNLIMITED, Knob, Knobs, batch_weight, kubelet_weight, quota_of
from pumice_agent.cgroups.layout import Cgroup
from pumice_agent.features import Feature, Features
from pumice_agent.problems import Problem, Problems
from pumice_agent.views import BEST_EFFORT, Demand, PodView, memory_ratios

OFFLINE_NETWORK_CLASS = 2**32 - 1


@dataclass(frozen=True)
class Intent:
    on: Features
    marks: Features
    """Those that the Node holds."""
    class_quota: int | None = UNLIMITED
    """Of the besteffort class. None leaves it as it is, for want of a measurement."""
    offline_quota: int = UNLIMITED
    """What interference holds offline work to."""
    spares_class: bool = False
    """Whether that goes on the besteffort class's offline pods one by one, and not on the class."""
    pinned: bool = False
    """Whether the kubelet's CPU manager moves containers between CPUs."""


@dataclass
class History:
    """What the agent remembers of a pod for as long as it runs."""

    features: set[Feature] = field(default_factory=set)
    """Those that the pod's annotations brought upon it, to be undone when these go."""
    weights: dict[tuple[Cgroup, int], int] = field(default_factory=dict)
    """As the kubelet had set them, by cgroup and request: a resize makes them stale."""


class Change(NamedTuple):
    cgroup: Cgroup
    knob: Knob
    value: int
    mark: Feature
    pod: PodView | None
    undo: bool = False


class _Part(NamedTuple):
    cgroup: Cgroup
    native: Demand
    batch: Demand
    is_pod: bool = False


class PodPlan:
    """`features` are those that the pod's annotations bring upon it now."""

    def __init__(self, pod: PodView, intent: Intent, knobs: Knobs, history: History) -> None:
        self.changes: dict[tuple[Cgroup, Knob], Change] = {}
        self.features: set[Feature] = set()
        self.problems = Problems()
        self._pod, self._intent, self._knobs, self._history = pod, intent, knobs, history
        self._enforced = Feature.RESOURCES in intent.on and pod.level.batch_resources_enforced
        self._plan_resources()
        self._plan_quotas()
        self._plan_burst()
        self._plan_cpu_level()
        self._plan_memory_level()
        self._plan_memory_ratios()
        self._plan_network_class()

    @cached_property
    def _parts(self) -> list[_Part]:
        """The pod's own cgroup and its containers'. A pod that no feature concerns is never looked for."""
        pod, tree, parts = self._pod, self._knobs.tree, []
        with self.problems.noting(pod):
            own = tree.layout.of_pod(pod.qos_class, pod.uid)
            parts.append(_Part(own, pod.native, pod.batch, is_pod=True))
            for container in pod.containers if tree.exists(own) else ():
                with self.problems.noting(pod):
                    if container.id:
                        parts.append(_Part(tree.find_container(own, container.id), container.native, container.batch))
        return parts

    def _plan_resources(self) -> None:
        for part in self._parts if any(self._pod.batch) and self._concerns(Feature.RESOURCES) else ():
            if part.batch.cpu_request:
                weight = batch_weight(part.batch.cpu_request, self._knobs.version)
                self._enforce(part, Knob.WEIGHT, weight, self._kubelet_weight(part))
            if part.batch.memory_limit:
                limit = min(part.batch.memory_limit, UNLIMITED)
                self._enforce(part, Knob.MEMORY_LIMIT, limit, part.native.memory_limit or UNLIMITED)

    def _enforce(self, part: _Part, knob: Knob, batch: int, native: int) -> None:
        if self._enforced and self._pod.ready:
            self._set(part, knob, batch, Feature.RESOURCES)
        elif not self._enforced and self._may_hold(part, knob, batch):
            self._undo(part, knob, native, Feature.RESOURCES)

    def _may_hold(self, part: _Part, knob: Knob, batch: int) -> bool:
        """Any other value is not the agent's to undo. A file that cannot be read keeps its mark, to be tried again."""
        found = self._get(part, knob)
        return found is None or knob.holds(found, batch)

    def _plan_quotas(self) -> None:
        """Cgroup v1 refuses a quota below that of any descendant, so there a throttle goes all the way down."""
        pod, intent, is_v1 = self._pod, self._intent, self._knobs.version == 1
        in_class, mark = pod.qos_class == BEST_EFFORT, Feature.INTERFERENCE
        exposed = pod.level.offline and (intent.spares_class or not in_class)
        held = self._applies(mark, exposed and mark in intent.marks and intent.offline_quota < UNLIMITED)
        released = not held and self._may_have_applied(mark, annotated=False)
        ceiling = (intent.class_quota or UNLIMITED) if in_class and is_v1 else UNLIMITED
        has_batch_limit = any(container.batch.cpu_limit for container in pod.containers)
        if not (held or released or (has_batch_limit and self._concerns(Feature.RESOURCES))):
            return
        for part in self._parts:
            native, batch = (
                quota_of(cpu) if cpu else UNLIMITED for cpu in (part.native.cpu_limit, part.batch.cpu_limit)
            )
            enforced = self._enforced and Feature.RESOURCES in intent.marks and batch < UNLIMITED
            own = batch if enforced else native
            can_be_held = part.is_pod or (is_v1 and own < UNLIMITED)
            if held and can_be_held:
                self._set(part, Knob.QUOTA, min(own, intent.offline_quota, ceiling), mark)
            elif enforced:
                if pod.ready or self._get(part, Knob.QUOTA) not in (native, None):
                    self._set(part, Knob.QUOTA, min(batch, ceiling), Feature.RESOURCES)
            elif released and can_be_held and (self._get(part, Knob.QUOTA) or 0) < native:
                self._undo(part, Knob.QUOTA, native, mark)
            elif batch < UNLIMITED and (in_class or self._may_hold(part, Knob.QUOTA, batch)):
                self._undo(part, Knob.QUOTA, native, Feature.RESOURCES)

    def _plan_burst(self) -> None:
        mark, annotated = Feature.CPU_BURST, self._pod.burst is not None
        if self._applies(mark, annotated):
            self._plan_own_burst()
        elif self._may_have_applied(mark, annotated):
            for part in self._parts:
                self._undo(part, Knob.BURST, 0, mark)
        else:
            # Whoever set it, the kernel refuses a quota below the burst.
            for part in self._parts if self.changes else ():
                quota = self.changes.get((part.cgroup, Knob.QUOTA))
                if quota and (self._get(part, Knob.BURST) or 0) > quota.value:
                    self._set(part, Knob.BURST, quota.value, quota.mark)

    def _plan_own_burst(self) -> None:
        total = 0
        for part in reversed(self._parts):  # the pod's own comes last
            planned = self.changes.get((part.cgroup, Knob.QUOTA))
            comes_now = planned and planned.mark in self._intent.marks
            quota = planned.value if planned and comes_now else self._get(part, Knob.QUOTA, needed=True)
            if quota is not None:
                asked = total if part.is_pod else self._pod.burst or quota
                burst = min(asked, quota) if quota < UNLIMITED else 0
                total += burst
                if (burst and self._pod.ready) or self._get(part, Knob.BURST):
                    self._set(part, Knob.BURST, burst, Feature.CPU_BURST)

    def _plan_cpu_level(self) -> None:
        on = Feature.CPU_QOS in self._intent.on
        for part in self._parts if self._concerns(Feature.CPU_QOS) else ():
            if self._knobs.has(part.cgroup, Knob.CPU_LEVEL):
                self._level(part, Knob.CPU_LEVEL, self._pod.level.cpu, Feature.CPU_QOS)
                continue
            # When a runtime moves a container to other CPUs it writes the weight too, and would fail if that is idle.
            is_idle = on and self._pod.level.offline and (part.is_pod or not self._intent.pinned)
            was_idle = self._get(part, Knob.IDLE) == 1
            self._level(part, Knob.IDLE, int(is_idle), Feature.CPU_QOS)
            if is_idle and not was_idle:
                self._kubelet_weight(part)
            elif was_idle and (is_idle or (part.cgroup, Knob.IDLE) not in self.changes):
                # An idle cgroup takes no weight.
                self.changes.pop((part.cgroup, Knob.WEIGHT), None)
            elif was_idle:
                # When it stops being idle, the kernel gives it the default weight, not its former one.
                request = self._enforced and part.batch.cpu_request
                weight = batch_weight(request, self._knobs.version) if request else self._kubelet_weight(part)
                self._undo(part, Knob.WEIGHT, weight, Feature.CPU_QOS)

    def _plan_memory_level(self) -> None:
        for part in self._parts if self._concerns(Feature.MEMORY_QOS) else ():
            self._level(part, Knob.MEMORY_LEVEL, self._pod.level.memory, Feature.MEMORY_QOS)

    def _plan_network_class(self) -> None:
        if self._pod.has_bandwidth_limit and Feature.NETWORK_QOS in self._intent.on:
            message = "Network QoS skips this pod, since it has a bandwidth annotation of its own"
            self.problems.append(Problem(self._pod, message, "NetworkQoSSkipped"))
        elif self._knobs.version == 1 and self._concerns(Feature.NETWORK_QOS):
            value = OFFLINE_NETWORK_CLASS if self._pod.level.offline else 0
            for part in self._parts:
                if self._knobs.has(part.cgroup, Knob.NETWORK_CLASS):
                    self._level(part, Knob.NETWORK_CLASS, value, Feature.NETWORK_QOS)

    def _plan_memory_ratios(self) -> None:
        pod, mark, annotated = self._pod, Feature.MEMORY_QOS_V2, self._pod.memory_config is not None
        wanted = self._applies(mark, annotated)
        if not (pod.ready if wanted else self._may_have_applied(mark, annotated)):
            return
        try:
            ratios = memory_ratios(pod.memory_config or "") if wanted else MemoryQos()
        except ValueError as error:
            self.problems.append(Problem(pod, str(error), "ColocationConfigParseFailed"))
            return
        for part in self._parts[1:]:
            batch = part.batch if pod.level.batch_resources_enforced else Demand()
            limit = batch.memory_limit or part.native.memory_limit
            request = batch.memory_request or part.native.memory_request
            high = limit * ratios.high_ratio // 100 if limit and ratios.high_ratio < 100 else UNLIMITED
            for knob, value in (
                (Knob.MEMORY_HIGH, high),
                (Knob.MEMORY_LOW, request * ratios.low_ratio // 100),
                (Knob.MEMORY_MIN, request * ratios.min_ratio // 100),
            ):
                (self._set if wanted else self._undo)(part, knob, min(value, UNLIMITED), mark)

    def _level(self, part: _Part, knob: Knob, value: int, feature: Feature) -> None:
        if feature not in self._intent.on:
            self._undo(part, knob, 0, feature)
        elif self._pod.ready:
            self._set(part, knob, value, feature)

    def _concerns(self, feature: Feature) -> bool:
        return feature in self._intent.on or feature in self._intent.marks

    def _applies(self, feature: Feature, annotated: bool) -> bool:
        if annotated and feature in self._intent.on:
            self.features.add(feature)
        return feature in self.features

    def _may_have_applied(self, feature: Feature, annotated: bool) -> bool:
        return feature in self._intent.marks and (annotated or feature in self._history.features)

    def _kubelet_weight(self, part: _Part) -> int:
        """As first seen if it was, since runtimes differ in how they turn shares into a v2 weight."""
        version, weights, name = self._knobs.version, self._history.weights, (part.cgroup, part.native.cpu_request)
        if name not in weights and not self._get(part, Knob.IDLE):
            found = self._get(part, Knob.WEIGHT)
            if found and not (part.batch.cpu_request and found == batch_weight(part.batch.cpu_request, version)):
                weights[name] = found
        return weights.get(name) or kubelet_weight(part.native.cpu_request, version)

    def _get(self, part: _Part, knob: Knob, *, needed: bool = False) -> int | None:
        with self.problems.noting(self._pod, may_be_missing=not needed):
            return self._knobs.get(part.cgroup, knob)
        return None

    def _set(self, part: _Part, knob: Knob, value: int, mark: Feature) -> None:
        self.changes[part.cgroup, knob] = Change(part.cgroup, knob, value, mark, self._pod)

    def _undo(self, part: _Part, knob: Knob, value: int, mark: Feature) -> None:
        if mark in self._intent.marks:
            self.changes[part.cgroup, knob] = Change(part.cgroup, knob, value, mark, self._pod, undo=True)
