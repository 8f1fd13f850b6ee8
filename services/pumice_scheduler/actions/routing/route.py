"""One attempt's way through the network: the job's domain, and in it a domain for each subgroup."""

from collections.abc import Callable, Hashable, Iterator

from pumice_scheduler.actions.routing.courses import Course
from pumice_scheduler.actions.routing.guide import Guide
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.network.parties import Parties, Party, limit_refusal
from pumice_scheduler.engine.shapes import Shape


class Route:
    def __init__(self, guide: Guide, course: Course) -> None:
        self._guide, self.course = guide, course.anew()
        self.cramps = 0
        """How often a pod has found no node. A failure for any other cause would be the same in every domain."""
        self._latest: Course | None = None
        self._latest_was_for: Party | tuple[Hashable, list[Shape]] | None = None

    def party_of(self, task: Task) -> Party | None:
        return self._guide.parties.of(task)

    def courses(self, party: Party, least: int) -> Iterator[Course]:
        """For a subgroup. What was best for the last one is best for its like, for as long as there is room."""
        latest = self._latest
        if latest and self._latest_was_for is party:
            yield latest
            if latest.is_last:
                return
        likeness = party if party.anchors() else (party.topology, [task.shape for task in party.unplaced()])
        if latest and likeness is not party and likeness == self._latest_was_for and not party.former_nodes():
            latest.room -= len(party.waiting)
            if latest.room >= len(party.waiting):
                yield latest
        for course in self._guide.courses(party, least, self.course):
            self._latest, self._latest_was_for = course, likeness
            yield course

    def place(self, task: Task, place: Callable[[], bool]) -> bool:
        """One pod, whatever becomes of the rest of its subgroup."""
        party = self.party_of(task)
        return any(course.place(task, place) for course in (self.courses(party, 1) if party else (self.course,)))

    def likeness(self, party: Party) -> Hashable:
        """Equal for subgroups that fare alike if their pods are alike."""
        return party if party.anchors() else party.topology


def first_route(cycle: Cycle, parties: Parties) -> Route | None:
    """Into the job's best domain, if it may go to any."""
    guide = Guide(cycle, parties)
    course = None if limit_refusal(cycle.state.network, parties.job) else next(guide.courses(parties.whole, 1), None)
    return Route(guide, course) if course else None
