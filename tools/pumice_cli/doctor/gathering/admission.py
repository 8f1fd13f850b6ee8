"""Follows the way from the API server to the webhook: configurations, Service, certificate, and a real call."""

import asyncio
import ssl
from collections.abc import Sequence

from cryptography import x509

from pumice.api import kinds
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import ApiError, KubeError
from pumice_cli.doctor.facts import Backend, DryRun, Readyz, Service, ServingCertificate, Unknown
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.webhooks import Webhook, our_webhooks, read_certificates
from pumice_cli.doctor.workloads import MountedFile, Workload, is_ready
from pumice_sandbox import builders

_USUAL_PORT = 8443
_NAME = "pumice-doctor"
_NAMESPACE = "default"
# The schemas let these pass, and the webhook does not.
_TOO_BIG_A_GANG = builders.job(_NAME, builders.task("probe", 1), namespace=_NAMESPACE, minAvailable=2)
_ITS_OWN_PARENT = builders.queue(_NAME, parent=_NAME)


async def read_webhooks(reader: Reader) -> list[Webhook] | Unknown:
    both = kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS
    webhooks: list[Webhook] = []
    for kind, listed in zip(both, await asyncio.gather(*map(reader.all, both)), strict=True):
        if isinstance(listed, Unknown):
            return listed
        webhooks += our_webhooks(kind, listed)
    return webhooks


async def read_backend(reader: Reader, key: Key) -> Backend | Unknown | None:
    service = await reader.get(kinds.SERVICE, key)
    if not isinstance(service, dict):
        return service
    ports = [port["port"] for port in service["spec"].get("ports", ())]
    if not (selector := service["spec"].get("selector")):
        return Backend(ports, Unknown("the Service has no selector"))
    about_it = f"involvedObject.uid={service['metadata']['uid']},type=Warning"
    pods, events = await asyncio.gather(
        reader.pods(key.namespace, {"matchLabels": selector}),
        reader.attempt(reader.client.list(kinds.EVENT, key.namespace, field_selector=about_it)),
    )
    warnings = [] if isinstance(events, Unknown) else [event.get("message", "") for event in events]
    return Backend(ports, pods if isinstance(pods, Unknown) else sum(map(is_ready, pods)), warnings)


async def dry_runs(reader: Reader, webhooks: Sequence[Webhook]) -> list[DryRun]:
    """A Queue is in no namespace, so its create is hooked even where the usual namespace is exempt."""
    labels = {"kubernetes.io/metadata.name": _NAMESPACE}
    creates = [(kinds.QUEUE, _ITS_OWN_PARENT)]
    if all(webhook.covers(labels) for webhook in webhooks if webhook.path == "/jobs/validate"):
        creates.append((kinds.JOB, _TOO_BIG_A_GANG))
    return await asyncio.gather(*(_dry_run(reader, kind, body) for kind, body in creates))


async def _dry_run(reader: Reader, kind: kinds.Kind, body: JsonObject) -> DryRun:
    path = f"/{kind.plural}/validate"
    try:
        async with asyncio.timeout(reader.timeout):
            await reader.client.create(kind, body, query={"dryRun": "All"})
    except TimeoutError:
        return DryRun(path, f"no answer within {reader.timeout:g} s", timed_out=True)
    except KubeError as error:
        return DryRun(path, str(error), timed_out=isinstance(error, ApiError) and error.reason == "Timeout")
    return DryRun(path, None)


async def serving_certificates(
    reader: Reader, services: Sequence[Service], webhooks: Sequence[Webhook]
) -> list[ServingCertificate] | Unknown:
    """Those that the replicas present, where we can dial them; else those in their Secrets."""
    addresses = {(hook.host, hook.port): f"at {hook.host}:{hook.port}" for hook in webhooks if not hook.service}
    stored: list[ServingCertificate | Unknown] = []
    for service in services:
        if workload := service.workload:
            port = workload.port("webhook", _USUAL_PORT)
            # One that has kept us waiting for its /readyz is not waited for again.
            pods = [each.pod for each in service.replicas if each.pod and isinstance(each.readyz, Readyz)]
            addresses |= {(pod["status"].get("podIP", ""), port): f"of pod {Key.of(pod).name}" for pod in pods}
            stored.append(await _from_secret(reader, workload))
    in_secrets = [each for each in stored if isinstance(each, ServingCertificate)]
    within_reach = [address for address in addresses if reader.may_dial(address[0])]
    leaves = await asyncio.gather(*(reader.attempt(_shake_hands(*address)) for address in within_reach))
    # Python shows only the leaf of a handshake.
    intermediates = [certificate for each in in_secrets for certificate in each.chain[1:]]
    presented = [
        ServingCertificate(addresses[address], [leaf, *intermediates])
        for address, leaf in zip(within_reach, leaves, strict=True)
        if not isinstance(leaf, Unknown)
    ]
    failures = (each for each in (*leaves, *stored) if isinstance(each, Unknown))
    return presented or in_secrets or next(failures, Unknown("the webhook cannot be dialled from here"))


async def _from_secret(reader: Reader, workload: Workload) -> ServingCertificate | Unknown:
    place = workload.mounted_file("--tls-cert-file", "secret")
    if name := workload.flag("--certificate-secret"):
        place = MountedFile(Key(workload.flag("--webhook-namespace") or workload.key.namespace, name), "tls.crt")
    if not place:
        return Unknown("it does not come from a Secret")
    secret = await reader.get(kinds.SECRET, place.source)
    if isinstance(secret, Unknown):
        return secret
    if chain := read_certificates((secret or {}).get("data", {}).get(place.entry, "")):
        return ServingCertificate(f"in the Secret {place.source}", chain)
    return Unknown(f"there is no Secret {place.source} with a certificate in {place.entry}")


async def _shake_hands(host: str, port: int) -> x509.Certificate:
    """Nothing is sent, and the certificate is judged afterwards, so any is taken."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    _, writer = await asyncio.open_connection(host, port, ssl=context)
    encoded = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    try:
        return x509.load_der_x509_certificate(encoded)
    except (ValueError, x509.InvalidVersion) as error:
        raise ConnectionError("its certificate cannot be read") from error
