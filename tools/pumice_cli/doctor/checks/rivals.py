"""Does anything else schedule the same pods, or run the same jobs?"""

from collections.abc import Iterator

from pumice.api.documents import DocumentError, parse_documents
from pumice_cli.doctor import causes
from pumice_cli.doctor.facts import Facts, Service, Unknown
from pumice_cli.doctor.findings import Check, Finding
from pumice_cli.doctor.remedies import Remedies
from pumice_cli.doctor.workloads import CONTROLLERS, SCHEDULER, Product, Workload

CHECK = Check("rivals")
_KUBE_SCHEDULER_NAME = "default-scheduler"


def check_rivals(facts: Facts, remedies: Remedies) -> list[Finding]:
    findings = [finding for component in (SCHEDULER, CONTROLLERS) for finding in _rivals(component, facts, remedies)]
    if facts.elsewhere_unknown:
        findings.append(CHECK.not_checked(f"other namespaces cannot be searched: {facts.elsewhere_unknown.reason}"))
    names = sorted({name for service in _working(facts, SCHEDULER) for name in service.scheduler_names})
    return findings or ([CHECK.ok(f"no other scheduler in sight serves {', '.join(names)}")] if names else [])


def _working(facts: Facts, component: str) -> list[Service]:
    return [each for each in facts.of(component) if (each.workload.active if each.workload else each.reports)]


def _rivals(component: str, facts: Facts, remedies: Remedies) -> Iterator[Finding]:
    ours = _working(facts, component)
    if not ours:
        return
    others = [other for other in facts.others if other.component == component]
    for position, other in enumerate([*ours, *others]):
        if other.workload and other.workload.product is Product.KUBERNETES:
            yield from _profiles(other, other.workload, ours, remedies)
            continue
        # All controllers act on all Jobs, whatever scheduler those name.
        met = [
            own for own in ours[:position] if component == CONTROLLERS or own.scheduler_names & other.scheduler_names
        ]
        if met:
            yield _second(met[0], other, remedies)


def _second(own: Service, other: Service, remedies: Remedies) -> Finding:
    shared_names = ", ".join(sorted(own.scheduler_names & other.scheduler_names))
    work = f"serves the scheduler name {shared_names}" if own.component == SCHEDULER else "runs jobs"
    if workload := other.workload:
        who = f"{'Volcano' if workload.product is Product.VOLCANO else 'a second Pumice'} ({workload.key})"
        remedy = [
            "# Stop one of them. Do not uninstall Volcano's chart, which deletes every job: docs/replacing-volcano.md.",
            remedies.on("scale", "deployment", workload.key, "--replicas=0"),
        ]
    else:
        who, remedy = f"the {other.name} at {other.replicas[0].name}", ["# Stop one of them."]
    take_turns = own.lease_key is not None and own.lease_key == other.lease_key
    effect = "they share a Lease, so either may take over" if take_turns else "both work at once"
    if take_turns and not other.workload:
        return CHECK.warning(f"{who} also {work}, unless it is a pod of {own.name}: {effect}", *remedy)
    return CHECK.fault(f"{who} also {work}: {effect}", *remedy, explains=[causes.rival(own.component)])


def _profiles(other: Service, workload: Workload, ours: list[Service], remedies: Remedies) -> Iterator[Finding]:
    file = other.configuration
    if workload.flag("--config") and not (file and isinstance(file.content, str)):
        why = file.content.reason if file and isinstance(file.content, Unknown) else "they are in no ConfigMap"
        yield CHECK.not_checked(f"the profiles of the kube-scheduler {workload.key}: {why}")
        return
    profiles = _profile_names(file.content) if file and isinstance(file.content, str) else {_KUBE_SCHEDULER_NAME}
    if shared := sorted(profiles & {name for own in ours for name in own.scheduler_names}):
        yield CHECK.fault(
            f"the kube-scheduler {workload.key} has a profile named {', '.join(shared)}, and binds pods without gangs",
            "# Rename that profile and restart that scheduler, or give Pumice another --scheduler-name.",
            *([remedies.on("edit", "configmap", file.place.source)] if file else []),
        )


def _profile_names(content: str) -> set[str]:
    try:
        profiles = parse_documents(content)[0].get("profiles") or [{}]
        return {str(profile.get("schedulerName") or _KUBE_SCHEDULER_NAME) for profile in profiles}
    except (DocumentError, AttributeError, LookupError, TypeError):
        return set()  # kube-scheduler does not start on such a file
