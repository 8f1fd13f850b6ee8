"""The program pumice-dispatcher."""

from argparse import Namespace

from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice_controllers.caches import Caches
from pumice_controllers.dispatcher.escort import Escort
from pumice_controllers.dispatcher.hub import Hub
from pumice_controllers.dispatcher.hyperjob.controller import HyperJobController
from pumice_controllers.dispatcher.lobby import Lobby
from pumice_controllers.dispatcher.members import Members
from pumice_controllers.dispatcher.placer import Placer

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
    flags.duration("--reserve-after", "0s", "keep room for a job that has waited this long; 0s for never")
    flags.no_effect("--dispatch-period", "jobs are dispatched as soon as something changes")
    return flags


def setup(manager: Manager, options: Namespace) -> None:
    if options.member_timeout <= 0:
        raise StartupError("--member-timeout must be above 0")
    if options.reserve_after < 0:
        raise StartupError("--reserve-after may not be negative")
    caches = Caches(manager, [DEFAULT_SCHEDULER_NAME])
    hub = Hub(caches, options.install_namespace)
    members = Members("member-controller", hub, workers_each=options.worker_threads, timeout=options.member_timeout)
    placer = Placer("placement-controller", hub, members, reserve_after=options.reserve_after)
    for component in (
        members,
        placer,
        Lobby("waiting-job-controller", hub, placer),
        Escort("placed-job-controller", hub, members),
        HyperJobController("hyperjob-controller", caches),
    ):
        manager.add(component)


def main() -> None:
    run_service(dispatcher_flags(), setup, event_source=COMPONENT)
