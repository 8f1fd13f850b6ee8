"""Chooses a proxy as Go programs do. Python's own rules know no CIDR ranges, which clusters put in NO_PROXY."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(server: str, environment: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name) or ""

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    proxy = setting(f"{url.scheme}_proxy")
    exemptions = ["localhost", "127.0.0.0/8", "::1", *setting("no_proxy").lower().split(",")]
    if not proxy or any(_exempts(entry.strip(), host, port) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removesuffix(f":{port}").removeprefix("*")
        return bool(domain) and (host == domain or host.endswith(f".{domain.removeprefix('.')}"))
