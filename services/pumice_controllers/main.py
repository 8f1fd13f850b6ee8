"""The program pumice-controllers."""

from argparse import Namespace
from collections.abc import Callable

import structlog

from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.runtime.controller import Controller
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice_controllers.caches import Caches
from pumice_controllers.cronjob.controller import CronJobController
from pumice_controllers.job.controller import JobController
from pumice_controllers.jobflow.controller import JobFlowController
from pumice_controllers.jobflow.templates import JobTemplateController
from pumice_controllers.owners.expiry import OwnerAwareExpiry
from pumice_controllers.podgroup.controller import PodGroupController
from pumice_controllers.queue.controller import QueueController
from pumice_controllers.selection import parse_selection
from pumice_controllers.volcanojob.controller import VolcanoJobController

log = structlog.get_logger()

# The name of the Lease and the source of Events. Sharing Volcano's Lease keeps the two from working at once.
COMPONENT = "vc-controller-manager"

CONTROLLERS: dict[str, Callable[[str, Caches, Namespace], Controller]] = {
    "job-controller": lambda name, caches, options: JobController(
        name,
        caches,
        workers=options.worker_threads,
        commands=options.feature_gates["QueueCommandSync"],
        priority_classes=options.feature_gates["PriorityClass"],
    ),
    "gc-controller": lambda name, caches, options: OwnerAwareExpiry(
        name, caches, workers=options.worker_threads_for_gc
    ),
    "queue-controller": lambda name, caches, options: QueueController(
        name, caches, workers=options.worker_threads_for_queue, commands=options.feature_gates["QueueCommandSync"]
    ),
    "pg-controller": lambda name, caches, options: PodGroupController(
        name,
        caches,
        workers=options.worker_threads_for_podgroup,
        follow_owners=options.feature_gates["WorkLoadSupport"],
        inherit=options.inherit_owner_annotations,
    ),
    "cronjob-controller": lambda name, caches, options: CronJobController(
        name, caches, workers=options.worker_threads_for_cronjob
    ),
    "jobflow-controller": lambda name, caches, _: JobFlowController(name, caches),
    "jobtemplate-controller": lambda name, caches, _: JobTemplateController(name, caches),
    "volcanojob-controller": lambda name, caches, _: VolcanoJobController(name, caches),
}
_GATED_BY = {
    "job-controller": "VolcanoJobSupport",
    "gc-controller": "VolcanoJobSupport",
    "volcanojob-controller": "VolcanoJobSupport",
    "cronjob-controller": "CronVolcanoJobSupport",
}

NOT_IN_THIS_RELEASE = ("hyperNode-controller", "colocation-config-controller", "sharding-controller")


def controller_flags() -> Flags:
    flags = service_flags(
        "pumice-controllers",
        "Runs jobs, schedules and flows, opens and closes queues, and gives other workloads their PodGroups.",
        metrics_address=":8081",
        lease_name=COMPONENT,
    )
    flags.text("--controllers", "*,-sharding-controller", f"*, +name or -name, of {', '.join(CONTROLLERS)}")
    flags.texts("--scheduler-name", [DEFAULT_SCHEDULER_NAME], "whose pods get PodGroups; the first is jobs' default")
    flags.boolean("--inherit-owner-annotations", True, "shape a pod's automatic PodGroup by its owner's annotations")
    flags.integer("--worker-threads", 16, "jobs that are reconciled at once", minimum=1)
    flags.integer("--worker-threads-for-podgroup", 5, "automatic PodGroups that are reconciled at once", minimum=1)
    flags.integer("--worker-threads-for-queue", 5, "queues that are reconciled at once", minimum=1)
    flags.integer("--worker-threads-for-gc", 5, "expired jobs that are deleted at once", minimum=1)
    flags.integer("--worker-threads-for-cronjob", 3, "CronJobs that are reconciled at once", minimum=1)
    flags.feature_gates(
        dict.fromkeys(
            ("VolcanoJobSupport", "CronVolcanoJobSupport", "WorkLoadSupport", "QueueCommandSync", "PriorityClass"), True
        )
    )
    flags.no_effect("--max-requeue-num", "a job is never given up on; its status says what it waits for")
    no_sharding = "this release has no sharding-controller"
    for name in (
        "--sharding-configmap",
        "--sharding-configmap-namespace",
        "--shard-sync-period",
        "--scheduler-configs",
    ):
        flags.no_effect(name, no_sharding)
    flags.no_effect("--enable-node-event-trigger", no_sharding, boolean=True)
    return flags


def setup(manager: Manager, options: Namespace) -> None:
    try:
        selection = parse_selection(options.controllers, [*CONTROLLERS, *NOT_IN_THIS_RELEASE])
    except ValueError as error:
        raise StartupError(f"--controllers: {error}") from None
    if absent := list(filter(selection.includes, NOT_IN_THIS_RELEASE)):
        log.info("selected controllers have no effect", controllers=",".join(absent), why="not in this release")
    caches = Caches(manager, options.scheduler_name)
    for name, build in CONTROLLERS.items():
        if selection.includes(name) and (name not in _GATED_BY or options.feature_gates[_GATED_BY[name]]):
            manager.add(build(name, caches, options))


def main() -> None:
    run_service(controller_flags(), setup, event_source=COMPONENT)
