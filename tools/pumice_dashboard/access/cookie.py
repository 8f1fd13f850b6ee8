"""The one cookie. It holds a random key: that of a session, or before sign-in one that ties the form to a browser."""

import re

from aiohttp import web

from pumice_dashboard.access.origins import split_authority

_KEY = re.compile(r"[-\w]{43}", re.ASCII)


def read_key(request: web.Request) -> str:
    key = request.cookies.get(_name(request), "")
    return key if _KEY.fullmatch(key) else ""


def write_key(request: web.Request, response: web.StreamResponse, key: str) -> None:
    secure = _is_behind_tls(request) or request.headers.get("Origin", "").startswith("https:")
    # Lax, so that a link to a job from a chat or an alert finds its reader signed in.
    response.set_cookie(_name(request), key, httponly=True, samesite="Lax", secure=secure)


def _name(request: web.Request) -> str:
    """Browsers share cookies among ports, so two forwarded dashboards need two names. __Host- bars sibling domains."""
    _, port = split_authority(request.host)
    return ("__Host-" if _is_behind_tls(request) else "") + "pumice-session" + (f"-{port}" if port else "")


def _is_behind_tls(request: web.Request) -> bool:
    """Anyone can send that header, but it only makes their own cookie stricter."""
    return request.secure or request.headers.get("X-Forwarded-Proto", "").lower().startswith("https")
