"""Is Pumice there at all, and each of its services?"""

from collections.abc import Iterator

from pumice_cli.doctor import causes
from pumice_cli.doctor.checks.admission import was_called
from pumice_cli.doctor.checks.crds import check_crds
from pumice_cli.doctor.facts import Facts, Lease, Service
from pumice_cli.doctor.findings import Check, Finding
from pumice_cli.doctor.remedies import Remedies
from pumice_cli.doctor.workloads import ADMISSION, AGENT, CONTROLLERS, SCHEDULER, Product

CHECK = Check("installation")
_OUTSIDE = "# For a service that runs outside the cluster, pass --readyz with its health address."
_WITHOUT = {
    SCHEDULER: "Pumice places no pod",
    CONTROLLERS: "Pumice runs no Job",
    ADMISSION: "jobs get in unchecked, and whoever may create a Command can close any Queue",
}


def is_installed(facts: Facts) -> bool:
    """True also where that cannot be told."""
    return bool(facts.here_unknown) or any(each.found or _works_unseen(each, facts) for each in facts.services)


def not_installed(facts: Facts, remedies: Remedies) -> list[Finding]:
    if elsewhere := next(facts.workloads_of(Product.PUMICE), None):
        found_in = elsewhere.key.namespace
        message = f"Pumice is not in the namespace {facts.namespace}, but in {found_in}"
        return [CHECK.fault(message, f"# Run this command with -n {found_in}, or without -n.")]
    if volcano := [str(workload.key) for workload in facts.workloads_of(Product.VOLCANO)]:
        advice = "# To replace it and keep every job, follow docs/replacing-volcano.md. Do not uninstall it first."
        return [CHECK.fault(f"this cluster runs Volcano ({', '.join(volcano)}), and not Pumice", advice)]
    install = remedies.helm("install", "volcano", "charts/pumice", "-n", facts.namespace, "--create-namespace")
    remedy = _OUTSIDE, "# Else install it, in a checkout, with the image values of docs/install.md:", install
    if not any(isinstance(crd, dict) for crd in facts.crds.values()):
        return [CHECK.fault("Pumice is not installed", *remedy)]
    return [
        CHECK.fault("there are CRDs, but none of Pumice's services is in sight", *remedy),
        *check_crds(facts, remedies),
    ]


def check_presence(facts: Facts, remedies: Remedies) -> Iterator[Finding]:
    in_cluster = any(service.workload for service in facts.services)
    if facts.agent_unknown and in_cluster:
        yield Check(AGENT).not_checked(f"whether it is installed: {facts.agent_unknown.reason}")
    for service in facts.services:
        if service.found:
            continue
        check, component = Check(service.component), service.component
        if facts.here_unknown:
            advice = f"# If Pumice is not in {facts.namespace}, name its namespace with -n."
            yield check.not_checked(f"its Deployment cannot be looked for: {facts.here_unknown.reason}", advice)
        elif _works_unseen(service, facts):
            yield check.not_checked("something does its work, but no Deployment of Pumice's", _OUTSIDE)
        elif service.switched_off:
            value = f"custom.{component.removesuffix('s')}_enable"
            message = f"it is switched off in the chart's values, so {_WITHOUT[component]}"
            yield check.warning(message, f"# If that is not meant, set {value}=true.")
        elif component != ADMISSION and service.lease is None and not in_cluster:
            # The others run outside the cluster, where one that holds no election leaves no trace.
            yield check.warning(f"nothing shows whether {service.name} runs: it has no pod and no Lease", _OUTSIDE)
        else:
            yield check.fault(
                f"no Deployment in {facts.namespace} runs {service.name}",
                *(remedies.reinstall() if in_cluster else [f"# Start {service.name}."]),
                _OUTSIDE,
                explains=[causes.down(component)],
                caused_by=[causes.UNNAMED_SERVICE],
            )


def _works_unseen(service: Service, facts: Facts) -> bool:
    stand_ins = (*facts.workloads_of(Product.VOLCANO), *facts.workloads_of(Product.PUMICE))
    if any(workload.component == service.component for workload in stand_ins):
        return False
    if service.component == ADMISSION:
        return any(map(was_called, facts.dry_runs))
    return isinstance(service.lease, Lease) and service.lease.renewed is True
