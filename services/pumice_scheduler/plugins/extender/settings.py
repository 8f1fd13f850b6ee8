"""The arguments of the extender plugin."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.resources import CPU, MEMORY, PODS

_PREFIX = "extender."


class Protocol(StrEnum):
    VOLCANO = "volcano"
    KUBE = "kube-scheduler"


class Verbs(NamedTuple):
    """The last part of each call's URL. An empty one is not called."""

    predicate: str = ""
    prioritize: str = ""
    session_open: str = ""
    session_close: str = ""
    preemptable: str = ""
    reclaimable: str = ""
    enqueueable: str = ""
    ready: str = ""
    overused: str = ""
    allocate: str = ""
    deallocate: str = ""
    preempt: str = ""
    bind: str = ""


_OF_BOTH = {"predicate": "predicateVerb", "prioritize": "prioritizeVerb"}
_OF_VOLCANO = {
    "session_open": "onSessionOpenVerb",
    "session_close": "onSessionCloseVerb",
    "preemptable": "preemptableVerb",
    "reclaimable": "reclaimableVerb",
    "enqueueable": "jobEnqueueableVerb",
    "ready": "jobReadyVerb",
    "overused": "queueOverusedVerb",
    "allocate": "allocateFuncVerb",
    "deallocate": "deallocateFuncVerb",
}
_OF_KUBE = {"preempt": "preemptVerb", "bind": "bindVerb"}
_SWITCH_OF = {
    "predicate": "enablePredicate",
    "prioritize": "enableNodeOrder",
    "preemptable": "enablePreemptable",
    "reclaimable": "enableReclaimable",
    "enqueueable": "enableJobEnqueued",
    "ready": "enableJobReady",
    "overused": "enabledOverused",
}


class Tls(NamedTuple):
    insecure: bool = False
    server_name: str = ""
    ca_file: str = ""
    ca_data: str = ""
    cert_file: str = ""
    key_file: str = ""


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    """It may hold a password, so show `name`."""
    timeout: float | None
    """None for the protocol's own."""
    protocol: Protocol | None
    """Of its filter and its scores. None if its answers have to tell."""
    likely: Protocol
    tls: Tls

    @property
    def name(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass(frozen=True)
class Settings:
    server: Server
    verbs: Verbs
    weight: float
    ignorable: bool
    caches_nodes: bool
    managed: Mapping[str, bool]
    """Each resource, with whether the scheduler leaves it to the extender."""

    def manages(self, pod: PodInfo) -> bool:
        return not self.managed or any(
            name in container.requests or name in container.limits
            for container in pod.containers
            for name in self.managed
        )

    def switched(self, switches: Mapping[str, bool]) -> Self:
        off = {verb: "" for verb, switch in _SWITCH_OF.items() if not switches.get(switch, True)}
        return replace(self, verbs=self.verbs._replace(**off))


def read_settings(arguments: Arguments) -> Settings | None:
    """None if no extender is named. Raises ConfigurationError."""
    both, volcano, kube = (
        {verb: path for verb, name in names.items() if (path := arguments.text(_PREFIX + name, "").lstrip("/"))}
        for names in (_OF_BOTH, _OF_VOLCANO, _OF_KUBE)
    )
    if "predicate" in both:
        arguments.no_effect("extender.filterVerb", "extender.predicateVerb names the filter")
    elif path := arguments.text("extender.filterVerb", "").lstrip("/"):
        kube["predicate"] = path
    verbs = Verbs(**both, **volcano, **kube)
    caches_nodes = arguments.boolean("extender.nodeCacheCapable", False)
    has_weight = "extender.weight" in arguments.names()
    weight = arguments.parsed("extender.weight", 1.0, _weight, "a number from 0 to 10000")
    named = arguments.parsed("extender.protocol", "auto", _protocol, "auto, volcano or kube-scheduler")
    inferred = Protocol.KUBE if kube or caches_nodes else None
    protocol = inferred if named == "auto" else Protocol(named)
    if caches_nodes and protocol is Protocol.VOLCANO:
        arguments.remark("extender.nodeCacheCapable", "has no effect: Volcano's protocol always sends whole nodes")
    url = _url(arguments, is_needed=any(verbs))
    likely = Protocol.KUBE if has_weight and not volcano else Protocol.VOLCANO
    server = Server(url, _timeout(arguments), protocol, likely, _tls(arguments, url))
    ignorable, managed = arguments.boolean("extender.ignorable", False), _managed(arguments)
    if url and not any(verbs):
        arguments.remark("extender.urlPrefix", "has no effect: no verb is given, such as extender.predicateVerb")
    return Settings(server, verbs, weight, ignorable, caches_nodes, managed) if url else None


def _weight(text: str) -> float | None:
    return weight if 0 <= (weight := float(text)) <= 10_000 else None


def _protocol(text: str) -> str | None:
    return text if text in ("auto", *Protocol) else None


def _url(arguments: Arguments, *, is_needed: bool) -> str:
    url = arguments.text("extender.urlPrefix", "").rstrip("/")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not {*"?# "} & {*url}
    except ValueError:
        is_valid = False
    if (url or is_needed) and not is_valid:
        raise ConfigurationError("extender: extender.urlPrefix must be an http:// or https:// URL without a query")
    return url


def _timeout(arguments: Arguments) -> float | None:
    is_given = "extender.httpTimeout" in arguments.names()
    seconds = arguments.duration("extender.httpTimeout", "0s")
    if is_given and not seconds:
        arguments.remark("extender.httpTimeout", "has no effect: a call cannot be without a time limit")
    return seconds or None


def _tls(arguments: Arguments, url: str) -> Tls:
    is_https = url.lower().startswith("https:")
    if arguments.boolean("extender.enableHTTPS", False) and not is_https:
        raise ConfigurationError("extender: with extender.enableHTTPS, extender.urlPrefix must begin with https://")
    section = arguments.section("extender.tlsConfig")
    # The leader shows its configuration on the root Queue, which many may read.
    if {"keyData", "certData"} & {*section.names()}:
        raise ConfigurationError("extender: no key may be in this file: use extender.tlsConfig.certFile and keyFile")
    names = "serverName", "caFile", "caData", "certFile", "keyFile"
    tls = Tls(section.boolean("insecure", False), *(section.text(name, "") for name in names))
    if bool(tls.cert_file) != bool(tls.key_file):
        raise ConfigurationError("extender: extender.tlsConfig needs both certFile and keyFile, or neither")
    if tls.insecure and (tls.ca_file or tls.ca_data):
        raise ConfigurationError("extender: extender.tlsConfig cannot be insecure and name an authority too")
    if any(tls) and not is_https:
        arguments.remark("extender.tlsConfig", "has no effect: extender.urlPrefix does not begin with https://")
    return tls


def _managed(arguments: Arguments) -> dict[str, bool]:
    managed = {}
    for item in arguments.sequence("extender.managedResources"):
        name = item if isinstance(item, str) else item.text("name", "")
        managed[name] = not isinstance(item, str) and item.boolean("ignoredByScheduler", False)
        if not name:
            raise ConfigurationError("extender: each of extender.managedResources needs a name")
        if managed[name] and name in (CPU, MEMORY, PODS):
            raise ConfigurationError(f"extender: {name} cannot be ignoredByScheduler")
    return managed
