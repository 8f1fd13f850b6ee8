"""Does exactly one replica do the work, in each service that has standbys?"""

from collections.abc import Iterator
from itertools import chain

from pumice.api.objects import Key
from pumice_cli.doctor import causes
from pumice_cli.doctor.facts import Facts, Readyz, Service, Unknown
from pumice_cli.doctor.findings import Check, Finding
from pumice_cli.doctor.remedies import Remedies
from pumice_cli.doctor.workloads import CONTROLLERS, DESCHEDULER, DISPATCHER, SCHEDULER

CHECK = Check("leaders")


def check_leaders(facts: Facts, remedies: Remedies) -> Iterator[Finding]:
    for service in chain.from_iterable(map(facts.of, (SCHEDULER, CONTROLLERS, DESCHEDULER, DISPATCHER))):
        if key := service.lease_key:
            yield _elected(service, key, remedies)
        elif service.workload or service.reports:
            yield _unelected(service, remedies)


def _unelected(service: Service, remedies: Remedies) -> Finding:
    count = service.workload.wanted_replicas if service.workload else len(service.reports)
    if count <= 1:
        return CHECK.ok(f"{service.name} has no standby, and holds no election")
    return CHECK.fault(
        f"{count} replicas of {service.name} work at once, since leader election is off",
        "# Give each --leader-elect=true, or run one replica.",
        *([remedies.on("scale", "deployment", service.workload.key, "--replicas=1")] if service.workload else []),
    )


def _elected(service: Service, key: Key, remedies: Remedies) -> Finding:
    lease, component = service.lease, service.component
    show = remedies.on("describe", "lease", key)
    claimants = [
        replica.name
        for replica in service.replicas
        if isinstance(replica.readyz, Readyz) and replica.readyz.leadership.leading
    ]
    if len(claimants) > 1:
        advice = "# Replicas must all use the same Lease. Compare their --leader-elect flags."
        return CHECK.fault(f"{service.name} has several leaders: {', '.join(claimants)}", advice, show)
    if claimants:
        return CHECK.ok(f"{service.name} is led by {claimants[0]}")
    if isinstance(lease, Unknown):
        return CHECK.not_checked(f"the Lease {key} cannot be read: {lease.reason}")
    if lease and isinstance(lease.renewed, Unknown):
        return CHECK.not_checked(f"whether the holder of the Lease {key} is alive: {lease.renewed.reason}")
    if not lease or not lease.renewed:
        state = f"{lease.holder} has stopped renewing" if lease and lease.holder else "nobody holds"
        return CHECK.fault(
            f"{service.name} has no leader: {state} the Lease {key}",
            "# A standby takes over within the lease's duration. If none does, its log says why.",
            remedies.logs(service.workload) if service.workload else show,
            explains=[causes.down(component)],
            caused_by=[causes.rights(component), causes.down(component)],
        )
    if leader := next((replica for replica in service.replicas if replica.holds(lease.holder)), None):
        return CHECK.ok(f"{service.name} is led by {leader.name}")
    if service.pods_unknown or not service.workload:  # there may be replicas that we were not told of
        return CHECK.not_checked(f"whether {lease.holder}, which holds the Lease {key}, is a replica of {service.name}")
    return CHECK.fault(
        f"a stranger, {lease.holder}, holds the Lease {key}, so no replica of {service.name} works",
        "# The holder's name starts with that of its pod or host. Stop it, and a replica takes over.",
        remedies.kubectl("get", "pods", "-A", f"--field-selector=metadata.name={lease.holder.partition('_')[0]}"),
        explains=[causes.down(component)],
        caused_by=[causes.rival(component)],
    )
