"""The two kinds of viewer: one who has signed in, and the one who started the dashboard on their own machine."""

import math
import secrets
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import TypeVar

from pumice.api.kinds import Kind
from pumice.kube.errors import KubeError
from pumice_dashboard.access.memory import Clock
from pumice_dashboard.access.reviews import TRUSTED_SECONDS, Reviews
from pumice_dashboard.viewer import Viewer

T = TypeVar("T")

_READING = ("get", "list", "watch")


class ReviewedViewer(Viewer):
    can_sign_out = True

    def __init__(self, name: str, reviews: Reviews, *, read_only: bool) -> None:
        self.name, self.reviews, self.client, self.read_only = name, reviews, reviews.client, read_only
        self.csrf_token = secrets.token_urlsafe()

    async def may(self, verb: str, kind: Kind, namespace: str = "") -> bool:
        return (verb in _READING or not self.read_only) and await self.reviews.may(verb, kind, namespace)

    async def namespaces(self, kind: Kind, among: Collection[str]) -> frozenset[str] | None:
        return await self.reviews.namespaces(kind, among)


class Owner(ReviewedViewer):
    """The cache was filled with their own credentials, so they may go on reading it while the API server is away."""

    can_sign_out = False

    def __init__(self, name: str, reviews: Reviews, clock: Clock, *, read_only: bool) -> None:
        super().__init__(name, reviews, read_only=read_only)
        self._clock = clock
        self._away_until = -math.inf

    async def may(self, verb: str, kind: Kind, namespace: str = "") -> bool:
        return await self._unless_away(partial(super().may, verb, kind, namespace), verb in _READING)

    async def namespaces(self, kind: Kind, among: Collection[str]) -> frozenset[str] | None:
        return await self._unless_away(partial(super().namespaces, kind, among), None)

    async def _unless_away(self, ask: Callable[[], Awaitable[T]], otherwise: T) -> T:
        """A page asks many questions, and should not wait in vain for each."""
        if self._clock() < self._away_until:
            return otherwise
        try:
            return await ask()
        except KubeError:
            self._away_until = self._clock() + TRUSTED_SECONDS
            return otherwise
