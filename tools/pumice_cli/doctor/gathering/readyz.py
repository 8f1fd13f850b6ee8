"""Fetches /readyz: through the API server's proxy, or straight from an address that we share with the service."""

from contextlib import suppress

import aiohttp
from pydantic import ValidationError

from pumice.api.kinds import POD
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import ApiError
from pumice.kube.loopback import is_loopback
from pumice.runtime.flags import Address
from pumice_cli.doctor.facts import Readyz, Unknown
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.workloads import ALL_COMPONENTS, Workload

_MOST_BYTES = 2**20
_LONGEST_QUOTE = 200


def parse_readyz(body: bytes) -> Readyz | Unknown:
    with suppress(ValidationError):
        report = Readyz.model_validate_json(body)
        if report.program.removeprefix("pumice-") in ALL_COMPONENTS:
            return report
    return Unknown(f"the answer is not a report of Pumice's: {body[:_LONGEST_QUOTE].decode(errors='replace').strip()}")


async def from_url(reader: Reader, url: str) -> Readyz | Unknown:
    body = await reader.attempt(_fetch(url))
    return body if isinstance(body, Unknown) else parse_readyz(body)


async def from_pod(reader: Reader, workload: Workload, pod: JsonObject) -> Readyz | Unknown:
    host = pod["status"].get("podIP")
    if not host:
        return Unknown("the pod has no address yet")
    port = workload.health_port
    if not (is_loopback(host) and reader.may_dial(host)):  # the API server proxies to no loopback address
        body = await reader.attempt(_through_proxy(reader, Key.of(pod), port))
        if not isinstance(body, Unknown):
            return parse_readyz(body)
        if not reader.may_dial(host):
            return body
    return await from_url(reader, f"http://{Address(host, port)}/readyz")


async def _through_proxy(reader: Reader, pod: Key, port: int) -> bytes:
    try:
        return (await reader.client.read_text(f"{POD.path(*pod)}:{port}/proxy/readyz")).encode()
    except ApiError as error:
        if error.body.startswith(b"{"):  # a service that is not ready answers 503, with its report
            return error.body
        raise


async def _fetch(url: str) -> bytes:
    body = b""
    try:
        async with aiohttp.ClientSession() as http, http.get(url, allow_redirects=False) as response:
            while len(body) <= _MOST_BYTES and (chunk := await response.content.readany()):
                body += chunk
    except (aiohttp.ClientError, ValueError) as error:
        raise ConnectionError(str(error)) from error
    return body
