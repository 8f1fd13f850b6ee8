"""The rules for a job's plugins."""

import re

from pumice.api.job import JobSpec
from pumice_admission.rules.verdict import Finding, Findings

PLUGINS = ("env", "svc", "ssh", "pytorch", "mpi", "tensorflow", "ray", "hcclrank")

_SERVICE_NAME = re.compile(r"[a-z]([-a-z0-9]*[a-z0-9])?")


def plugin_faults(spec: JobSpec, job_name: str) -> Findings:
    for name in spec.plugins:
        if name not in PLUGINS:
            yield Finding(
                f"spec.plugins[{name}]", f"unable to find job plugin: {name}; the plugins are {', '.join(PLUGINS)}"
            )
    if master := _missing_task(spec, "mpi", "master"):
        yield Finding(
            "spec.plugins[mpi]",
            f"The specified mpi master task was not found: no task is named {master!r}; --master=TASK names another",
        )
    if "svc" in spec.plugins and not _SERVICE_NAME.fullmatch(job_name):
        yield Finding(
            "metadata.name",
            f"the svc plugin names a Service after the job, so {job_name!r} must start with a letter "
            "and have only lower-case letters, digits and '-'",
        )


def plugin_warnings(spec: JobSpec) -> Findings:
    if head := _missing_task(spec, "ray", "head"):
        yield Finding("spec.plugins[ray]", f"no task is named {head!r}, so there is no head; --head=TASK names another")


def _missing_task(spec: JobSpec, plugin: str, role: str) -> str | None:
    """The task that a plugin expects in a role, if the job has none of that name. An argument may rename the role."""
    if plugin not in spec.plugins:
        return None
    expected, words = role, iter(spec.plugins[plugin])
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in (f"-{role}", f"--{role}"):
            expected = value if equals else next(words, expected)
    return None if any(task.name == expected for task in spec.tasks) else expected
