"""What calls to servers other than Kubernetes' have in common. Their errors never quote a URL or a reply."""

import os
import ssl
from collections.abc import AsyncIterable


async def read_at_most(chunks: AsyncIterable[bytes], most_bytes: int) -> bytes | None:
    """None as soon as there is more than that."""
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > most_bytes:
            return None
    return bytes(content)


def why_not_connected(peer: str, error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate of {peer} is refused: {getattr(error, 'verify_message', 'it is not valid')}"
    return f"cannot connect to {peer}: {_cause(error)}"


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS error {error.reason}"
    return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error.strerror or type(error).__name__)
