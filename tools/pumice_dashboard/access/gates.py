"""The middleware that gives each page its viewer, or lets the request go no further."""

import asyncio
from http import HTTPStatus
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from pumice.kube.errors import KubeError, Unauthorized
from pumice_dashboard.access import cookie
from pumice_dashboard.access.guards import RESPONSE, SAFE_METHODS, check_form, is_static, refusal
from pumice_dashboard.access.sign_in import SIGN_IN, SIGN_OUT, SignIn, see_other
from pumice_dashboard.rendering import render
from pumice_dashboard.viewer import VIEWER, Viewer

_STREAM_CHECK_SECONDS = 1.0


def owner_gate(owner: Viewer) -> Middleware:
    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        await _admit(request, owner)
        return await handler(request)

    return gate


def session_gate(sign_in: SignIn) -> Middleware:
    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        resource = request.match_info.route.resource
        if is_static(request) or (resource and resource.canonical in (SIGN_IN, SIGN_OUT)):
            return await handler(request)
        try:
            response = await _for_viewer(request, handler, sign_in)
        except Unauthorized:
            sign_in.sessions.close(cookie.read_key(request))
            response = None
        except KubeError as error:
            if RESPONSE not in request:
                request.pop(VIEWER, None)
                return render(request, "unverified.html", status=HTTPStatus.SERVICE_UNAVAILABLE, cause=str(error))
            response = None
        if response is None:
            # A stream that has begun can only be ended. The browser then asks again, and learns why.
            return request[RESPONSE] if RESPONSE in request else _to_sign_in(request)
        return response

    return gate


async def _for_viewer(request: web.Request, handler: Handler, sign_in: SignIn) -> web.StreamResponse | None:
    """None if nobody is signed in, or if they no longer are while a stream of updates is still open."""
    viewer = await sign_in.viewer(request)
    if viewer is None:
        return None
    await _admit(request, viewer)
    if request.method not in SAFE_METHODS:
        return await handler(request)
    work = asyncio.ensure_future(handler(request))
    try:
        while await sign_in.viewer(request):
            await asyncio.wait([work], timeout=_STREAM_CHECK_SECONDS)
            if work.done():
                return work.result()
        return None
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)


async def _admit(request: web.Request, viewer: Viewer) -> None:
    if request.method not in SAFE_METHODS:
        if viewer.read_only:
            raise refusal("read-only", "This dashboard is read-only, so nothing was changed.")
        await check_form(request, viewer.csrf_token)
    request[VIEWER] = viewer


def _to_sign_in(request: web.Request) -> web.Response:
    if "text/event-stream" in request.headers.get("Accept", ""):
        return web.Response(status=HTTPStatus.UNAUTHORIZED, text="Sign in first.\n")
    returns = request.method in SAFE_METHODS and request.raw_path != "/"
    return see_other(f"{SIGN_IN}?{urlencode({'next': request.raw_path})}" if returns else SIGN_IN)
