"""Stands in for the Service in front of the webhook's replicas."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

from pumice_sandbox.processes import LOOPBACK, free_port


@asynccontextmanager
async def balancing(urls):
    """Yields a URL whose connections go in turn to those of `urls` that listen."""
    ports, port = [urlsplit(url).port for url in urls], free_port()

    async def connect(reader, writer):
        ports.append(ports.pop(0))
        with closing(writer), suppress(asyncio.CancelledError):  # asyncio would log that as an error at the end
            for backend in list(ports):
                with suppress(OSError):
                    their_reader, their_writer = await asyncio.open_connection(LOOPBACK, backend)
                    await asyncio.gather(_copy(reader, their_writer), _copy(their_reader, writer))
                    return

    with closing(await asyncio.start_server(connect, LOOPBACK, port)):
        yield f"https://{LOOPBACK}:{port}"


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while (data := await reader.read(65536)) and not writer.is_closing():
            writer.write(data)
