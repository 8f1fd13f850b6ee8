"""Why a job, a PodGroup or a pod waits, and what would start it."""

from pumice_insight.explain.dry_runs import dry_run
from pumice_insight.explain.explanation import Explanation, Layer, Remedy
from pumice_insight.explain.inquiry import explain

__all__ = ["Explanation", "Layer", "Remedy", "dry_run", "explain"]
