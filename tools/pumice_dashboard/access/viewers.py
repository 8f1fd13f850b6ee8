"""The two kinds of viewer: one who has signed in, and the one who started the dashboard on their own machine."""

import secrets
from collections.abc import Collection

from pumice.api.kinds import Kind
from pumice.kube.errors import KubeError
from pumice_dashboard.access.reviews import Reviews
from pumice_dashboard.viewer import Viewer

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

    async def may(self, verb: str, kind: Kind, namespace: str = "") -> bool:
        try:
            return await super().may(verb, kind, namespace)
        except KubeError:
            return verb in _READING

    async def namespaces(self, kind: Kind, among: Collection[str]) -> frozenset[str] | None:
        try:
            return await super().namespaces(kind, among)
        except KubeError:
            return None
