"""The program pumice-dispatcher."""

from argparse import Namespace

from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.runtime.flags import Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice_controllers.caches import Caches

COMPONENT = "volcano-dispatcher"


def dispatcher_flags() -> Flags:
    flags = service_flags(
        "pumice-dispatcher",
        "Places each marked Job on one member cluster, follows it there, and makes the Jobs of HyperJobs.",
        metrics_address=":8081",
        lease_name=COMPONENT,
    )
    flags.text("--install-namespace", "volcano-system", "the only namespace from which members' kubeconfigs are read")
    flags.integer("--worker-threads", 8, "jobs that are reconciled at once, for each member", minimum=1)
    flags.duration("--member-timeout", "10s", "how long a member's watches may fail before it is unready")
    flags.no_effect("--dispatch-period", "jobs are dispatched as soon as something changes")
    return flags


def setup(manager: Manager, options: Namespace) -> None:
    caches = Caches(manager, [DEFAULT_SCHEDULER_NAME])
    _ = caches.jobs


def main() -> None:
    run_service(dispatcher_flags(), setup, event_source=COMPONENT)
