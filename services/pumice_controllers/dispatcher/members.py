"""Gives each MemberCluster a link, and reports its readiness and its room."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from pumice.api import kinds
from pumice.api.member_cluster import READY, MemberCluster, MemberClusterSpec, MemberClusterStatus
from pumice.api.meta import Condition
from pumice.api.objects import Key, format_time
from pumice.api.resources import format_resources
from pumice.kube.errors import ConfigError, NotFound
from pumice.kube.informer import Informer
from pumice.kube.store import Entry
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice_controllers.commands import CommandInbox
from pumice_controllers.dispatcher import metrics
from pumice_controllers.dispatcher.board import Member, free_of, usable_nodes
from pumice_controllers.dispatcher.connection import Connection
from pumice_controllers.dispatcher.courier import Courier
from pumice_controllers.dispatcher.hub import Hub, identify, is_news
from pumice_controllers.dispatcher.kubeconfig import member_cluster
from pumice_controllers.dispatcher.link import Access, Link, Wiring
from pumice_controllers.dispatcher.views import MemberView, secret_data
from pumice_controllers.job.views import Cause
from pumice_controllers.patches import merge_patch

# How long the figures in a member's status may lag.
_REPORT_SECONDS = 2.0


class Members(Controller):
    def __init__(self, name: str, hub: Hub, *, workers_each: int, timeout: float) -> None:
        super().__init__(name, self.reconcile, workers=4)
        self.clusters = hub.manager.informer(kinds.MEMBER_CLUSTER, MemberView.model_validate)
        self.links: dict[str, Link] = {}
        self.on_change: list[Callable[[], None]] = []
        """Told when a member comes, goes, is edited, or becomes ready or unready."""
        self.on_more_room: list[Callable[[], None]] = []
        self.inbox: CommandInbox
        """Set by whoever wakes the couriers for Commands."""
        self._hub, self._workers_each = hub, workers_each
        self._wiring = Wiring(hub, timeout, self._courier, self._link_changed, self._room_changed)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._secrets = Informer(hub.client, kinds.SECRET, secret_data, namespace=hub.install_namespace)
        hub.manager.health.informers.append(self._secrets)

        self.watch(self.clusters)
        self.clusters.subscribe(self._cluster_changed)
        self.needs(self._secrets)
        self._secrets.subscribe(lambda *_: self.resync())
        self.needs(hub.jobs)
        hub.on_booking.append(lambda loosened: self._report_all_later() if loosened else None)
        metrics.MEMBER_READY.read_from(lambda: [(it, int(not self.why_unready(it))) for it in self.links])
        metrics.MEMBER_JOBS.read_from(lambda: [(name, self._job_count(link)) for name, link in self.links.items()])

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def faults(self) -> list[Fault]:
        return [
            Fault(f"member {name} is not ready: {cause.message}", f"see `kubectl describe membercluster {name}`")
            for name in self.links
            if (cause := self.why_unready(name))
        ]

    def serving(self, cluster_id: str) -> Link | None:
        """Of the links that are connected to a cluster, that of the oldest MemberCluster."""
        links = [link for link in self.links.values() if link.connection and link.cluster_id == cluster_id]
        return min(links, key=self._age, default=None)

    def why_unready(self, name: str) -> Cause | None:
        link = self.links.get(name)
        if link is None or link.connection is None:
            return (link and link.fault) or Cause("Connecting", "the dispatcher is connecting to it")
        if (first := self.serving(link.cluster_id)) and first is not link:
            return Cause("Duplicate", f"it is the same cluster as MemberCluster {first.name}")
        return None

    def survey(self, cluster: MemberCluster) -> Member:
        """The member as a pass is to see it."""
        name, labels = cluster.metadata.name, cluster.metadata.labels
        connection = self.links[name].connection if name in self.links else None
        if (cause := self.why_unready(name)) or connection is None:
            return Member(name, labels=labels, closed=f"not ready ({cause.reason if cause else ''})")
        if cluster.spec.unschedulable or connection.falters:
            closed = "unschedulable" if cluster.spec.unschedulable else "not ready (Unreachable)"
            return Member(name, labels=labels, closed=closed)
        member = Member(name, connection.cluster_id, labels, connection.is_hub)
        return member.with_room(connection.free_room(self._hub.line))

    def drained(self, member: Member) -> Member:
        """The surveyed member once its dispatched jobs have ended."""
        connection = None if member.closed else self.links[member.name].connection
        return member.with_room(connection.drained_room(self._hub.line)) if connection else member

    async def reconcile(self, key: Key) -> Result:
        self._hub.id = self._hub.id or await identify(self._hub.client)
        entry, link = self.clusters.entry(key), self.links.get(key.name)
        access = self._access(entry.value.spec) if entry else None
        if link and (entry is None or link.access != access):
            del self.links[key.name]
            self._tasks.pop(key.name).cancel()
            self._link_changed(link)
        if entry is None:
            return Result.done()
        if key.name not in self.links:
            known_as = link.cluster_id if link else entry.value.status.cluster_id
            link = self.links[key.name] = Link(key.name, access, known_as, self._wiring)
            self._tasks[key.name] = asyncio.create_task(link.run())
            self._link_changed(link)
        await self._report(entry, self.links[key.name])
        return Result.done()

    def _access(self, spec: MemberClusterSpec) -> Access:
        if spec.hub == bool(spec.secret_name):
            return Cause("InvalidSpec", "give either spec.secretName or spec.hub: true")
        if spec.hub:
            return None
        key = Key(self._hub.install_namespace, spec.secret_name)
        if (secret := self._secrets.get(key)) is None:
            return Cause("SecretNotFound", f"Secret {key} does not exist, and no other namespace is read")
        if spec.secret_key not in secret.encoded:
            return Cause("SecretNotFound", f"Secret {key} has no key {spec.secret_key}")
        try:
            return member_cluster(secret.encoded[spec.secret_key])
        except ConfigError as error:
            return Cause("InvalidKubeconfig", str(error))

    async def _report(self, entry: Entry[MemberView], link: Link) -> None:
        stored = entry.value.status
        if link.connecting and stored.readiness:  # a restart or a rotation is no outage
            return
        cause = self.why_unready(link.name)
        ready = _readiness(stored.readiness, cause).model_copy(update={"observed_generation": entry.value.generation})
        status = MemberClusterStatus(conditions=(ready,), cluster_id=link.cluster_id, jobs=self._job_count(link))
        if link.connection and not cause:
            room = link.connection.free_room(self._hub.line)
            nodes, free = usable_nodes(room), free_of(room)
            offered: Counter[str] = Counter()
            for node in nodes:
                offered.update(room.nodes[node].allocatable)
            figures = {"allocatable": offered, "free": {name: free[name] for name in offered}}
            update = {name: format_resources(amounts) for name, amounts in figures.items()}
            status = status.model_copy(update={**update, "nodes": len(nodes)})
        if status != stored:
            old, new = (each.model_dump(mode="json", exclude_none=True) for each in (stored, status))
            with suppress(NotFound):
                patch = merge_patch(old, new) | {"nodes": status.nodes, "jobs": status.jobs}
                await self.clusters.patch(entry, {"status": patch}, subresource="status")

    def _courier(self, link: Link, connection: Connection) -> Courier:
        def is_in_charge() -> bool:
            return self.serving(connection.cluster_id) is link

        return Courier(f"member-{link.name}", self._hub, connection, self.inbox, is_in_charge, self._workers_each)

    def _age(self, link: Link) -> tuple[str, str]:
        cluster = self.clusters.get(Key("", link.name))
        return (cluster.metadata.creation_timestamp or "" if cluster else "never", link.name)

    def _job_count(self, link: Link) -> int:
        return len(self._hub.line.holders.get(link.cluster_id, ()))

    def _cluster_changed(self, _key: Key, old: MemberCluster | None, new: MemberCluster | None) -> None:
        if not (old and new) or (old.spec, old.metadata.labels) != (new.spec, new.metadata.labels):
            self._tell()

    def _link_changed(self, _link: Link) -> None:
        self.resync()  # another may have become, or ceased to be, a duplicate
        self._tell()

    def _tell(self) -> None:
        for handler in self.on_change:
            handler()

    def _room_changed(self, link: Link, more: bool) -> None:
        self.enqueue(Key("", link.name), after=_REPORT_SECONDS)
        for handler in self.on_more_room if more else ():
            handler()

    def _report_all_later(self) -> None:
        for name in self.links:
            self.enqueue(Key("", name), after=_REPORT_SECONDS)


def _readiness(stored: Condition | None, cause: Cause | None) -> Condition:
    status, cause = ("False", cause) if cause else ("True", Cause("Connected", "the member can take jobs"))
    if stored and stored.status == status and not is_news(Cause(stored.reason, stored.message), cause):
        return stored
    since = stored.last_transition_time if stored and stored.status == status else format_time(time.time())
    return Condition(type=READY, status=status, last_transition_time=since, **cause._asdict())
