"""`vsub`, `vjobs`, `vqueues`, `vsuspend`, `vresume` and `vcancel`. Here -n is the name, and -N the namespace."""

from typing import Any

import click

from pumice_cli.commands.completers import complete_jobs, complete_queues
from pumice_cli.vcctl.commands.frame import (
    SETTINGS,
    Program,
    all_namespaces_flag,
    mandatory,
    name_flag,
    namespace_flag,
    talk,
    text_flag,
)
from pumice_cli.vcctl.commands.jobs import NO_NAME, name_filter, named, pod_flags, scheduler_filter

_name, _namespace = name_flag("-n", "job", complete_jobs), namespace_flag("-N")


@click.command(cls=Program, deed="run job", context_settings=SETTINGS)
@name_flag("-n", "job")
@namespace_flag("-N", "VOLCANO_DEFAULT_JOB_NAMESPACE")
@pod_flags("VOLCANO_DEFAULT_IMAGE", "VOLCANO_SCHEDULER_NAME")
@text_flag("-c", "--command", metavar="LINE", help="The container's command, split into words as a shell would.")
def vsub(name: str, namespace: str, **pods: Any) -> None:
    """Submit a job."""
    from pumice_cli.vcctl import submission

    talk(submission.submit, [submission.job_from_flags(mandatory(name, NO_NAME), namespace, **pods)])


@click.command(cls=Program, deed="view job", context_settings=SETTINGS)
@_name
@_namespace
@all_namespaces_flag
@scheduler_filter
@name_filter
def vjobs(name: str, namespace: str, all_namespaces: bool, scheduler: str, selector: str) -> None:
    """List jobs, or show the named one."""
    from pumice_cli.vcctl import jobs

    if name:
        talk(jobs.view, namespace, name)
    else:
        talk(jobs.list_jobs, "" if all_namespaces else namespace, jobs.Filter("", scheduler, selector))


@click.command(cls=Program, deed="get queue", context_settings=SETTINGS)
@name_flag("-n", "queue", complete_queues)
def vqueues(name: str) -> None:
    """List queues, or the named one."""
    from pumice_cli.vcctl import queues

    talk(queues.show, name, queues.SHORT_COLUMNS)


@click.command(cls=Program, deed="suspend job", context_settings=SETTINGS)
@_name
@_namespace
def vsuspend(name: str, namespace: str) -> None:
    """Abort a job, until it is resumed."""
    from pumice_cli.vcctl import jobs

    talk(jobs.suspend, namespace, named(name, "suspend"))


@click.command(cls=Program, deed="resume job", context_settings=SETTINGS)
@_name
@_namespace
def vresume(name: str, namespace: str) -> None:
    """Resume an aborted job."""
    from pumice_cli.vcctl import jobs

    talk(jobs.resume, namespace, named(name, "resume"))


@click.command(cls=Program, deed="cancel job", context_settings=SETTINGS)
@_name
@_namespace
def vcancel(name: str, namespace: str) -> None:
    """Delete a job."""
    from pumice_cli.vcctl import jobs

    talk(jobs.delete, namespace, named(name, "cancel"), "cancel")
