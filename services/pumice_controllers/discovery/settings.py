"""Reads volcano-controller.conf. Each source is judged by itself, so a faulty one stops no other."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field

from pumice.api.fields import DNS_SUBDOMAIN
from pumice.api.objects import Key
from pumice_controllers.settings import Seconds, Section, read_section, read_yaml, unknown_keys

FILE = "volcano-controller.conf"
LABEL, UFM, ROCE = "label", "ufm", "roce"

_LIST = "networkTopologyDiscovery"
_DEFAULT_INTERVAL, _SHORTEST_INTERVAL = 3600.0, 0.1
_LONGEST_TYPE_NAME = 20


class Hierarchy(NamedTuple):
    """One of the `networkTopologyTypes`."""

    name: str
    keys: tuple[str, ...]
    """The label of each tier, from tier 1 up."""

    @property
    def prefix(self) -> str:
        return f"hypernode-{re.sub(r'[^a-z0-9.-]', '-', self.name.lower())}-tier"


DEFAULT_HIERARCHY = Hierarchy("default", ("volcano.sh/hypernode", "volcano.sh/hypercluster"))


@dataclass(frozen=True)
class LabelSettings:
    hierarchies: tuple[Hierarchy, ...] = (DEFAULT_HIERARCHY,)
    skipped: tuple[Hierarchy, ...] = ()
    implicit: bool = False
    """Whether nobody clearly asked for it. It then gives way to all other HyperNodes."""


@dataclass(frozen=True)
class UfmSettings:
    endpoint: str
    secret: Key
    interval: float = _DEFAULT_INTERVAL
    verify: bool = True


@dataclass(frozen=True)
class RoceSettings:
    interfaces: tuple[str, ...] = ("*",)


SourceSettings = LabelSettings | UfmSettings | RoceSettings


@dataclass(frozen=True)
class Configuration:
    sources: dict[str, SourceSettings] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)
    """The known sources that are enabled but cannot start."""


class _File(Section):
    network_topology_discovery: tuple[Any, ...] | None = None


class _SecretRef(Section):
    name: str = ""
    namespace: str = ""


class _Credentials(Section):
    secret_ref: _SecretRef | None = None


class _Switch(Section):
    source: str = ""
    enabled: bool = False


class _Entry(_Switch):
    interval: Seconds = 0
    credentials: _Credentials | None = None
    config: dict[str, Any] = Field(default_factory=dict)


class _Level(Section):
    node_label: str = Field(min_length=1)


class _LabelConfig(Section):
    network_topology_types: dict[str, tuple[_Level, ...]] = Field(default_factory=dict)


class _UfmConfig(Section):
    endpoint: str
    insecure_skip_verify: bool = False


class _RoceConfig(Section):
    interfaces: tuple[str, ...] = Field(("*",), min_length=1)


def parse_configuration(text: str, namespace: str) -> Configuration:
    """`namespace` is that of a Secret that names none. Raises ValueError if the text as a whole cannot be read."""
    raw = read_yaml(text)
    file = read_section(_File, {} if raw is None else raw)
    result = Configuration(faults=list(unknown_keys(file)))
    if file.network_topology_discovery is None:
        result.sources[LABEL] = LabelSettings(implicit=True)
    for position, item in enumerate(file.network_topology_discovery or ()):
        notes: list[str] = []
        try:
            _add_source(result, item, namespace, notes)
        except ValueError as error:
            notes.append(f"{error}; this source is off")
        result.faults.extend(f"{_LIST}[{position}]: {note}" for note in notes)
    return result


def _add_source(result: Configuration, item: Any, namespace: str, notes: list[str]) -> None:
    switch = read_section(_Switch, item)
    name = switch.source
    if not switch.enabled:
        if "enabled" not in switch.model_fields_set:
            notes.append("it lacks `enabled: true`, so this source is off")
        return
    if name not in _READERS:
        raise ValueError(f"there is no source {name[:40]!r}, only {', '.join(_READERS)}")
    if name in result.sources or name in result.failed:
        notes.append(f"an earlier entry enables {name}, so this one has no effect")
        return
    try:
        entry = read_section(_Entry, item)
        notes += unknown_keys(entry)
        result.sources[name] = _READERS[name](entry, namespace, notes)
    except ValueError as error:
        result.failed.add(name)
        raise ValueError(f"{name}: {error}") from None


def _label(entry: _Entry, _namespace: str, notes: list[str]) -> LabelSettings:
    config = read_section(_LabelConfig, entry.config, "config")
    notes += unknown_keys(config, "config")
    if not config.network_topology_types:
        # An unknown key may be that one misspelt, which must not cost the HyperNodes of its types.
        return LabelSettings(implicit=bool(entry.model_extra or config.model_extra))
    usable, skipped = [], []
    for name, levels in config.network_topology_types.items():
        labels = [level.node_label for level in levels]
        hierarchy = Hierarchy(name, tuple(reversed(labels[:-1])))
        if fault := _hierarchy_fault(hierarchy, labels):
            notes.append(f"the type {name[:40]!r} is skipped: {fault}")
            skipped.append(hierarchy)
        else:
            usable.append(hierarchy)
    if not usable:
        raise ValueError("none of its networkTopologyTypes can be used")
    return LabelSettings(tuple(usable), tuple(skipped))


def _hierarchy_fault(hierarchy: Hierarchy, labels: list[str]) -> str | None:
    if len(hierarchy.name) > _LONGEST_TYPE_NAME:
        return f"its name has {len(hierarchy.name)} characters, and the limit is {_LONGEST_TYPE_NAME}"
    if not re.fullmatch(DNS_SUBDOMAIN, hierarchy.prefix):
        return "a dot in its name must stand between letters or digits"
    if len(set(labels)) < len(labels):
        return "it lists a label twice"
    if not hierarchy.keys:
        return "it needs two labels or more, since the last one stands for the node"
    return None


def _ufm(entry: _Entry, namespace: str, notes: list[str]) -> UfmSettings:
    config = read_section(_UfmConfig, entry.config, "config")
    notes += unknown_keys(config, "config")
    reference = entry.credentials.secret_ref if entry.credentials else None
    if not reference or not reference.name:
        raise ValueError("credentials.secretRef.name must name a Secret with a username and a password")
    return UfmSettings(
        endpoint=_endpoint(config.endpoint.strip()),
        secret=Key(reference.namespace or namespace, reference.name),
        interval=max(entry.interval or _DEFAULT_INTERVAL, _SHORTEST_INTERVAL),
        verify=not config.insecure_skip_verify,
    )


def _endpoint(text: str) -> str:
    url = text if "://" in text else f"https://{text}"
    if "@" in url:
        raise ValueError("config.endpoint must hold no credentials, which belong in the Secret")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "?" in url or "#" in url:
        raise ValueError("config.endpoint must be an address such as https://ufm.example:8080")
    return url.rstrip("/")


def _roce(entry: _Entry, _namespace: str, notes: list[str]) -> RoceSettings:
    config = read_section(_RoceConfig, entry.config, "config")
    notes += unknown_keys(config, "config")
    return RoceSettings(config.interfaces)


_READERS: dict[str, Callable[[_Entry, str, list[str]], SourceSettings]] = {LABEL: _label, UFM: _ufm, ROCE: _roce}
