"""Would the API server trust the webhook's certificate, today and in the days to come?"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from pumice_cli.doctor import causes
from pumice_cli.doctor.checks.admission import own_services, was_called
from pumice_cli.doctor.facts import Facts, ServingCertificate, Unknown
from pumice_cli.doctor.findings import Check, Finding
from pumice_cli.doctor.remedies import Remedies
from pumice_cli.doctor.webhooks import Webhook
from pumice_cli.doctor.workloads import ADMISSION

CHECK = Check("certificate")
_LONGEST_NOTICE = timedelta(days=30)
# Whoever renews certificates does so well before the last tenth of their life.
_LAST_PART = 0.1


def check_certificates(facts: Facts, remedies: Remedies) -> list[Finding]:
    if isinstance(facts.webhooks, Unknown):
        return [CHECK.not_checked("the CA bundles are in the webhook configurations, which cannot be listed")]
    # A configuration that points to nothing, or to somebody else, is a fault of its own.
    services = {key for key in own_services(facts) or facts.backends if facts.backends.get(key)}
    webhooks = [hook for hook in facts.webhooks if not hook.service or hook.service in services]
    if not webhooks:
        return []
    renew = _renewal(facts, remedies)
    findings = list(_bundles(webhooks, facts.now, renew))
    if isinstance(facts.certificates, Unknown):
        message = f"the serving certificate: {facts.certificates.reason}"
        return [*findings, CHECK.not_checked(message, caused_by=[causes.down(ADMISSION)])]
    for certificate in {each.chain[0]: each for each in facts.certificates}.values():
        findings += _serving(certificate, webhooks, facts, renew)
    expiry = min(each.chain[0].not_valid_after_utc for each in facts.certificates)
    return findings or [CHECK.ok(f"trusted, for the right name, and valid until {expiry:%Y-%m-%d}")]


def _renewal(facts: Facts, remedies: Remedies) -> list[str]:
    workload = next((service.workload for service in facts.of(ADMISSION) if service.workload), None)
    if workload and workload.flag("--certificate-secret"):
        advice = "# The webhook renews and injects its certificates itself. Its log says what stops it."
        return [advice, remedies.logs(workload), remedies.restart(workload)]
    return [
        "# Renew the files that --tls-cert-file and --tls-private-key-file name, and put their CA in each caBundle.",
        "# With cert-manager, its Certificate says what is wrong:",
        remedies.kubectl("-n", facts.namespace, "describe", "certificates"),
    ]


def _fault(message: str, remedy: Sequence[str], webhooks: Sequence[Webhook] = ()) -> Finding:
    return CHECK.fault(
        message,
        *remedy,
        details=sorted({webhook.configuration for webhook in webhooks}),
        explains=[causes.WEBHOOK],
        caused_by=[causes.rights(ADMISSION), causes.down(ADMISSION)],
    )


def _bundles(webhooks: Sequence[Webhook], now: datetime, renew: Sequence[str]) -> Iterator[Finding]:
    # A URL may have a certificate that the API server's own host trusts.
    if empty := [webhook for webhook in webhooks if webhook.service and not webhook.authorities]:
        yield _fault("webhook configurations have no usable caBundle", renew, empty)
    newest = [(hook, max(hook.authorities, key=_expiry)) for hook in webhooks if hook.authorities]
    if expired := [hook for hook, authority in newest if _expiry(authority) < now]:
        yield _fault("every CA in the caBundle has expired", renew, expired)
    elif ending := [authority for _, authority in newest if _ends_soon(authority, now)]:
        yield CHECK.warning(f"the CA in the caBundle expires on {_when(_expiry(ending[0]))}", *renew)


def _serving(
    certificate: ServingCertificate, webhooks: Sequence[Webhook], facts: Facts, renew: Sequence[str]
) -> Iterator[Finding]:
    leaf, subject = certificate.chain[0], f"the certificate {certificate.source}"
    if _expiry(leaf) < facts.now:
        yield _fault(f"{subject} expired on {_when(_expiry(leaf))}", renew)
    elif facts.now < leaf.not_valid_before_utc:
        yield _fault(f"{subject} is not valid until {_when(leaf.not_valid_before_utc)}", ["# Compare the clocks."])
    elif _ends_soon(leaf, facts.now):
        yield CHECK.warning(f"{subject} expires on {_when(_expiry(leaf))}", *renew)
    names = _names(leaf)
    if wrong := sorted({hook.host for hook in webhooks if not any(_covers(name, hook.host) for name in names)}):
        yield _fault(f"{subject} is for {', '.join(names) or 'no name'}, not for {', '.join(wrong)}", renew)
    distrusting = [hook for hook in webhooks if hook.authorities and not _trusted(certificate.chain, hook.authorities)]
    called = {run.path for run in facts.dry_runs if was_called(run)}
    if distrusting and len(certificate.chain) == 1 and len(distrusting) == len(webhooks) and called:
        yield CHECK.not_checked(f"the issuer of {subject}: it is not in the caBundle, yet the API server's call worked")
    elif distrusting:
        yield _fault(f"{subject} is not signed by a CA in the caBundle", renew, distrusting)


def _expiry(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_after_utc


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _ends_soon(certificate: x509.Certificate, now: datetime) -> bool:
    life = _expiry(certificate) - certificate.not_valid_before_utc
    return _expiry(certificate) - now < min(life * _LAST_PART, _LONGEST_NOTICE)


def _names(certificate: x509.Certificate) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType, ValueError):
        return []
    return [*names.get_values_for_type(x509.DNSName), *map(str, names.get_values_for_type(x509.IPAddress))]


def _covers(name: str, host: str) -> bool:
    return name.lower() in (host, f"*.{host.partition('.')[2]}")


def _trusted(chain: Sequence[x509.Certificate], authorities: Sequence[x509.Certificate]) -> bool:
    """Go's rules, which the API server follows, are laxer than those of cryptography's own verifier."""
    for certificate, issuer in zip(chain, [*chain[1:], None], strict=True):
        if any(certificate == authority or _issued(certificate, authority) for authority in authorities):
            return True
        if issuer is None or not _issued(certificate, issuer):
            break
    return False


def _issued(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (InvalidSignature, UnsupportedAlgorithm, TypeError, ValueError):
        return False
    return True
