"""Keeps the token and the TLS material current. Both rotate under a long-lived process."""

import asyncio
import ssl
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from pumice.kube.config import Cluster, Material
from pumice.kube.errors import ConfigError

log = structlog.get_logger()

REREAD_SECONDS = 60.0
_LOGIN_TIMEOUT_SECONDS = 60.0


@dataclass(frozen=True)
class Credentials:
    authorization: str | None = field(repr=False)
    tls: ssl.SSLContext | bool


@dataclass(frozen=True, repr=False)
class _TlsMaterial:
    ca: bytes | None
    certificate: bytes | None
    key: bytes | None


class CredentialSource:
    """Reads the credentials again every minute, and at once after the server has refused them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._current: Credentials | None = None
        self._material: _TlsMaterial | None = None
        self._fresh_until = 0.0
        self._lock = asyncio.Lock()

    async def get(self) -> Credentials:
        if self._current and time.monotonic() < self._fresh_until:
            return self._current
        async with self._lock:
            if not self._current or time.monotonic() >= self._fresh_until:
                self._current = await self._read_or_keep()
            return self._current

    def refused(self, credentials: Credentials) -> None:
        if credentials is self._current:
            self._fresh_until = 0.0

    async def _read_or_keep(self) -> Credentials:
        try:
            return await self._read()
        except ConfigError as error:
            if not self._current:
                raise
            log.warning("cannot refresh credentials; keeping the last ones", error=str(error))
            self._fresh_until = time.monotonic() + REREAD_SECONDS
            return self._current

    async def _read(self) -> Credentials:
        cluster, lifetime = self._cluster, REREAD_SECONDS
        token = _contents(cluster.token)
        authorization = f"Bearer {token.decode().strip()}" if token else None
        material = _TlsMaterial(*map(_contents, (cluster.ca, cluster.client_certificate, cluster.client_key)))
        if cluster.login and not token:
            authorization, material, lifetime = await _log_in(cluster, material)
        # Connections are pooled by TLS context, so a new one is made only when it would differ.
        tls = self._current.tls if self._current and material == self._material else _tls_context(cluster, material)
        self._material, self._fresh_until = material, time.monotonic() + lifetime
        return Credentials(authorization, tls)


def _contents(material: Material) -> bytes | None:
    try:
        return material.read_bytes() if isinstance(material, Path) else material
    except OSError as error:
        raise ConfigError(f"cannot read {error.filename}: {error.strerror}") from None


async def _log_in(cluster: Cluster, material: _TlsMaterial) -> tuple[str | None, _TlsMaterial, float]:
    """Run the user's exec plugin or auth provider. Returns the header, the TLS material, and how long they last."""
    # Importing any part of this library loads all its models (0.4 s, 40 MiB), so only such users pay for it.
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader

    kubeconfig = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": cluster.server}}],
        "users": [{"name": "only", "user": cluster.login}],
    }
    result = Configuration()
    try:
        loader = KubeConfigLoader(kubeconfig)
        await asyncio.wait_for(loader.load_and_set(result), _LOGIN_TIMEOUT_SECONDS)
    except Exception as error:  # the library lets through whatever the plugin or the provider raises
        raise ConfigError(f"cannot log in to the cluster: {error or type(error).__name__}") from error
    if result.cert_file and result.key_file:
        material = _TlsMaterial(material.ca, _contents(Path(result.cert_file)), _contents(Path(result.key_file)))
    expiry = getattr(loader, "exec_plugin_expiry", None)
    lifetime = max(1.0, 0.8 * (expiry.timestamp() - time.time())) if expiry else REREAD_SECONDS
    return result.api_key.get("BearerToken"), material, lifetime


def _tls_context(cluster: Cluster, material: _TlsMaterial) -> ssl.SSLContext | bool:
    if not cluster.server.startswith("https"):
        return True
    # Not create_default_context: from Python 3.13 its strict checks refuse the CAs of older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if cluster.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif material.ca:
            context.load_verify_locations(cadata=material.ca.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
        if material.certificate and material.key:
            with tempfile.NamedTemporaryFile() as chain:  # the ssl module takes a client certificate from a file only
                chain.write(material.certificate + b"\n" + material.key)
                chain.flush()
                context.load_cert_chain(chain.name)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot use the cluster's certificates: {error}") from None
    return context
