"""Reads a DeschedulerPolicy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from pumice.api.documents import decode
from pumice.api.selectors import LabelSelector
from pumice.usage.settings import KEYS, PROMETHEUS
from pumice_controllers.descheduler.arguments import (
    EVERYTHING,
    EvictorArguments,
    FreeNodesArguments,
    Limit,
    LoadAwareArguments,
    SelectorText,
)
from pumice_controllers.settings import Section, read_section, read_yaml, unknown_keys

MAX_BYTES = 2**18
DEFAULT_EVICTOR, LOAD_AWARE, FREE_NODES = "DefaultEvictor", "LoadAware", "FreeNodesForGangs"

_ARGUMENTS: dict[str, type[Section]] = {
    DEFAULT_EVICTOR: EvictorArguments,
    LOAD_AWARE: LoadAwareArguments,
    FREE_NODES: FreeNodesArguments,
}
_AT_POINT = {"balance": (LOAD_AWARE, FREE_NODES), "filter": (DEFAULT_EVICTOR,), "preevictionfilter": (DEFAULT_EVICTOR,)}


class Limits(NamedTuple):
    """On the evictions of one pass."""

    per_node: int | None = None
    per_namespace: int | None = None
    total: int | None = None


@dataclass(frozen=True)
class Profile:
    name: str
    evictor: EvictorArguments
    load_aware: LoadAwareArguments | None = None
    free_nodes: FreeNodesArguments | None = None


@dataclass(frozen=True)
class Policy:
    profiles: tuple[Profile, ...]
    nodes: LabelSelector = EVERYTHING
    limits: Limits = Limits()  # noqa: RUF009 - immutable
    remarks: tuple[str, ...] = ()
    """On what was accepted but does nothing."""


class _Switches(Section):
    enabled: tuple[str, ...] = ()
    disabled: tuple[str, ...] = ()


class _PluginConfig(Section):
    name: str
    args: Any = Field(default_factory=dict)


class _Profile(Section):
    name: str = ""
    plugin_config: tuple[_PluginConfig, ...] = ()
    plugins: dict[str, _Switches | None] = Field(default_factory=dict)


class _Document(Section):
    api_version: Literal["descheduler/v1alpha2"]
    kind: Literal["DeschedulerPolicy"]
    profiles: tuple[_Profile, ...] = Field((), max_length=32)
    node_selector: SelectorText = EVERYTHING
    max_no_of_pods_to_evict_per_node: Limit | None = None
    max_no_of_pods_to_evict_per_namespace: Limit | None = None
    max_no_of_pods_to_evict_total: Limit | None = None


def parse_policy(data: bytes) -> Policy:
    """Raises ValueError, which names the field or the plugin."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**10} KiB")
    if (raw := read_yaml(decode(data))) is None:
        raise ValueError("it is empty")
    document = read_section(_Document, raw)
    remarks = list(unknown_keys(document))
    profiles = tuple(_profile(written, position, remarks) for position, written in enumerate(document.profiles))
    if len({profile.name for profile in profiles}) < len(profiles):
        raise ValueError("two profiles have the same name")
    if not any(profile.load_aware or profile.free_nodes for profile in profiles):
        remarks.append("no profile enables a strategy, so nothing is evicted")
    limits = Limits(
        document.max_no_of_pods_to_evict_per_node,
        document.max_no_of_pods_to_evict_per_namespace,
        document.max_no_of_pods_to_evict_total,
    )
    return Policy(profiles, document.node_selector, limits, tuple(remarks))


def _profile(written: _Profile, position: int, remarks: list[str]) -> Profile:
    where = f"profiles[{position}]"
    enabled = {DEFAULT_EVICTOR, *_enabled(written, where)}
    arguments: dict[str, Any] = {}
    for index, config in enumerate(written.plugin_config):
        if config.name in arguments:
            raise ValueError(f"{where}.pluginConfig has {config.name} twice")
        if config.name not in enabled:
            remarks.append(f"{where}: {config.name} is not enabled, so its arguments have no effect")
            continue
        path = "profiles", position, "pluginConfig", index, "args"
        arguments[config.name] = read_section(_ARGUMENTS[config.name], config.args, *path)
        remarks += unknown_keys(arguments[config.name], *path)
        if config.name == LOAD_AWARE:
            unknown = sorted((config.args.get("metrics") or {}).keys() - KEYS[PROMETHEUS])
            remarks += (f"{where}: metrics.{key} is unknown and has no effect" for key in unknown)
    if LOAD_AWARE in enabled - arguments.keys():
        raise ValueError(f"{where}: {LOAD_AWARE} needs thresholds and targetThresholds in pluginConfig")
    profile = Profile(
        written.name or str(position),
        arguments.get(DEFAULT_EVICTOR) or EvictorArguments(),
        arguments.get(LOAD_AWARE),
        arguments.get(FREE_NODES) or FreeNodesArguments() if FREE_NODES in enabled else None,
    )
    remarks += (f"{where}: {remark}" for remark in _without_effect(profile))
    return profile


def _enabled(written: _Profile, where: str) -> Iterator[str]:
    for point, switches in written.plugins.items():
        if switches is None:
            continue
        for name in switches.enabled:
            if name in switches.disabled:
                continue
            if name not in _ARGUMENTS:
                raise ValueError(f"{where}: {name} is not supported; the strategies are {LOAD_AWARE} and {FREE_NODES}")
            if name not in _AT_POINT.get(point.lower(), ()):
                right = "filter" if name == DEFAULT_EVICTOR else "balance"
                raise ValueError(f"{where}: {name} belongs under plugins.{right}, not plugins.{point}")
            yield name


def _without_effect(profile: Profile) -> Iterator[str]:
    evictor, load_aware = profile.evictor, profile.load_aware
    if load_aware and load_aware.metrics is None:
        yield f"{LOAD_AWARE} has no metrics.type, so it evicts nothing"
    if not evictor.node_fit or (load_aware and not load_aware.node_fit):
        yield "nodeFit: false has no effect, since only pods that fit elsewhere are evicted"
    if evictor.evict_failed_bare_pods:
        yield "evictFailedBarePods has no effect, since a pod that has ended takes no room and makes no load"
    if evictor.evict_system_critical_pods and evictor.priority_threshold:
        yield "priorityThreshold has no effect beside evictSystemCriticalPods"
