"""Explains something that is in the cluster."""

from dataclasses import replace

from pumice.api.kinds import HYPER_JOB, Kind
from pumice.api.objects import Key
from pumice_insight.explain import diagnosis
from pumice_insight.explain.answer import Trials, plain
from pumice_insight.explain.case import Case
from pumice_insight.explain.explanation import Explanation
from pumice_insight.explain.hyperjobs import explain_hyper_job
from pumice_insight.explain.rehearsal import Rehearsal, why_no_engine
from pumice_insight.explain.subject import subject_of
from pumice_insight.snapshot import Snapshot

_STATUS_SUFFICES = "status, which is enough for this"


def explain(snapshot: Snapshot, kind: Kind, key: Key) -> Explanation:
    """It changes nothing and does no I/O, but takes seconds on a large cluster. Raises Refused for an unknown key."""
    if kind == HYPER_JOB:
        return explain_hyper_job(snapshot, key)
    subject = subject_of(snapshot, kind, key)
    case = Case(snapshot, subject, subject.reported)
    if finding := diagnosis.past_scheduling(case):
        return plain(case, finding, _STATUS_SUFFICES)
    finding = diagnosis.before_scheduling(case, case)
    unattended = None if finding else diagnosis.unattended(case)
    if gap := why_no_engine(snapshot, subject):
        basis = f"status alone, since {gap}. Its numbers may be old, and no remedy was tried"
        return plain(case, finding or unattended or diagnosis.by_status(case), basis)
    trials = Trials(snapshot)
    if finding and not finding.passes:
        return replace(plain(case, finding, _STATUS_SUFFICES), remedies=trials.remedies(case, finding))
    rehearsal = Rehearsal(snapshot, diagnosis.scheduler_name(subject))
    copy = rehearsal.case(kind, key)
    finding = finding or rehearsal.obstacle(copy, really=case)
    if unattended:
        unattended.details.append(
            f"It would wait even then. {finding.headline}" if finding else "Nothing else holds it."
        )
        return plain(case, unattended, rehearsal.basis)
    if finding is None:
        return plain(case, diagnosis.without_obstacle(case), rehearsal.basis)
    answer = replace(plain(case, finding, rehearsal.basis), place=rehearsal.place(copy))
    start, outlook = rehearsal.forecast(copy, finding)
    return replace(answer, remedies=trials.remedies(case, finding), start=start, outlook=outlook)
