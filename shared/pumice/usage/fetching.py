"""One HTTP call to a monitoring system. It is imported at the first call, since aiohttp is slow to load."""

import base64
from collections.abc import Mapping
from typing import Any

import aiohttp
import orjson

from pumice.outbound import read_at_most, why_not_connected
from pumice.usage.readings import SourceError
from pumice.usage.settings import SourceSettings

MOST_BYTES = 64 * 2**20
"""Several times the figures of 150,000 pods."""


async def fetch_json(source: SourceSettings, path: str, query: Mapping[str, str], body: object = None) -> Any:
    """A GET, or with a body a POST. The caller sets the deadline."""
    headers = {"Accept": "application/json", "Accept-Encoding": "identity", "Content-Type": "application/json"}
    if source.login:
        headers["Authorization"] = "Basic " + base64.b64encode(":".join(source.login).encode(errors="replace")).decode()
    try:
        async with (
            aiohttp.ClientSession(auto_decompress=False) as http,
            http.request(
                "GET" if body is None else "POST",
                source.url + path,
                params=query,
                data=None if body is None else orjson.dumps(body),
                headers=headers,
                ssl=source.verify,
                allow_redirects=False,  # which would take the credentials elsewhere
            ) as response,
        ):
            if response.status != 200:
                raise SourceError(f"{source} answered with HTTP status {response.status}")
            content = await read_at_most(response.content.iter_any(), MOST_BYTES)
    except aiohttp.ClientConnectorError as error:
        raise SourceError(why_not_connected(str(source), error.os_error)) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise SourceError(f"the call to {source} broke off ({type(error).__name__})") from None
    if content is None:
        raise SourceError(f"the reply of {source} is larger than {MOST_BYTES // 2**20} MiB")
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        raise SourceError(f"the reply of {source} is not JSON") from None
