"""Why a job, a PodGroup or a pod waits, and what would start it."""

from pumice.api.kinds import Kind
from pumice.api.objects import Key
from pumice_insight.explain.explanation import Explanation, Layer, Remedy
from pumice_insight.explain.standing import ending, running
from pumice_insight.explain.subject import subject_of
from pumice_insight.explain.wording import sentence
from pumice_insight.snapshot import Snapshot

__all__ = ["Explanation", "Layer", "Remedy", "explain"]


def explain(snapshot: Snapshot, kind: Kind, key: Key) -> Explanation:
    subject = subject_of(snapshot, kind, key)
    if finding := ending(subject) or (running(subject) if subject.is_placed else None):
        return Explanation(subject.named, False, finding.layer, finding.cause, finding.headline, basis="status")
    headline = sentence(subject.reported or "it has no status yet")
    return Explanation(subject.named, True, Layer.SCHEDULER, "other", headline, basis="status")
