"""A small certificate authority. Keys are ECDSA P-256, and certificates pass OpenSSL's strict checks."""

import ipaddress
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFETIME = timedelta(days=3650)
LEAF_LIFETIME = timedelta(days=365)

# A certificate starts in the past, so that a peer whose clock is behind accepts it.
BACKDATING = timedelta(hours=1)
_MAX_COMMON_NAME = 64
_PEM_START = b"-----BEGIN CERTIFICATE-----"


@dataclass(frozen=True)
class Credential:
    """A certificate and its private key, both as PEM."""

    certificate: bytes
    key: bytes = field(repr=False)


def make_authority(name: str, lifetime: timedelta = AUTHORITY_LIFETIME, now: datetime | None = None) -> Credential:
    """A self-signed authority that can sign leaves, but no other authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _subject(name)
    builder = _builder(subject, key, lifetime, now, is_authority=True)
    return _signed(builder, key, subject, key)


def issue_serving(
    authority: Credential, hosts: Sequence[str], lifetime: timedelta = LEAF_LIFETIME, now: datetime | None = None
) -> Credential:
    """A certificate for a server that is reached by any of these DNS names or IP addresses."""
    if not hosts:
        raise ValueError("a serving certificate needs at least one host name or address")
    names = x509.SubjectAlternativeName([_host_name(host) for host in hosts])
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    return _issue(authority, _subject(hosts[0][:_MAX_COMMON_NAME]), lifetime, now, usage, names)


def issue_client(
    authority: Credential, user: str, groups: Iterable[str] = (), lifetime: timedelta = LEAF_LIFETIME
) -> Credential:
    """A certificate that an API server which trusts the authority takes for this user, in these groups."""
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    return _issue(authority, _subject(user, groups), lifetime, None, usage)


def certificates_in(pem: bytes) -> list[x509.Certificate]:
    """Like the API server, it skips whatever is not a certificate, and keeps the rest."""
    certificates = []
    for block in pem.split(_PEM_START)[1:]:
        with suppress(ValueError, x509.InvalidVersion):
            certificates.append(x509.load_pem_x509_certificate(_PEM_START + block))
    return certificates


def as_pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def _issue(
    authority: Credential,
    subject: x509.Name,
    lifetime: timedelta,
    now: datetime | None,
    *extensions: x509.ExtensionType,
) -> Credential:
    issuer_key = serialization.load_pem_private_key(authority.key, password=None)
    if not isinstance(issuer_key, ec.EllipticCurvePrivateKey):
        raise ValueError("the authority's key is not an ECDSA key")
    key = ec.generate_private_key(ec.SECP256R1())
    builder = _builder(subject, key, lifetime, now, is_authority=False)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return _signed(builder, key, x509.load_pem_x509_certificate(authority.certificate).subject, issuer_key)


def _builder(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    lifetime: timedelta,
    now: datetime | None,
    *,
    is_authority: bool,
) -> x509.CertificateBuilder:
    now = now or datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _signed(
    builder: x509.CertificateBuilder,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    issuer_key: ec.EllipticCurvePrivateKey,
) -> Credential:
    certificate = (
        builder.issuer_name(issuer)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    # The traditional form, which every Kubernetes program reads, also as a key for signing tokens.
    key_pem = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return Credential(certificate.public_bytes(pem), key_pem)


def _subject(name: str, organizations: Iterable[str] = ()) -> x509.Name:
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, organization) for organization in organizations]
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
