"""HTTP to the API server: credentials, deadlines, rate limits, and the retries that are always safe."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import contextmanager

import aiohttp
from aiohttp.http import HttpProcessingError
from prometheus_client import Counter
from yarl import URL

from pumice import __version__
from pumice.kube.config import Cluster
from pumice.kube.credentials import CredentialSource
from pumice.kube.errors import ApiError, Unauthorized, Unreachable, error_from_response
from pumice.kube.pacing import TokenBucket
from pumice.kube.proxy import proxy_for

REQUESTS = Counter("pumice_api_requests_total", "Requests to the API server, by outcome", ["method", "code"])

_CONNECT_SECONDS = 10.0
_MOST_ATTEMPTS = 10
# All the waits of one request together. Beyond that its caller should hear of it, and not look wedged.
_PATIENCE_SECONDS = 60.0


class Transport:
    def __init__(self, cluster: Cluster, agent: str, limit: TokenBucket | None) -> None:
        self.before_write: Callable[[], None] | None = None
        """Called just before each attempt of a write, which it can stop by raising."""
        self._cluster = cluster
        self._credentials = CredentialSource(cluster)
        self._proxy = proxy_for(cluster.server, os.environ, cluster.proxy_url)
        self._limit = limit
        self._session = aiohttp.ClientSession(
            # Callers bound their own concurrency. A bound here would let a burst of binds starve a watch.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Compressing a large list costs the API server more time than sending it.
            headers={"User-Agent": f"{agent}/{__version__}", "Accept-Encoding": "identity"},
        )

    async def close(self) -> None:
        await self._credentials.close()
        await self._session.close()

    async def check_credentials(self) -> None:
        await self._credentials.get()

    async def send(
        self, method: str, target: str, body: bytes | None, headers: Mapping[str, str], timeout: float
    ) -> bytes:
        """Return the body of a successful response. `target` is an escaped path with its query."""
        deadline = aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS)
        with _as_unreachable(method):
            async with await self._open(method, target, body, headers, deadline, _PATIENCE_SECONDS) as response:
                return await response.read()

    async def stream(self, target: str, silence: float) -> AsyncGenerator[bytes]:
        """Yield b"" once the server has accepted a GET, then its body as it arrives.

        A dead connection can stay open for ever, so `silence` seconds without a byte are a failure.
        A Retry-After is left to the caller, whose cache ages meanwhile.
        """
        deadline = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence)
        with _as_unreachable("GET"):
            async with await self._open("GET", target, None, {"Accept": "application/json"}, deadline, 0) as response:
                yield b""
                async for chunk in response.content.iter_any():
                    yield chunk

    async def _open(
        self,
        method: str,
        target: str,
        body: bytes | None,
        headers: Mapping[str, str],
        deadline: aiohttp.ClientTimeout,
        patience: float,
    ) -> aiohttp.ClientResponse:
        url = URL(self._cluster.server + target, encoded=True)
        attempt, was_refused = 0, False
        while True:
            attempt += 1
            if self._limit:
                await asyncio.sleep(self._limit.reserve(time.monotonic()))
            credentials = await self._credentials.get()
            if self.before_write and method != "GET":
                self.before_write()
            response = await self._session.request(
                method,
                url,
                data=body,
                headers={**headers, "Authorization": credentials.authorization}
                if credentials.authorization
                else headers,
                ssl=credentials.tls,
                server_hostname=self._cluster.tls_server_name,
                proxy=self._proxy,
                timeout=deadline,
                allow_redirects=False,
            )
            REQUESTS.labels(method, response.status).inc()
            if response.status < 300:
                return response
            async with response:
                error = error_from_response(response.status, await response.read(), response.headers.get("Retry-After"))
            if isinstance(error, Unauthorized) and not was_refused:
                was_refused = True
                await self._credentials.refused(credentials)
                continue
            wait = error.retry_after
            if wait is None or wait >= patience or attempt >= _MOST_ATTEMPTS or not _may_repeat(method, error):
                raise error
            patience -= wait
            await asyncio.sleep(wait)


def _may_repeat(method: str, error: ApiError) -> bool:
    """A throttled request was not carried out. After a 5xx a write may have been, so its caller must look first."""
    if error.code == 429:
        return not error.has_cause("DisruptionBudget")  # that is a refusal, not throttling
    return error.code >= 500 and error.code != 504 and method == "GET"


@contextmanager
def _as_unreachable(method: str) -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
        REQUESTS.labels(method, "none").inc()
        cause = "timed out" if isinstance(error, TimeoutError) else _describe(error)
        raise Unreachable(f"no answer from the API server: {cause}") from error


def _describe(error: Exception) -> str:
    # The text of a proxy's refusal holds the proxy's URL, password included.
    if isinstance(error, aiohttp.ClientResponseError):
        return f"{error.status} {error.message}"
    return str(error) or type(error).__name__
