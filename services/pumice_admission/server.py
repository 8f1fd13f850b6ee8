"""The HTTPS server that the API server sends its reviews to."""

import asyncio
import logging
import ssl
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import orjson
import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger
from prometheus_client import Counter, Histogram

from pumice.api.objects import JsonObject
from pumice.kube.errors import KubeError
from pumice.runtime.component import Component, Fault
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address
from pumice_admission.hooks import Hook
from pumice_admission.review import BadReview, Request, answer, failure, parse_review
from pumice_admission.reviewer import Reviewer

log = structlog.get_logger()

# The review of an update holds two objects, and the API server takes up to 3 MiB for one.
MAX_REVIEW_BYTES = 7 * 1024 * 1024
# The API server gives up after 10 s. An answer before that can at least name the cause.
_DEADLINE_SECONDS = 8.0

REVIEWS = Counter(
    "pumice_admission_reviews_total",
    "Reviews: allowed, denied, error, or malformed for a request that got HTTP 400, 413 or 415",
    ["path", "result"],
)
REVIEW_SECONDS = Histogram(
    "pumice_admission_review_duration_seconds",
    "Time from the arrival of a review to its answer",
    ["path"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)


class Shutdown(NamedTuple):
    delay_seconds: float
    """API servers go on sending reviews until they have learnt that this replica is no endpoint any more."""
    drain_seconds: float
    """For the reviews that are under way after that."""


class WebhookServer(Component):
    """Serves before its cache has synced, and without it: lookups then go to the API server."""

    leader_only = False
    kind = "server"

    def __init__(
        self, hooks: Iterable[Hook], reviewer: Reviewer, address: Address, tls: ssl.SSLContext, shutdown: Shutdown
    ) -> None:
        super().__init__("webhook")
        self._reviewer = reviewer
        self._address, self._tls, self._shutdown = address, tls, shutdown
        self._listening = self._leaving = False
        self._application = web.Application(client_max_size=MAX_REVIEW_BYTES)
        self._application.add_routes(web.post(hook.path, partial(self._serve, hook)) for hook in hooks)

    async def run(self) -> None:
        server_logger.addFilter(_is_our_fault)
        runner = web.AppRunner(self._application, access_log=None, shutdown_timeout=self._shutdown.drain_seconds)
        await runner.setup()
        try:
            await web.TCPSite(runner, self._address.host or None, self._address.port, ssl_context=self._tls).start()
            self._listening = True
            log.info("serving admission reviews", address=str(self._address))
            await asyncio.Event().wait()
        except OSError as error:
            raise StartupError(f"cannot listen on {self._address}: {error.strerror}") from None
        finally:
            if self._listening:
                self._leaving = True
                await asyncio.sleep(self._shutdown.delay_seconds)
            await runner.cleanup()

    def resync(self) -> None:
        """A cache that is lost later leaves us ready. All replicas would lose it together, and so all their traffic.

        Then even the reviews that need no queue would fail, and the others would not be told why.
        """
        self.optional, self.required = self.optional + self.required, []

    def faults(self) -> list[Fault]:
        return [] if self._listening else [Fault("the webhook does not listen yet", "wait a moment", blocking=True)]

    async def _serve(self, hook: Hook, http_request: web.Request) -> web.Response:
        with REVIEW_SECONDS.labels(hook.path).time():
            try:
                request = await _receive(http_request)
            except web.HTTPClientError:
                REVIEWS.labels(hook.path, "malformed").inc()
                raise
            result, review = await self._review(hook, request)
        REVIEWS.labels(hook.path, result).inc()
        response = web.Response(body=orjson.dumps(review), content_type="application/json")
        if self._leaving:
            # Closing a connection that a caller is just using again would fail its request. Now it knows in advance.
            response.force_close()
        return response

    async def _review(self, hook: Hook, request: Request) -> tuple[str, JsonObject]:
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                verdict = await self._reviewer.judge(hook, request)
            review = answer(request, verdict)
        except (KubeError, TimeoutError) as error:
            cause = str(error) or f"no answer from the API server within {_DEADLINE_SECONDS:.0f} s"
            log.warning("cannot read what a review depends on", path=hook.path, error=cause)
            message = f"the webhook cannot read what it needs to judge this request: {cause}"
            return "error", failure(request, HTTPStatus.SERVICE_UNAVAILABLE, message)
        except Exception:
            log.exception("review failed", path=hook.path, uid=request.uid)
            message = f"the webhook failed on this request; its log has the cause, under uid {request.uid}"
            return "error", failure(request, HTTPStatus.INTERNAL_SERVER_ERROR, message)
        # Only the number of faults is logged, since their text quotes the manifest.
        log.debug("review answered", path=hook.path, uid=request.uid, faults=len(verdict.faults))
        return "denied" if verdict.faults else "allowed", review


async def _receive(http_request: web.Request) -> Request:
    if http_request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="the Content-Type must be application/json")
    if (size := http_request.content_length or 0) > MAX_REVIEW_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_REVIEW_BYTES, size)
    try:
        return parse_review(await http_request.read())
    except BadReview as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except (web.RequestPayloadError, ConnectionError):
        raise web.HTTPBadRequest(text="the body is cut short or wrongly encoded") from None


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp answers broken HTTP with a 400, and then logs a traceback that quotes the request."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))
