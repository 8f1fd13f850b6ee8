"""Leader election on a Lease, compatible with client-go's, so that it also excludes a running Volcano."""

import asyncio
import math
import socket
import time
import uuid
from contextlib import aclosing, suppress
from dataclasses import dataclass

import structlog

from pumice.api.kinds import LEASE
from pumice.api.objects import JsonObject, Key, format_micro_time
from pumice.kube.client import Client
from pumice.kube.errors import AlreadyExists, Conflict, KubeError, NotFound, NotLeader
from pumice.kube.pacing import jittered

log = structlog.get_logger()


@dataclass(frozen=True)
class LeaseSettings:
    key: Key
    duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0

    def __post_init__(self) -> None:
        if not self.duration > self.renew_deadline > 1.2 * self.retry_period > 0:
            raise ValueError("leader election needs lease duration > renew deadline > 1.2 x retry period > 0")


class LeaderElector:
    """Give it a client of its own, so that no rate limit or fence holds up a renewal."""

    def __init__(self, client: Client, settings: LeaseSettings) -> None:
        self.settings = settings
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self.leader: str | None = None
        """The holder as last seen; None until the Lease has been read."""
        self.last_error: str | None = None
        self.outcome_known = asyncio.Event()
        """Set once we know who leads, or why we cannot know."""
        self._client = client
        self._leading_until = -math.inf
        self._seen_record: JsonObject | None = None
        self._seen_at = 0.0
        self._seen_version = ""

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._leading_until

    def check(self) -> None:
        """Raise unless we lead. A process that was paused finds out here, before it writes."""
        if not self.is_leader:
            raise NotLeader(f"this process does not hold the lease {self.settings.key}")

    async def acquire(self) -> None:
        changed, watching = asyncio.Event(), None
        try:
            while not await self._attempt():
                if self._seen_version and not self.last_error and (watching is None or watching.done()):
                    watching = asyncio.create_task(self._watch(changed))
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._seconds_to_next_attempt()):
                        await changed.wait()
                changed.clear()
        finally:
            if watching:
                watching.cancel()
        log.info("became leader", lease=str(self.settings.key), identity=self.identity)

    async def _watch(self, changed: asyncio.Event) -> None:
        """Tells of a release at once, and dates each renewal closely. If it fails, polling is only slower."""
        key = self.settings.key
        query = {"fieldSelector": f"metadata.name={key.name}", "resourceVersion": self._seen_version}
        watch = self._client.watch(LEASE, query, silence=self.settings.duration, namespace=key.namespace)
        with suppress(KubeError):
            async with aclosing(watch) as batches:
                async for events in batches:
                    if events:
                        changed.set()

    def _seconds_to_next_attempt(self) -> float:
        period = jittered(self.settings.retry_period)
        left = self._free_at(self._seen_record or {}) - time.monotonic()
        return min(period, left) if left > 0 else period

    async def hold(self) -> None:
        """Renew until the lease is lost, then raise NotLeader."""
        while True:
            await asyncio.sleep(min(self.settings.retry_period, self._leading_until - time.monotonic()))
            self.check()
            deadline = self._leading_until
            await self._attempt()
            if time.monotonic() >= deadline:  # too late: writes were withheld meanwhile, and another may have led
                self._leading_until = -math.inf

    async def release(self) -> None:
        """Let a standby take over without waiting. Call it only after all work has stopped."""
        if not self.is_leader:
            return
        self._leading_until = -math.inf
        try:
            async with asyncio.timeout(self.settings.renew_deadline / 2):
                try:
                    await self._give_up()
                except Conflict:  # our last renewal was still on its way
                    await self._give_up()
        except (KubeError, TimeoutError) as error:
            log.warning("cannot release the lease; it will expire", error=str(error) or "timed out")

    async def _give_up(self) -> None:
        lease = await self._client.get(LEASE, self.settings.key)
        if lease["spec"].get("holderIdentity") == self.identity:
            lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
            await self._client.replace(LEASE, lease)

    async def _attempt(self) -> bool:
        # Others count the lease from when they see our write, which is after this moment.
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.settings.renew_deadline / 2):
                try:
                    won = await self._take_or_renew()
                except (Conflict, AlreadyExists):  # look again, to learn who was quicker
                    won = await self._take_or_renew()
        except (Conflict, AlreadyExists):
            self.last_error = None
            return False
        except (KubeError, TimeoutError) as error:
            described = str(error) or "timed out"
            if described != self.last_error:
                log.warning("cannot use the lease", lease=str(self.settings.key), error=described)
            self.last_error = described
            self.outcome_known.set()
            return False
        self.last_error = None
        self.outcome_known.set()
        self._leading_until = started + self.settings.renew_deadline if won else -math.inf
        return won

    async def _take_or_renew(self) -> bool:
        key = self.settings.key
        try:
            lease = await self._client.get(LEASE, key)
        except NotFound:
            # A deleted Lease does not stop its holder, who may lead for the rest of its term.
            if not self._is_free(self._seen_record or {}):
                return False
            metadata = {"namespace": key.namespace, "name": key.name}
            await self._client.create(LEASE, {"metadata": metadata, "spec": self._claim({})})
        else:
            record, self._seen_version = lease.get("spec") or {}, lease["metadata"]["resourceVersion"]
            if record != self._seen_record:
                self._seen_record, self._seen_at = record, time.monotonic()
            self.leader = record.get("holderIdentity") or None
            if not self._is_free(record):
                return False
            await self._client.replace(LEASE, {**lease, "spec": self._claim(record)})
        self.leader, self._seen_record = self.identity, None
        return True

    def _is_free(self, record: JsonObject) -> bool:
        return time.monotonic() >= self._free_at(record)

    def _free_at(self, record: JsonObject) -> float:
        """Expiry is judged on our own clock, from when the record last changed: the holder's clock may be wrong."""
        if record.get("holderIdentity", "") in ("", self.identity):
            return -math.inf
        duration: float = record.get("leaseDurationSeconds", self.settings.duration)
        return self._seen_at + duration

    def _claim(self, record: JsonObject) -> JsonObject:
        now = format_micro_time(time.time())
        claim = {**record, "leaseDurationSeconds": math.ceil(self.settings.duration), "renewTime": now}
        if record.get("holderIdentity") != self.identity:
            transitions = record.get("leaseTransitions", 0) + 1 if record else 0
            claim |= {"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
        return claim
