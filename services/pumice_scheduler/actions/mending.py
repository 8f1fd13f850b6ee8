"""Gets a partly bound gang, or a partly bound subgroup of one, its missing members before newcomers take the room."""

from collections.abc import Iterable
from functools import partial

from pumice.api.duration import format_duration
from pumice_scheduler.actions.needs import may_hold_room, role_shortfalls, split_by_need
from pumice_scheduler.actions.placement import Placement
from pumice_scheduler.actions.routing.route import first_route
from pumice_scheduler.actions.sites import Sites
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.jobs import Job, Task
from pumice_scheduler.engine.network.parties import parties_of
from pumice_scheduler.engine.obstacles import obstacle
from pumice_scheduler.engine.policy import Policy
from pumice_scheduler.engine.reasons import Verdict, Wait
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.subgroups import Subgroup
from pumice_scheduler.engine.task_states import ACTIVE, READY, VIABLE, TaskState

# A pod's owner replaces it within moments or not at all.
VACANCY_SECONDS = 10.0
_SOURCE = "mending"


class Mender:
    def __init__(self, state: State, policy: Policy, arguments: Arguments) -> None:
        self._state, self._policy = state, policy
        self._timeout = arguments.duration("mendTimeout", "5m")
        self._releases = arguments.boolean("releaseUnmended", False)
        self._tracker = state.track()
        self._broken: dict[Job, None] = {}
        self._clocks: dict[Job, float] = {}
        """When each gang broke. That stands until its binds have succeeded, or each failed try would start it anew."""
        self._untried: list[Job] = []

    def begin(self) -> None:
        """Find the broken gangs. Each is tried in every cycle, since what it holds lasts only for one."""
        for job in self._tracker.take_jobs():
            was_mending, job.mending = job.mending, self._is_broken(job)
            if was_mending and not job.mending:
                self._state.touch(job)  # an earlier action has passed it over
            if job.mending:
                self._broken[job] = None
                self._clocks.setdefault(job, self._state.now)
            else:
                self._forget(job)
        in_order = sorted(self._broken, key=lambda job: (-job.priority, self._policy.job_order(job)))
        self._untried = [job for job in reversed(in_order) if not job.count(TaskState.ALLOCATED)]

    def mend(self, cycle: Cycle, *, down_to: float) -> None:
        """Give a turn to each broken gang of at least this priority that has not had one."""
        while self._untried and self._untried[-1].priority >= down_to:
            job = self._untried.pop()
            if verdict := cycle.guarded(self._turn, job):
                self._state.pronounce(job, _SOURCE, verdict)
            else:
                self._forget(job)

    def _is_broken(self, job: Job) -> bool:
        vacancies = len(job.vacancies)
        is_broken = self._review_vacancies(job)
        if len(job.vacancies) != vacancies:
            self._state.touch(job)  # they count towards what it is charged
        return is_broken

    def _review_vacancies(self, job: Job) -> bool:
        """Drop those that no longer matter, and say whether anything is missing."""
        is_bound = not obstacle(self._state, job) and job.count(ACTIVE)
        ready = is_bound and self._policy.job_ready(job)
        if not is_bound or (ready and not (job.subgroups and job.subgroups.torn)):
            job.vacancies.clear()
            return False
        if ready:
            for uid in [uid for uid, vacancy in job.vacancies.items() if not self._is_torn_from(vacancy.stand_in)]:
                del job.vacancies[uid]
        for uid, vacancy in list(job.vacancies.items()):
            if vacancy.since is not None:
                if self._state.now < (expiry := vacancy.since + VACANCY_SECONDS):
                    self._state.timers.set(job, expiry)
                else:
                    del job.vacancies[uid]
        return bool(job.vacancies or (self._torn_subgroups_that_wait(job) if ready else job.unplaced))

    def _is_torn_from(self, task: Task) -> bool:
        """Whether a pod, or the stand-in for one, is missing from a subgroup that has others on nodes."""
        subgroups = task.job.subgroups
        subgroup = subgroups.subgroup_of(task) if subgroups and subgroups.torn else None
        return subgroup is not None and subgroup.is_torn and self._policy.subgroup_minimum(subgroup) > 0

    def _torn_subgroups_that_wait(self, job: Job) -> list[Subgroup]:
        torn = job.subgroups.torn if job.subgroups else ()
        return [
            each for each in torn if each.counts[VIABLE] > each.counts[READY] and self._policy.subgroup_minimum(each)
        ]

    def _forget(self, job: Job) -> None:
        job.mending = False
        job.verdicts.pop(_SOURCE, None)
        self._broken.pop(job, None)
        if not job.count(TaskState.BINDING):
            self._clocks.pop(job, None)

    def _turn(self, cycle: Cycle, job: Job) -> Verdict | None:
        invalid = self._policy.job_valid(job)
        verdict = Verdict(invalid) if invalid else self._place_missing(cycle, job)
        if verdict is None:
            return None
        deadline = self._clocks[job] + self._timeout
        if self._state.now < deadline:
            self._state.timers.set(job, deadline)
            if not job.count(TaskState.PIPELINED):  # else it holds all that it needs already
                self._hold_room(cycle, job)
            return verdict
        ready = self._policy.job_ready(job)
        if self._releases and job.unplaced:
            parts = [each.tasks for each in self._torn_subgroups_that_wait(job)] if ready else [job.tasks]
            for part in parts:
                self._give_back_nodes(cycle, part)
        broken = "a subgroup" if ready else "the gang"
        overdue = f"{broken} is partly bound and was not mended within {format_duration(self._timeout)}"
        verdict.cause = Wait(f"{overdue}: {verdict.cause.message}", verdict.cause.code)
        return verdict

    def _place_missing(self, cycle: Cycle, job: Job) -> Verdict | None:
        placement = Placement(cycle, job, grows_by=self._is_torn_from)
        while not (verdict := placement.turn()):
            if not self._is_broken(job):
                break
        return verdict

    def _hold_room(self, cycle: Cycle, job: Job) -> None:
        """Keep what room there is, for the members that wait and for those that are yet to be created."""
        members = [task for task in job.unplaced if may_hold_room(task)]
        stand_ins = [vacancy.stand_in for vacancy in job.vacancies.values()]
        needed, optional = split_by_need(job, [*sorted(members, key=self._policy.task_order), *stand_ins])
        # Any pod can make up the count, but not in the place of one that a role lacks.
        spare = job.spec.min_member - job.count(READY) - max(len(needed), sum(role_shortfalls(job).values()))
        parties = parties_of(self._state, self._policy, job, needed + optional)
        route = first_route(cycle, parties) if parties else None
        if parties and not route:
            return
        with cycle.trial() as trial:
            for tasks, count in ((needed, len(needed)), (optional, spare)):
                goal = len(trial) + count
                for task in Sites(cycle, tasks).in_order(tasks):
                    if len(trial) < goal and self._may_hold(task):
                        place = partial(cycle.search.place, trial, task, twins=goal - len(trial))
                        if route:
                            route.place(task, place)
                        else:
                            place()
            cycle.hold(trial)

    def _may_hold(self, task: Task) -> bool:
        return not (self._policy.pre_filter(task) or self._policy.queue_room(task))

    def _give_back_nodes(self, cycle: Cycle, tasks: Iterable[Task]) -> None:
        """Only if every pod may go and will be created again: they then wait in line, whole."""
        members = [task for task in tasks if task.state in ACTIVE]
        if all(task.info.controller and not self._policy.protects(task) for task in members):
            for task in members:
                cycle.evict(task, "an unmended gang")
