"""The program pumice-descheduler."""

from argparse import Namespace

from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.runtime.flags import Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags

# The name of the Lease and the source of Events.
COMPONENT = "volcano-descheduler"


def descheduler_flags() -> Flags:
    flags = service_flags(
        "pumice-descheduler",
        "Moves pods off nodes that are hot, or that a waiting gang needs whole.",
        metrics_address=":10258",
        lease_name=COMPONENT,
    )
    flags.text("--policy-config-file", None, "the DeschedulerPolicy; it is read again whenever it changes")
    flags.duration("--descheduling-interval", "0s", "time between two passes; 0 to use the cron expression")
    flags.text("--descheduling-interval-cron-expression", None, "when passes run, if the interval is 0")
    flags.boolean("--dry-run", False, "only log and count what would be evicted")
    flags.duration("--move-cooldown", "30m", "how long a workload that was moved is not moved again")
    flags.texts("--scheduler-name", [DEFAULT_SCHEDULER_NAME], "the scheduler whose profile and waiting gangs are read")
    return flags


def setup(manager: Manager, options: Namespace) -> None:
    raise NotImplementedError


def main() -> None:
    run_service(descheduler_flags(), setup, event_source=COMPONENT)
