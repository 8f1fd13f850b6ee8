"""A serving certificate that can change under its listeners, and the files that it may be read from."""

import asyncio
import os
import ssl
from argparse import Namespace
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import structlog
from cryptography import x509
from prometheus_client import Gauge

from pumice.runtime.component import Component, Fault
from pumice.runtime.errors import StartupError
from pumice.runtime.manager import Manager

log = structlog.get_logger()

# A mounted Secret changes by the swap of a symbolic link, which reading the files sees most surely.
_POLL_SECONDS = 1.0

EXPIRY = Gauge(
    "pumice_certificate_expiry_timestamp_seconds", "When the certificate that is being served expires; 0 without one"
)


class ServingCertificate:
    def __init__(self) -> None:
        self.context = self._current = _new_context()
        """What a listener is given. It hands each new connection over to the newest certificate."""
        self.context.sni_callback = self._hand_over

    def use(self, context: ssl.SSLContext, expiry: datetime) -> None:
        self._current = context
        EXPIRY.set(expiry.timestamp())

    def _hand_over(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _first: ssl.SSLContext) -> None:
        connection.context = self._current


def server_context(certificate: bytes, key: bytes) -> ssl.SSLContext:
    """Raises ValueError if OpenSSL will not serve with these. It reads only files, so it gets one in memory."""
    with os.fdopen(os.memfd_create("certificate"), "wb", buffering=0) as file:
        file.write(certificate + b"\n" + key)
        path = Path(f"/proc/self/fd/{file.fileno()}")
        return context_of_files(path, path)


class CertificateFiles(Component):
    """While the files are unusable, as they are halfway through a renewal, the last good ones stay in force."""

    leader_only = False
    kind = "watcher"

    def __init__(self, certificate: Path, key: Path, authority: Path | None, *, core: bool = True) -> None:
        super().__init__("certificate", core=core)
        self.authorities: list[x509.Certificate] = []
        self.on_change: Callable[[], None] | None = None
        self._certificate, self._key, self._authority = certificate, key, authority
        self._contents: list[bytes] = []
        self._error: str | None = None
        self._serving = ServingCertificate()
        self.context = self._serving.context
        self.refresh()
        if self._error:
            raise StartupError(self._error)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            earlier_error = self._error
            if self.refresh():
                log.info("certificate reloaded", expires=self._expiry.isoformat())
                if self.on_change:
                    self.on_change()
            elif self._error and self._error != earlier_error:
                log.warning("keeping the last good certificate", error=self._error)

    def faults(self) -> list[Fault]:
        faults = []
        if self._error:
            faults.append(Fault(self._error, "mend the files; until then the last good certificate is served"))
        if self._expiry < datetime.now(UTC):
            message = f"the serving certificate expired on {self._expiry:%Y-%m-%d}"
            faults.append(Fault(message, f"put a new one in {self._certificate}", blocking=self.core))
        return faults

    def refresh(self) -> bool:
        """Whether new files were taken in."""
        paths = [path for path in (self._certificate, self._key, self._authority) if path]
        try:
            contents = [path.read_bytes() for path in paths]
            changed = contents != self._contents
            if changed:
                self._load(*contents)
        except (OSError, ValueError) as error:
            self._error = f"cannot use the certificate files {', '.join(map(str, paths))}: {error}"
            return False
        self._contents, self._error = contents, None
        return changed

    def _load(self, certificate: bytes, _key: bytes, authority: bytes | None = None) -> None:
        expiry = _certificates(certificate, self._certificate)[0].not_valid_after_utc
        authorities = [] if authority is None else _certificates(authority, self._authority)
        self._serving.use(context_of_files(self._certificate, self._key), expiry)
        self._expiry, self.authorities = expiry, authorities


def certificate_files(manager: Manager, options: Namespace, *, core: bool) -> CertificateFiles:
    """The files that the flags name, shared by all of a service's listeners. If `core`, expiry makes it unready."""
    for component in manager.health.components:
        if isinstance(component, CertificateFiles):
            return component
    authority = Path(options.ca_cert_file) if options.ca_cert_file else None
    files = CertificateFiles(Path(options.tls_cert_file), Path(options.tls_private_key_file), authority, core=core)
    manager.add(files)
    return files


def _certificates(pem: bytes, source: Path | None) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        raise ValueError(f"{source} holds no certificate in PEM") from None


def context_of_files(certificate: Path, key: Path) -> ssl.SSLContext:
    context = _new_context()
    try:
        # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise ValueError(f"{key} is not the certificate's own key, unencrypted and in PEM") from None
    return context


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context
