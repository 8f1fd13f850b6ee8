"""Runs the checks that make sense for what is installed."""

from pumice_cli.commands.cluster_options import ClusterOptions
from pumice_cli.doctor.checks.admission import check_admission, check_leftovers
from pumice_cli.doctor.checks.certificates import check_certificates
from pumice_cli.doctor.checks.configuration import check_configuration
from pumice_cli.doctor.checks.crds import check_crds
from pumice_cli.doctor.checks.leaders import check_leaders
from pumice_cli.doctor.checks.presence import check_presence, is_installed, not_installed
from pumice_cli.doctor.checks.rights import check_rights
from pumice_cli.doctor.checks.rivals import check_rivals
from pumice_cli.doctor.checks.services import check_services
from pumice_cli.doctor.facts import Facts
from pumice_cli.doctor.findings import Finding, fold
from pumice_cli.doctor.remedies import Remedies

_CHECKS = (
    check_crds,
    check_presence,
    check_services,
    check_leaders,
    check_rights,
    check_leftovers,
    check_admission,
    check_certificates,
    check_configuration,
    check_rivals,
)


def diagnose(facts: Facts, cluster: ClusterOptions) -> list[Finding]:
    releases = (service.workload.release for service in facts.services if service.workload)
    remedies = Remedies(cluster, facts.namespace, next(filter(None, releases), None))
    checks = _CHECKS if is_installed(facts) else (not_installed, check_leftovers)
    return fold(finding for check in checks for finding in check(facts, remedies))
