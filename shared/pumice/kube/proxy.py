"""Chooses a proxy as Go programs do. Python's own rules know no CIDR ranges, which clusters put in NO_PROXY."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from pumice.kube.errors import ConfigError


def proxy_for(server: str, environment: Mapping[str, str], configured: str | None = None) -> str | None:
    """The kubeconfig's own proxy wins over the environment, and knows no exemptions."""
    if configured:
        return _checked(configured)

    def setting(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name) or ""

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    proxy = setting(f"{url.scheme}_proxy")
    exemptions = ["localhost", "127.0.0.0/8", "::1", *setting("no_proxy").lower().split(",")]
    if not proxy or any(_exempts(entry.strip(), host, port) for entry in exemptions):
        return None
    return _checked(proxy)


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _checked(proxy: str) -> str:
    url = proxy if "://" in proxy else f"http://{proxy}"
    if not is_http_url(url):  # not quoted, since it may hold a password
        raise ConfigError("the proxy's address is not an http:// or https:// URL")
    return url


def _exempts(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removesuffix(f":{port}").removeprefix("*")
        return bool(domain) and (host == domain or host.endswith(f".{domain.removeprefix('.')}"))
