"""Makes the API server trust us, by keeping our CA in the webhook configuration objects that exist."""

import base64
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import structlog
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from pumice.api import kinds
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import NotFound
from pumice.runtime.controller import Controller, Result
from pumice.runtime.manager import Manager
from pumice.runtime.tls import CertificateFiles
from pumice_admission.hooks import Hook
from pumice_admission.registration import encode_bundle

log = structlog.get_logger()


def trusting(bundle: str, authorities: Sequence[x509.Certificate], now: datetime) -> str:
    """The `caBundle` with our authorities in it.

    Others stay until they expire. During a rotation some replica still serves a certificate of the old authority,
    and two replicas that each insisted on their own would overwrite each other without end.
    """
    try:
        present = x509.load_pem_x509_certificates(base64.b64decode(bundle))
    except ValueError:
        present = []
    if all(authority in present for authority in authorities):
        return bundle
    others = [other for other in present if other not in authorities and other.not_valid_after_utc > now]
    return encode_bundle(b"".join(certificate.public_bytes(Encoding.PEM) for certificate in (*authorities, *others)))


class CaInjector(Controller):
    """It creates no object and waits for none, so the chart may install them before or after the server."""

    leader_only = False

    def __init__(self, manager: Manager, hooks: Iterable[Hook], files: CertificateFiles) -> None:
        super().__init__("ca-injection", self._inject, core=False)
        self._client, self._files = manager.client, files
        self._kinds = {hook.configuration_name: hook.configuration_kind for hook in hooks}
        for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS):
            self.watch(manager.informer(kind, self._bundles_if_ours), required=False)
        files.on_change = self.resync

    def _bundles_if_ours(self, raw: JsonObject) -> list[str] | None:
        return _bundles(raw) if raw["metadata"]["name"] in self._kinds else None

    async def _inject(self, key: Key) -> Result:
        kind = self._kinds[key.name]
        try:
            configuration = await self._client.get(kind, key)
        except NotFound:
            return Result.done()
        found = _bundles(configuration)
        wanted = [trusting(bundle, self._files.authorities, datetime.now(UTC)) for bundle in found]
        if wanted != found:
            for webhook, bundle in zip(configuration["webhooks"], wanted, strict=True):
                webhook["clientConfig"]["caBundle"] = bundle
            # A replace, since Volcano's role for the webhook may update these objects but not patch them.
            await self._client.replace(kind, configuration)
            log.info("CA injected")
        return Result.done()


def _bundles(configuration: JsonObject) -> list[str]:
    return [webhook["clientConfig"].get("caBundle", "") for webhook in configuration.get("webhooks", ())]
