"""Reads sharding.yaml and --scheduler-configs."""

import re
from collections import Counter
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from pumice.api.fields import DNS_SUBDOMAIN
from pumice.api.objects import JsonObject
from pumice_controllers.settings import Seconds, Section, read_section, read_yaml, unknown_keys

FILE = "sharding.yaml"
DEFAULT_SCHEDULERS = "volcano:volcano:0.0:0.6:false:2:100,agent-scheduler:agent:0.7:1.0:true:2:100"
_FLAG_FIELDS = ("name", "type", "cpuUtilizationMin", "cpuUtilizationMax", "preferWarmupNodes", "minNodes", "maxNodes")

_Text = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, int) else value)]


class AllocationRate(Section):
    lowest: float = Field(0, alias="minCPUUtil", ge=0, le=1)
    highest: float = Field(0, alias="maxCPUUtil", ge=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lowest > self.highest:
            raise ValueError(f"the least CPU use, {self.lowest:g}, is above the most, {self.highest:g}")
        return self


class Warmup(Section):
    warmup_label: str = "node.volcano.sh/warmup"
    warmup_label_value: _Text = "true"


class NodeLimit(Section):
    min_nodes: int = Field(0, ge=0)
    max_nodes: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if 0 < self.max_nodes < self.min_nodes:
            raise ValueError(f"minNodes, {self.min_nodes}, is above maxNodes, {self.max_nodes}")
        return self


Policy = AllocationRate | Warmup | NodeLimit
_POLICIES: dict[str, type[Policy]] = {"allocation-rate": AllocationRate, "warmup": Warmup, "node-limit": NodeLimit}


class Scheduler(NamedTuple):
    name: str
    policies: tuple[tuple[Policy, float], ...] = ()
    """Each with its weight."""


class Settings(NamedTuple):
    schedulers: tuple[Scheduler, ...]
    period: float
    follow_nodes: bool

    @property
    def policies(self) -> list[Policy]:
        return [policy for scheduler in self.schedulers for policy, _ in scheduler.policies]


class _PolicyEntry(Section):
    name: str
    weight: float = Field(1, ge=0)
    arguments: dict[str, Any] = Field(default_factory=dict)


class _SchedulerEntry(Section):
    name: str
    type: str = ""
    policies: tuple[_PolicyEntry, ...] = ()
    cpu_utilization_min: float | None = None
    cpu_utilization_max: float | None = None
    prefer_warmup_nodes: bool = False
    min_nodes: int | None = None
    max_nodes: int | None = None


class _File(Section):
    scheduler_configs: tuple[_SchedulerEntry, ...] = Field(min_length=1)
    shard_sync_period: Seconds = 0
    enable_node_event_trigger: bool | None = None


def parse_file(text: str, flags: Settings) -> tuple[Settings, list[str]] | None:
    """The settings and what in them has no effect, or None if the text is empty. Raises ValueError."""
    if (raw := read_yaml(text)) is None:
        return None
    file = read_section(_File, raw)
    notes = list(unknown_keys(file))
    follow_nodes = flags.follow_nodes if file.enable_node_event_trigger is None else file.enable_node_event_trigger
    schedulers = _schedulers(file.scheduler_configs, notes)
    return Settings(schedulers, file.shard_sync_period or flags.period, follow_nodes), notes


def parse_flag(text: str) -> tuple[Scheduler, ...]:
    """Raises ValueError."""
    entries = []
    for item in filter(None, map(str.strip, text.split(","))):
        if len(fields := item.split(":")) != len(_FLAG_FIELDS):
            raise ValueError(f"{item!r} is not name:type:minUtil:maxUtil:warmup:minNodes:maxNodes")
        entries.append(read_section(_SchedulerEntry, dict(zip(_FLAG_FIELDS, fields, strict=True)), fields[0]))
    if not entries:
        raise ValueError("it names no scheduler")
    return _schedulers(tuple(entries), [])


def _schedulers(entries: tuple[_SchedulerEntry, ...], notes: list[str]) -> tuple[Scheduler, ...]:
    for name, uses in Counter(entry.name for entry in entries).items():
        if len(name) > 253 or not re.fullmatch(DNS_SUBDOMAIN, name):
            raise ValueError(f"{name[:60]!r} cannot name a NodeShard; use lower-case letters, digits, - and .")
        if uses > 1:
            raise ValueError(f"the scheduler {name} is listed {uses} times")
    return tuple(Scheduler(entry.name, _policies(entry, notes)) for entry in entries)


def _policies(entry: _SchedulerEntry, notes: list[str]) -> tuple[tuple[Policy, float], ...]:
    chosen = [(policy.name, policy.arguments, policy.weight or 1) for policy in entry.policies]
    for name, arguments in _older_forms(entry).items():
        if any(policy.name == name for policy in entry.policies):
            notes.append(f"{entry.name} has the policy {name}, so the older keys for it have no effect")
        else:
            chosen.append((name, arguments, 1))
    policies = []
    for name, arguments, weight in chosen:
        if name not in _POLICIES:
            raise ValueError(f"{entry.name}: there is no policy {name[:40]!r}, only {', '.join(_POLICIES)}")
        policy: Policy = read_section(_POLICIES[name], arguments, entry.name, name)
        notes += unknown_keys(policy, entry.name, name)
        policies.append((policy, weight))
    return tuple(policies)


def _older_forms(entry: _SchedulerEntry) -> dict[str, JsonObject]:
    forms: dict[str, JsonObject] = {}
    if (entry.cpu_utilization_min, entry.cpu_utilization_max) != (None, None):
        forms["allocation-rate"] = {"minCPUUtil": entry.cpu_utilization_min, "maxCPUUtil": entry.cpu_utilization_max}
    if entry.prefer_warmup_nodes:
        forms["warmup"] = {}
    if (entry.min_nodes, entry.max_nodes) != (None, None):
        forms["node-limit"] = {"minNodes": entry.min_nodes, "maxNodes": entry.max_nodes}
    return forms
