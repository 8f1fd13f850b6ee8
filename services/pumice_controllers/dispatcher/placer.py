"""Runs a pass whenever one could release a job, and stores the choices."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

import structlog

from pumice.api.dispatch import Placement, placement_of
from pumice.api.objects import Key
from pumice.api.quantity import NANOS_PER_UNIT
from pumice.kube.errors import ApiError, Conflict, KubeError, NotFound
from pumice.runtime.component import Component
from pumice.runtime.metrics import Row
from pumice_controllers.dispatcher import metrics
from pumice_controllers.dispatcher.board import Board, Reservation
from pumice_controllers.dispatcher.demand import Ask, sizes
from pumice_controllers.dispatcher.hub import Hub, is_news
from pumice_controllers.dispatcher.line import Ticket
from pumice_controllers.dispatcher.members import Members
from pumice_controllers.dispatcher.reserving import Reserver
from pumice_controllers.dispatcher.rounds import Hold, Release, go_round
from pumice_controllers.job.views import Cause

log = structlog.get_logger()

_RELEASES_PER_PASS = 100
_WRITERS = 8
_SLICE_SECONDS = 0.02
# How long a job that has been given a member waits for the rest of the pass.
_PATIENCE_SECONDS = 0.25
# Passes rest this many times as long as they work, which bounds their share of the CPU whatever the churn.
_REST_FACTOR, _SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 3, 0.02, 5.0
# Without a wait, a job that fits only a member that is still connecting would lose its turn at every start.
_CONNECTING_SECONDS = 3.0
_RETRY_SECONDS = 1.0


class Placer(Component):
    def __init__(self, name: str, hub: Hub, members: Members, *, reserve_after: float) -> None:
        super().__init__(name)
        self.causes: dict[Ask, Cause] = {}
        self.on_new_cause: Callable[[Key], None] = lambda _: None
        self._hub, self._members = hub, members
        self._held: set[Ask] = set()
        """Those that need not be tried again until something loosens."""
        self._reserver = Reserver(reserve_after)
        self._wanted = asyncio.Event()
        self._writers = asyncio.Semaphore(_WRITERS)
        for cache in (hub.jobs, hub.queues, hub.priorities, members.clusters):
            self.needs(cache)
        hub.on_booking.append(lambda loosened: self.resync() if loosened else self._wanted.set())
        for terms in (hub.queues, hub.priorities):
            terms.subscribe(lambda *_: self.resync())
        members.on_change.append(self.resync)
        members.on_more_room.append(self.resync)
        metrics.WAITING.read_from(self._waiting_rows)
        metrics.ALLOCATED.read_from(self._allocated_rows)

    def resync(self) -> None:
        self._held = set()  # a new one, which a pass that is under way does not add to
        self._wanted.set()

    async def run(self) -> None:
        await self.caches_ready()
        deadline = time.monotonic() + _CONNECTING_SECONDS
        while time.monotonic() < deadline and self._some_are_connecting():  # noqa: ASYNC110 - once, and briefly
            await asyncio.sleep(0.05)
        self.resync()
        while True:
            await self._wanted.wait()
            await self.caches_ready()
            self._wanted.clear()
            try:
                rest = await self._pass()
            except Exception:
                log.exception("pass failed; will retry")
                rest = _RETRY_SECONDS
                self.resync()
            await asyncio.sleep(rest)

    def _some_are_connecting(self) -> bool:
        links = self._members.links
        return len(links) < len(self._members.clusters) or any(link.connecting for link in links.values())

    async def _pass(self) -> float:
        """Returns how long to rest."""
        began = paused = time.monotonic()
        if self._reserver.has_lapsed(self._hub.line):
            self._held = set()
        line, held = self._hub.line, self._held
        self.causes = {ask: cause for ask, cause in self.causes.items() if ask in line.waiting}
        held.intersection_update(self.causes)
        if not (waiting := self._worth_trying()):
            return _rest_after(time.monotonic() - began)
        releases: list[Release] = []
        for outcome in go_round(self._board(waiting), waiting):
            if isinstance(outcome, Hold):
                held.add(outcome.ask)
                self._note(outcome)
            else:
                releases += outcome
            if len(releases) >= _RELEASES_PER_PASS or (releases and time.monotonic() - began > _PATIENCE_SECONDS):
                self._wanted.set()
                break
            if time.monotonic() - paused > _SLICE_SECONDS:
                await asyncio.sleep(0)
                paused = time.monotonic()
        metrics.PASS_SECONDS.observe(worked := time.monotonic() - began)
        # No event tells that a member's watches work again.
        faltering = any(link.connection and link.connection.falters for link in self._members.links.values())
        rest = max([_rest_after(worked), *await asyncio.gather(*map(self._store, releases))])
        if faltering:
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.resync)
        return rest

    def _worth_trying(self) -> dict[Ask, list[Ticket]]:
        waiting = self._hub.line.waiting
        groups = {ask.group for ask in waiting if ask.group and ask not in self._held}
        return {
            ask: tickets[:] if ask.group else tickets[:_RELEASES_PER_PASS]
            for ask, tickets in waiting.items()
            if ask not in self._held or ask.group in groups
        }

    def _board(self, waiting: dict[Ask, list[Ticket]]) -> Board:
        line, members = self._hub.line, self._members
        board = Board(
            members={cluster.metadata.name: members.survey(cluster) for cluster in members.clusters.values()},
            queues=self._hub.queue_terms(),
            groups={group: line.group(group) for group in {ask.group for ask in waiting if ask.group}},
            priority_of=self._priorities(),
        )
        for queue, amounts in line.used.items():
            board.charge(queue, amounts)
        board.reservation = self._reserve(board)
        return board

    def _reserve(self, board: Board) -> Reservation | None:
        reserver, now = self._reserver, time.time()
        before, doubted = reserver.current, reserver.doubted_until
        reserver.review(board, self._hub.line, self.causes, self._members.drained, now)
        if reserver.doubted_until and not doubted:
            asyncio.get_running_loop().call_later(reserver.doubted_until - now + _RETRY_SECONDS, self.resync)
        if (kept := reserver.current) != before:
            self.resync()
            if kept and (job := self._hub.jobs.get(kept.job)):
                self._hub.record(job, "RoomReserved", f"cluster {kept.member} is kept for the job")
        return kept

    def _priorities(self) -> Callable[[str], int]:
        classes = {key.name: priority for key, priority in self._hub.priorities.items()}
        default = min((priority.value for priority in classes.values() if priority.is_default), default=0)
        return lambda name: classes[name].value if name in classes else default

    def _note(self, hold: Hold) -> None:
        known, self.causes[hold.ask] = self.causes.get(hold.ask), hold.cause
        if known is None or is_news(known, hold.cause):
            for ticket in self._hub.line.waiting.get(hold.ask, ()):
                self.on_new_cause(ticket.key)

    async def _store(self, release: Release) -> float:
        """Returns how long the next pass should wait. The choice is stored before anything is sent to the member."""
        hub, member = self._hub, release.member
        async with self._writers:
            entry = hub.jobs.entry(release.job)
            if entry is None or hub.line.ask_of(release.job) != release.ask:
                self.resync()
                return 0
            job, placement = entry.value, placement_of(entry.value.metadata)
            if member:
                where = {"member": member.name, "cluster_id": member.cluster_id, "in_place": member.in_place}
                placement = Placement.model_validate({"job_uid": job.uid, "attempt": placement.attempt + 1, **where})
            elif release.ask.has is None:
                placement = placement.model_copy(update={"resumes": job.status.version})
            placement = placement.model_copy(update={"replicas": sizes(job)})
            try:
                await hub.store_placement(entry, placement)
            except (Conflict, NotFound):
                self.resync()
                return 0
            except KubeError as error:
                log.warning("cannot store a placement", object=str(job.key), error=str(error))
                self.resync()
                if member and isinstance(error, ApiError) and error.code < 500:
                    hub.refusals.note(job.key, member.name, f"the hub refuses to store the choice: {error}")
                    return 0
                # The write may have happened. By then the watch has told, and its room is not given away twice.
                return _RETRY_SECONDS
        if member:
            metrics.PLACEMENTS.labels(member.name).inc()
            log.info("job placed", object=str(job.key), member=member.name)
            hub.record(job, "Dispatched", f"placed on cluster {member.name}")
        return 0

    def _allocated_rows(self) -> list[Row]:
        used = self._hub.line.used
        return [(queue, name, amount / NANOS_PER_UNIT) for queue in used for name, amount in used[queue].items()]

    def _waiting_rows(self) -> list[Row]:
        counts: Counter[tuple[str, str]] = Counter()
        for ask, tickets in self._hub.line.waiting.items():
            if cause := self.causes.get(ask):
                counts[ask.queue, cause.reason] += len(tickets)
        return [(*labels, count) for labels, count in counts.items()]


def _rest_after(seconds: float) -> float:
    return min(max(seconds * _REST_FACTOR, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)
