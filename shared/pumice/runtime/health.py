"""Works out what /healthz and /readyz say, and offers the same facts as metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pumice import __version__
from pumice.api.crd_revision import REVISION
from pumice.api.kinds import CUSTOM_KINDS, Kind
from pumice.api.objects import JsonObject, Key, format_time
from pumice.kube.informer import Informer
from pumice.kube.lease import LeaderElector
from pumice.kube.listwatch import CacheState, ListWatch
from pumice.kube.store import Unreadable
from pumice.runtime.component import WEDGED_AFTER_SECONDS, Component, Fault
from pumice.runtime.crd_watch import CrdWatch

_UNREADABLE_SHOWN = 10


class Cache(Protocol):
    """What is reported of a cache. An Informer is one."""

    @property
    def kind(self) -> Kind: ...
    @property
    def feed(self) -> ListWatch: ...
    @property
    def available(self) -> bool: ...
    @property
    def unreadable(self) -> Mapping[Key, Unreadable]: ...
    def __len__(self) -> int: ...


@dataclass(eq=False)
class Health(Collector):
    informers: list[Informer[Any]] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)
    elector: LeaderElector | None = None
    stopping: bool = False
    crds: CrdWatch | None = None
    program: str = ""
    scheduler_names: Sequence[str] = ()
    own_caches: list[Cache] = field(default_factory=list)
    """Those that a component runs by itself."""

    @property
    def caches(self) -> list[Cache]:
        return [*self.informers, *self.own_caches]

    def wedged(self) -> list[str]:
        """Why the process should be restarted."""
        return [
            f"{component.name} has been on one piece of work for {seconds:.0f} s"
            for component in self.components
            if (seconds := component.busy_seconds()) > WEDGED_AFTER_SECONDS
        ]

    def faults(self) -> list[Fault]:
        faults = [fault for cache in self.caches for fault in self._cache_faults(cache)]
        for kind in self.crds.unused_and_missing if self.crds else ():
            message, hint = _missing_crd(kind)
            faults.append(Fault(f"{message} (this service does not use it)", hint))
        faults += [fault for component in self.components for fault in component.faults()]
        if self.elector and self.elector.last_error and not self.elector.is_leader:
            lease = self.elector.settings.key
            hint = (
                f"the namespace {lease.namespace} must exist, and we must be allowed to get, create and update leases"
            )
            faults.append(Fault(f"cannot use the lease {lease}: {self.elector.last_error}", hint, blocking=True))
        if self.stopping:
            faults.append(Fault("shutting down", "the process was asked to stop", blocking=True))
        return faults

    def report(self) -> JsonObject:
        faults = self.faults()
        return {
            "ready": not any(fault.blocking for fault in faults),
            "faults": [asdict(fault) for fault in faults],
            "program": self.program,
            "version": __version__,
            "schedulerNames": list(self.scheduler_names),
            "leadership": self._leadership(),
            "controllers": {component.name: self._component_report(component) for component in self.components},
            "caches": {cache.kind.resource: _cache_report(cache) for cache in self.caches},
            "crdRevision": REVISION,
            "crds": self._crds_installed(),
        }

    def collect(self) -> Iterator[GaugeMetricFamily]:
        faults = self.faults()
        ready = not any(fault.blocking for fault in faults)
        yield GaugeMetricFamily("pumice_ready", "Whether /readyz answers 200", ready)
        yield GaugeMetricFamily("pumice_faults", "Faults that /readyz lists", len(faults))
        yield GaugeMetricFamily("pumice_leader", "Whether this replica does the work", self.is_leader())
        waiting = GaugeMetricFamily("pumice_controller_waiting", "Whether a part lacks a cache", labels=["controller"])
        faulty = GaugeMetricFamily("pumice_controller_faults", "Faults of a part of the service", labels=["controller"])
        for component in self.components:
            waiting.add_metric([component.name], bool(component.waiting_for()))
            faulty.add_metric([component.name], len(component.faults()))
        yield from (waiting, faulty)
        build = GaugeMetricFamily("pumice_build_info", "1, for the running release", labels=["program", "version"])
        build.add_metric([self.program, __version__], 1)
        yield build
        crds = GaugeMetricFamily("pumice_crd_installed", "Whether a shipped CRD is served, used or not", labels=["crd"])
        for name, installed in self._crds_installed().items():
            crds.add_metric([name], installed)
        yield crds
        yield from self._cache_metrics()

    def _crds_installed(self) -> dict[str, bool]:
        return self.crds.installed() if self.crds else {}

    def _cache_metrics(self) -> list[GaugeMetricFamily]:
        def family(name: str, documentation: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"pumice_cache_{name}", documentation, labels=["resource", *labels])

        synced = family("synced", "Whether the cache follows the API server")
        state = family("state", "1 for the state that the cache is in", "state")
        objects = family("objects", "Objects in the cache")
        unreadable = family("unreadable_objects", "Objects that were skipped because they do not parse")
        contact = family("last_contact_timestamp_seconds", "When the API server was last heard from")
        for cache in self.caches:
            resource = cache.kind.resource
            synced.add_metric([resource], cache.available)
            objects.add_metric([resource], len(cache))
            unreadable.add_metric([resource], len(cache.unreadable))
            contact.add_metric([resource], cache.feed.last_contact or 0)
            for candidate in CacheState:
                state.add_metric([resource, candidate.value], candidate is cache.feed.state)
        return [synced, state, objects, unreadable, contact]

    def _cache_faults(self, cache: Cache) -> Iterator[Fault]:
        if not cache.available:
            message, hint = _explain(cache)
            waiting = [component for component in self.components if cache in component.waiting_for()]
            effect = f"waiting: {', '.join(c.name for c in waiting)}" if waiting else "what depends on it is off"
            yield Fault(f"{message} ({effect})", hint, blocking=any(component.core for component in waiting))
        for key, _, error in list(cache.unreadable.values())[:_UNREADABLE_SHOWN]:
            yield Fault(f"{cache.kind.kind} {key} is skipped: {error}", "correct or delete that object")

    def is_leader(self) -> bool:
        return self.elector is None or self.elector.is_leader

    def _leadership(self) -> JsonObject:
        if self.elector is None:
            return {"election": False, "leading": True}
        return {
            "election": True,
            "leading": self.elector.is_leader,
            "lease": str(self.elector.settings.key),
            "identity": self.elector.identity,
            "leader": self.elector.leader,
        }

    def _component_report(self, component: Component) -> JsonObject:
        waiting_for = [cache.kind.resource for cache in component.waiting_for()]
        on_standby = component.leader_only and not self.is_leader()
        return {
            "state": "waiting" if waiting_for else "standby" if on_standby else "running",
            "waitingFor": waiting_for,
            "without": [cache.kind.resource for cache in component.optional if cache.settled and not cache.available],
        }


def _cache_report(cache: Cache) -> JsonObject:
    feed = cache.feed
    return {
        "synced": cache.available,
        "state": feed.state.value,
        "objects": len(cache),
        "lastContact": format_time(feed.last_contact) if feed.last_contact else None,
        "lastError": feed.last_error,
    }


def _missing_crd(kind: Kind) -> tuple[str, str]:
    return f"the CRD {kind.resource} is not installed", "run `helm upgrade` again, or `kubectl apply -f crds/`"


def _explain(cache: Cache) -> tuple[str, str]:
    """What is wrong with a cache, and what to do about it."""
    kind, feed = cache.kind, cache.feed
    match feed.state:
        case CacheState.MISSING if kind in CUSTOM_KINDS:
            return _missing_crd(kind)
        case CacheState.MISSING:
            return f"the API server does not serve {kind.resource}", f"enable {kind.api_version} on the API server"
        case CacheState.FORBIDDEN:
            verbs = "list and watch" if feed.failed_verb == "list" else "watch"
            hint = f"grant this service's account {verbs} on {kind.resource}, in a ClusterRole"
            return f"no right to read {kind.resource}: {feed.last_error}", hint
        case _ if feed.last_error:
            return (
                f"cannot read {kind.resource}: {feed.last_error}",
                "check the API server, the network and the credentials",
            )
        case _:
            return f"{kind.resource} is still being read", "wait: the first list of a large cluster takes a while"
