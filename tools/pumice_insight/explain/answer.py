"""Completes a finding: tries its remedies on copies of the cluster, and looks ahead for a start."""

from collections.abc import Container

from pumice.api.objects import Key
from pumice_insight.explain.case import Case
from pumice_insight.explain.diagnosis import scheduler_name
from pumice_insight.explain.explanation import Explanation, Layer, Remedy
from pumice_insight.explain.finding import Finding, Fix
from pumice_insight.explain.rehearsal import Rehearsal, changed, size_of
from pumice_insight.explain.standing import last_eviction
from pumice_insight.explain.subject import subject_of
from pumice_insight.explain.whereabouts import located
from pumice_insight.snapshot import Snapshot

MOST_OBJECTS_REHEARSED = 20_000
"""Over all the remedies of one explanation. Trying one loads the whole cluster."""


def plain(case: Case, finding: Finding, basis: str) -> Explanation:
    """With the remedies as they come."""
    subject, waiting = case.subject, finding.layer is not Layer.NONE
    answer = Explanation(
        subject.named,
        waiting,
        finding.layer,
        finding.cause,
        finding.headline,
        [*finding.details, *last_eviction(case)],
        [as_remedy(fix) for fix in finding.fixes],
        queue=subject.queue,
        since=subject.created if waiting and subject.created else None,
        basis=basis,
    )
    return located(answer, case)


class Trials:
    """Tries remedies for as long as the budget lasts."""

    def __init__(self, snapshot: Snapshot, unsubmitted: Container[tuple[str, Key]] = ()) -> None:
        """No command is given for the `unsubmitted` objects, which exist only in a file."""
        self._left, self._unsubmitted = MOST_OBJECTS_REHEARSED // max(1, size_of(snapshot)), unsubmitted

    def remedies(self, case: Case, finding: Finding) -> list[Remedy]:
        """Those that would start it come first."""
        remedies = []
        for fix in finding.fixes:
            in_a_file = any((raw["kind"], Key.of(raw)) in self._unsubmitted for raw in (*fix.put, *fix.drop))
            remedies.append(as_remedy(Fix(fix.text) if in_a_file else fix, *self._outcome(case, finding, fix)))
        return sorted(remedies, key=lambda remedy: not remedy.starts)

    def _outcome(self, case: Case, finding: Finding, fix: Fix) -> tuple[bool | None, str]:
        if not (fix.put or fix.drop):
            return None, ""
        if self._left <= 0:
            return None, "This was not tried, since the cluster is large."
        self._left -= 1
        snapshot, kind, key = changed(case.snapshot, fix.put, fix.drop), case.subject.kind, case.subject.key
        if snapshot.get(kind, key) is None:
            return None, ""
        rehearsal = Rehearsal(snapshot, scheduler_name(subject_of(snapshot, kind, key)))
        if (then := rehearsal.obstacle(rehearsal.case(kind, key))) is None:
            return True, "That would start it now."
        if then.headline == finding.headline:
            return False, "That alone would not start it."
        return False, f"Then it would wait for this: {then.headline}"


def as_remedy(fix: Fix, starts: bool | None = None, outcome: str = "") -> Remedy:
    text = f"{fix.text}; {fix.caution}" if fix.caution else fix.text
    return Remedy(f"{text}.", fix.pipeline, starts, outcome)
