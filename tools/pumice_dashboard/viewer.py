"""Who looks at a page. What they see and what they change follow their own rights."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from aiohttp import web

from pumice.api.kinds import Kind
from pumice.kube.client import Client


class Viewer(ABC):
    name: str
    csrf_token: str
    """Every form sends it back, in the field `csrf`."""
    can_sign_out: bool
    read_only: bool = False
    """Whether this dashboard changes nothing, whoever asks. `may` then allows only reading."""
    client: Client
    """Acts with this person's own credentials."""

    @abstractmethod
    async def may(self, verb: str, kind: Kind, namespace: str = "") -> bool:
        """Without a namespace, in the whole cluster. Answers are remembered for a short time.

        Raises KubeError if there is no telling. A page lets that pass, and the visitor is told.
        """

    @abstractmethod
    async def namespaces(self, kind: Kind, among: Collection[str]) -> frozenset[str] | None:
        """In which of these namespaces they may list that kind. None if they may everywhere."""


VIEWER = web.RequestKey("viewer", Viewer)
"""Set on every request that reaches a page."""
