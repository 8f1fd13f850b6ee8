"""Reads a member's kubeconfig. It may hold an address and credentials, and nothing that reaches into this pod."""

import base64
from typing import Any
from urllib.parse import urlsplit

from pumice.api.objects import JsonObject
from pumice.kube.config import Cluster, parse_kubeconfig
from pumice.kube.errors import ConfigError
from pumice.kube.loopback import is_loopback
from pumice.kube.proxy import is_http_url

MAX_BYTES = 256 * 1024
# libyaml recurses once for each level, and a stack overflow cannot be caught.
_MOST_OPENINGS = 2000

_ALLOWED = {
    "cluster": (
        *("server", "certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"),
        *("disable-compression", "extensions"),
    ),
    "user": ("token", "client-certificate-data", "client-key-data", "extensions"),
    "context": ("cluster", "user", "namespace", "extensions"),
}
_WHY_NOT = {
    **dict.fromkeys(("exec", "auth-provider"), "it would run a program; give a token or a client certificate"),
    "tokenFile": "it would read a local file; give token",
    **{
        name: f"it would read a local file; give {name}-data"
        for name in ("certificate-authority", "client-certificate", "client-key")
    },
    **dict.fromkeys(("as", "as-uid", "as-groups", "as-user-extra"), "impersonation is not supported"),
    **dict.fromkeys(("username", "password"), "give a token or a client certificate"),
}


def member_cluster(encoded: str) -> Cluster:
    """From a Secret's base64. Raises ConfigError, whose text holds nothing of the kubeconfig but known field names."""
    try:
        text = base64.b64decode(encoded)
        if len(text) > MAX_BYTES or sum(map(text.count, (b"[", b"{", b"- ", b"? "))) > _MOST_OPENINGS:
            raise ConfigError(f"the kubeconfig may have at most {MAX_BYTES} bytes and {_MOST_OPENINGS} entries")
        return _cluster(parse_kubeconfig(text, "the kubeconfig"))
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise ConfigError("the kubeconfig is malformed: a field has the wrong type, or is not base64") from None


def _cluster(config: JsonObject) -> Cluster:
    # Also the entries that are not in use: a change of context must not be what brings a refusal to light.
    entries = {section: _entries(config, section) for section in _ALLOWED}

    def named(section: str, name: Any) -> JsonObject:
        if not isinstance(name, str) or name not in entries[section]:
            raise ConfigError(f"the kubeconfig's current-context leads to no {section}")
        return entries[section][name]

    context = named("context", config.get("current-context"))
    cluster = named("cluster", context.get("cluster"))
    server = _server(_text(cluster, "server"))
    # A proxy beside the dispatcher may add the credentials itself.
    user = named("user", context.get("user")) if context.get("user") else {}
    if server.startswith("https") and not (user.get("token") or user.get("client-certificate-data")):
        raise ConfigError("the kubeconfig's user has neither token nor client-certificate-data")
    if not server.startswith("https") and cluster.get("proxy-url"):
        raise ConfigError("the kubeconfig's server must use https with a proxy-url, since Secrets are sent through it")
    return Cluster(
        server=server,
        ca=_data(cluster, "certificate-authority-data"),
        insecure=cluster.get("insecure-skip-tls-verify") in (True, "true"),
        tls_server_name=_text(cluster, "tls-server-name") or None,
        proxy_url=_text(cluster, "proxy-url") or None,
        token=_text(user, "token").encode() or None,
        client_certificate=_data(user, "client-certificate-data"),
        client_key=_data(user, "client-key-data"),
        proxy_from_environment=False,
    )


def _entries(config: JsonObject, section: str) -> dict[str, JsonObject]:
    entries: dict[str, JsonObject] = {}
    for position, entry in enumerate(config.get(f"{section}s") or ()):
        fields, path = entry.get(section) or {}, f"{section}s[{position}].{section}"
        for name, value in fields.items():
            if name in _ALLOWED[section] or value in (None, ""):
                continue
            if name in _WHY_NOT:
                raise ConfigError(f"the kubeconfig may not have {path}.{name}: {_WHY_NOT[name]}")
            # Not named, since a slip in the YAML can turn a token into a key.
            raise ConfigError(f"the kubeconfig's {path} may have only {', '.join(_ALLOWED[section])}")
        entries.setdefault(entry["name"], fields)
    return entries


def _server(text: str) -> str:
    if not (text.isascii() and text.isprintable() and is_http_url(text)) or any(sign in text for sign in "@?# "):
        raise ConfigError("the kubeconfig's server must have the form https://HOST[:PORT][/PATH]")
    url = urlsplit(text)
    if url.scheme != "https" and not is_loopback(url.hostname or ""):
        raise ConfigError("the kubeconfig's server must use https, since Secrets are sent to it")
    return url.geturl().rstrip("/")


def _text(fields: JsonObject, name: str) -> str:
    return str.strip(fields.get(name) or "")


def _data(fields: JsonObject, name: str) -> bytes | None:
    return base64.b64decode(_text(fields, name)) or None
