"""POSTs to extenders. It is imported at the first call, since aiohttp is slow to load."""

import asyncio
import base64
import ssl
import time
from functools import lru_cache

import aiohttp

from pumice.outbound import read_at_most, why_not_connected
from pumice_scheduler.plugins.extender.settings import Server, Tls
from pumice_scheduler.shell.extender.errors import CallFailed, NoContact, TimedOut

_HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "pumice-scheduler"}
# Below what servers allow an idle connection, or a call could meet one that is just being closed.
_IDLE_SECONDS = 1.0
_RELOAD_SECONDS = 60


class Transport:
    def __init__(self) -> None:
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def close(self) -> None:
        await self._http.close()

    async def post(self, server: Server, verb: str, body: bytes, timeout: float, most_bytes: int | None) -> bytes:
        """Without `most_bytes` the answer is not read. No error quotes the URL, which may hold a password."""
        is_https = server.url.lower().startswith("https:")
        try:
            async with (
                asyncio.timeout(timeout),
                self._http.post(
                    f"{server.url}/{verb}",
                    data=body,
                    headers=_HEADERS,
                    allow_redirects=False,
                    ssl=_context(server.tls, int(time.monotonic() / _RELOAD_SECONDS)) if is_https else True,
                    server_hostname=server.tls.server_name if is_https and server.tls.server_name else None,
                ) as response,
            ):
                if response.status != 200:
                    raise CallFailed(f"{verb} answered with HTTP status {response.status}")
                return b"" if most_bytes is None else await _read(response, verb, most_bytes)
        except TimeoutError:
            raise TimedOut(f"{verb} did not answer within {timeout:g}s") from None
        except aiohttp.ClientConnectorError as error:
            raise NoContact(why_not_connected(server.name, error.os_error)) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise CallFailed(f"{verb} broke off ({type(error).__name__})") from None


async def _read(response: aiohttp.ClientResponse, verb: str, most_bytes: int) -> bytes:
    content = await read_at_most(response.content.iter_any(), most_bytes)
    if content is None:
        raise CallFailed(f"the answer of {verb} is larger than {most_bytes // 2**20} MiB")
    return content


@lru_cache(maxsize=8)
def _context(tls: Tls, _period: int) -> ssl.SSLContext:
    """The files are read again in each period, so that they can be rotated."""
    try:
        authority = base64.b64decode(tls.ca_data).decode() if tls.ca_data else None
        context = ssl.create_default_context(cafile=tls.ca_file or None, cadata=authority)
        if tls.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password=b"")
    except (OSError, ValueError) as error:
        raise NoContact(f"extender.tlsConfig cannot be used: {error}") from None
    return context
