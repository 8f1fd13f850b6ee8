"""The rules for a HyperJob, and the Jobs that it would yield."""

from collections.abc import Mapping
from dataclasses import dataclass

from pumice.api.hyperjob import HyperJob, child_specs
from pumice.api.hyperjob_faults import LONGEST_JOB_NAME, hyper_job_faults, longest_child_name, size_faults
from pumice.api.job import Job
from pumice.api.objects import JsonObject
from pumice_admission.rules.embedded import EmbeddedJob, ignored_edits
from pumice_admission.rules.job import default_job, name_of
from pumice_admission.rules.verdict import Finding, Verdict, read


@dataclass(frozen=True)
class Child(EmbeddedJob):
    """The last Job of an entry, which has the longest name. `path` is that of the entry."""

    inherited: frozenset[str] = frozenset()
    """The fields that it has from the HyperJob's own spec, where they have the same path."""

    @property
    def spec_path(self) -> str:
        return f"{self.path}.templateSpec"

    def located(self, finding: Finding) -> Finding:
        """Its metadata is the HyperJob's own."""
        if finding.field.startswith("spec") and finding.field.partition("]")[0] + "]" not in self.inherited:
            return Finding(self.spec_path + finding.field.removeprefix("spec"), finding.message)
        return finding


def validate_hyper_job(hyper_job: HyperJob) -> Verdict:
    faults = [Finding(*fault) for fault in hyper_job_faults(hyper_job, name_of(hyper_job.metadata))]
    if hyper_job.spec.plugins and (count := hyper_job.spec.job_count) > 1:
        apart = f"each of the {count} Jobs gets them by itself: they connect its own pods, and not one Job with another"
        return Verdict(faults, [Finding("spec.plugins", apart)])
    return Verdict(faults)


def children(raw: JsonObject, scheduler_name: str) -> dict[str, Child]:
    """By the name of the entry. What `validate_hyper_job` refuses for its size or its name is left out."""
    hyper_job = read(HyperJob, raw)
    if any(size_faults(hyper_job.spec)):
        return {}
    found, specs = {}, child_specs(raw.get("spec") or {})
    for position, replicated in enumerate(hyper_job.spec.replicated_jobs):
        name = longest_child_name(name_of(hyper_job.metadata), replicated)
        if len(name) <= LONGEST_JOB_NAME:
            path = f"spec.replicatedJobs[{position}]"
            metadata = {"name": name, "annotations": hyper_job.metadata.annotations}
            job = default_job({"metadata": metadata, "spec": specs[position]}, scheduler_name)
            plugins = hyper_job.spec.plugins.keys() - replicated.template_spec.plugins.keys()
            inherited = frozenset(f"spec.plugins[{plugin}]" for plugin in plugins)
            found[replicated.name] = Child(read(Job, job, path), job, path, inherited=inherited)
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
