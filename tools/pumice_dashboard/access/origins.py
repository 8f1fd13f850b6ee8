"""Tells the requests of our own pages from those that another site has made a browser send."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

from pumice.kube.loopback import is_loopback

_NAME = r"[a-z0-9_]([-a-z0-9_.]{0,251}[a-z0-9])?"
_AUTHORITY = re.compile(rf"(\[(?P<address>[0-9a-f:.]+)\]|(?P<name>{_NAME})\.?)(:(?P<port>[0-9]{{1,5}}))?")
# To a browser, //host and /\host are other sites, and it drops tabs and line breaks before it looks.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,2000}")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def split_authority(text: str) -> tuple[str, str]:
    """The host and the port of a Host header. Both are empty if it is malformed."""
    match = _AUTHORITY.fullmatch(text.lower())
    return (match["address"] or match["name"], match["port"] or "") if match else ("", "")


def host_names(texts: Iterable[str]) -> frozenset[str]:
    """Raises ValueError for what is not a name. Each text may hold several, with commas between."""
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    for name in names:
        if not split_authority(name)[0]:
            raise ValueError(f"{name!r} is not a host name such as pumice.example.com")
    return frozenset(split_authority(name)[0] for name in names)


def own_path(target: str) -> str:
    """Where to go after signing in: there, if it is on this site."""
    return target if _OWN_PATH.fullmatch(target) else "/"


@dataclass(frozen=True)
class Site:
    names: frozenset[str] = frozenset()
    any_address: bool = False

    def answers_to(self, authority: str) -> bool:
        """Another site can point its own name at us, and is then of our origin. It cannot do that with an address."""
        host, _ = split_authority(authority)
        return host in self.names or is_loopback(host) or (self.any_address and _as_address(host) is not None)

    def may_read(self, headers: Mapping[str, str]) -> bool:
        """Other sites may link to a page, but not load one."""
        return not _is_foreign(headers) or headers.get("Sec-Fetch-Dest") == "document"

    def may_change(self, headers: Mapping[str, str]) -> bool:
        """A request with neither header is no browser's. It still needs the form's token."""
        if _is_foreign(headers):
            return False
        if "Origin" not in headers:
            return True
        scheme, _, authority = headers["Origin"].partition("://")
        if scheme not in _DEFAULT_PORTS:
            return False
        (host, port), (own_host, own_port) = split_authority(authority), split_authority(headers.get("Host", ""))
        if host and (host, port or _DEFAULT_PORTS[scheme]) == (own_host, own_port or _DEFAULT_PORTS[scheme]):
            return True
        # A proxy may have rewritten Host, so the browser's word counts for the names that we were given.
        return host in self.names and headers.get("Sec-Fetch-Site") == "same-origin"


def _is_foreign(headers: Mapping[str, str]) -> bool:
    return headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")


def _as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
