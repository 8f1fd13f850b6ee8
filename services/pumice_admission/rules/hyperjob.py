"""The rules for a HyperJob, and the Jobs that it would yield."""

from collections.abc import Mapping
from dataclasses import dataclass

from pumice.api.hyperjob import HyperJob
from pumice.api.hyperjob_faults import LONGEST_JOB_NAME, hyper_job_faults, longest_child_name, size_faults
from pumice.api.job import Job
from pumice.api.objects import JsonObject
from pumice_admission.rules.embedded import EmbeddedJob, ignored_edits
from pumice_admission.rules.job import default_job, name_of
from pumice_admission.rules.verdict import Finding, Verdict, read


@dataclass(frozen=True)
class Child(EmbeddedJob):
    """The last Job of an entry, which has the longest name. `path` is that of the entry."""

    @property
    def spec_path(self) -> str:
        return f"{self.path}.templateSpec"

    def located(self, finding: Finding) -> Finding:
        """Its metadata is the HyperJob's own."""
        if finding.field.startswith("spec"):
            return Finding(self.spec_path + finding.field.removeprefix("spec"), finding.message)
        return finding


def validate_hyper_job(hyper_job: HyperJob) -> Verdict:
    return Verdict([Finding(*fault) for fault in hyper_job_faults(hyper_job, name_of(hyper_job.metadata))])


def children(raw: JsonObject, scheduler_name: str) -> dict[str, Child]:
    """By the name of the entry. What `validate_hyper_job` refuses for its size or its name is left out."""
    hyper_job = read(HyperJob, raw)
    found = {}
    for position, replicated in enumerate(() if any(size_faults(hyper_job.spec)) else hyper_job.spec.replicated_jobs):
        name = longest_child_name(name_of(hyper_job.metadata), replicated)
        if len(name) <= LONGEST_JOB_NAME:
            path = f"spec.replicatedJobs[{position}]"
            template = raw["spec"]["replicatedJobs"][position].get("templateSpec", {})
            metadata = {"name": name, "annotations": hyper_job.metadata.annotations}
            job = default_job({"metadata": metadata, "spec": template}, scheduler_name)
            found[replicated.name] = Child(read(Job, job, path), job, path)
    return found


def edit_warnings(new: HyperJob, old: HyperJob, now: Mapping[str, Child], before: Mapping[str, Child]) -> Verdict:
    """Of the changes that come too late for the Jobs that exist."""
    if old.status.has_ended:
        late = [Finding("spec", "the change has no effect: the HyperJob has ended")]
        return Verdict(warnings=late if new.spec != old.spec else [])
    started = [each.name for each in old.status.replicated_jobs_status if each.job_states]
    return Verdict(
        warnings=[
            now[name].located(warning)
            for name in started
            if name in now and name in before
            for warning in ignored_edits(now[name], before[name]).warnings
        ]
    )
