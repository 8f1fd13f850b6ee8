"""What the parts of the plugin share: the questions that are out, and how long an answer stands."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.bids import Bid
from pumice_scheduler.engine.cycle import Observer
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.extender.portraits import ClusterPortrait
from pumice_scheduler.plugins.extender.questions import Answer, Question, Topic
from pumice_scheduler.plugins.extender.settings import Settings

PATIENCE_SECONDS = 0.5
"""How long other jobs keep their place in line behind one whose answer has not come."""
SESSION_SECONDS = 1.0
_CONSENT_SECONDS = 5.0
_LONGEST_RETRY_SECONDS = 10.0
_VICTIM_SWITCHES = "enablePreemptable", "enableReclaimable"


@dataclass(eq=False, slots=True)
class Inquiry:
    """One matter, on which the extender is asked again and again."""

    result: Any = None
    error: str = ""
    asked_at: float | None = None
    """Set while a question is out."""
    until: float = -math.inf
    """When the last answer lapses."""
    refusals: int = 0


class Desk:
    def __init__(self, state: State, settings: Settings) -> None:
        self.state, self.settings = state, settings
        self.protocol = settings.server.protocol
        self.is_sluggish = False
        """Whether the last answer was slow or never came, so that asking for one job after another is not worth it."""
        self.bid: Bid | None = None
        """The latest of this cycle."""
        self._outbox: list[Question] = []
        self._awaited: dict[Question, tuple[Inquiry, Callable[[], None]]] = {}
        self._session_ends = -math.inf

    def is_fresh(self, inquiry: Inquiry) -> bool:
        return self.state.now < inquiry.until

    def send(self, topic: Topic) -> Question:
        verbs, opening = self.settings.verbs, None
        if (verbs.session_open or verbs.session_close) and self.state.now >= self._session_ends:
            self._session_ends = self.state.now + SESSION_SECONDS
            opening = ClusterPortrait.of(self.state) if verbs.session_open else ClusterPortrait([], [], [])
        self._outbox.append(Question(self.settings, topic, opening))
        return self._outbox[-1]

    def ask(self, inquiry: Inquiry, topic: Topic, then: Callable[[], None]) -> None:
        """Not during a trial. `then` is called once the inquiry has its answer."""
        inquiry.asked_at = self.state.now
        self._awaited[self.send(topic)] = inquiry, then

    def take_outbox(self) -> Iterator[Question]:
        outbox, self._outbox = self._outbox, []
        return iter(outbox)

    def hear(self, answer: Answer) -> None:
        if not (awaited := self._awaited.pop(answer.question, None)):
            return  # another extender's, or from before the configuration changed
        inquiry, then = awaited
        assert inquiry.asked_at is not None
        took = self.state.now - inquiry.asked_at
        self.protocol, self.is_sluggish = answer.protocol, took > PATIENCE_SECONDS or bool(answer.error)
        inquiry.result, inquiry.asked_at = answer.result, None
        inquiry.error = "" if self.settings.ignorable else answer.error
        # It must outlast the other questions that the job needs answered.
        inquiry.until = self.state.now + max(_CONSENT_SECONDS, 3 * took)
        then()

    def back_off(self, inquiry: Inquiry) -> float:
        """For an answer that holds something up. No event tells of a change of mind, so returns when to ask again."""
        first = self.state.retry_seconds
        inquiry.until = self.state.now + min(first * 2 ** min(inquiry.refusals, 16), max(first, _LONGEST_RETRY_SECONDS))
        inquiry.refusals += 1
        return inquiry.until


class Part(Observer):
    """Serves some of the verbs."""

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk.state, Arguments("extender", {}))
        self.desk = desk

    def applied_switches(self, switches: Mapping[str, bool]) -> Mapping[str, bool]:
        """A switch turns off its verb, not a method: the filter is also what makes a pod wait for its scores."""
        self.desk.settings = self.desk.settings.switched(switches)
        return {name: on for name, on in switches.items() if name in _VICTIM_SWITCHES}

    def prepare(self) -> None:
        """Put the questions that have come up in the cycle, which has just ended."""

    def forget(self, job: Job) -> None:
        """The job has changed: drop what is kept of it, if it waits for nothing."""

    def bid_of(self, job: Job) -> Bid | None:
        return self.desk.bid if self.desk.bid and self.desk.bid.job is job else None

    def single_out(self) -> None:
        if self.cycle:
            self.cycle.single_out()
