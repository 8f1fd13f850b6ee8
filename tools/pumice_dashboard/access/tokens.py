"""Finds out whose a token is."""

import re
import secrets

from pumice.kube.client import Client
from pumice.kube.errors import Forbidden, Unauthorized
from pumice_dashboard.access.memory import Clock
from pumice_dashboard.access.reviews import Reviews

_TOKEN = re.compile(r"[!-~]+")


class TokenRefused(Exception):
    """The message is for the sign-in page, and never quotes the token."""


def token_in(pasted: str) -> str:
    """Terminals wrap a long token, and people copy the header's `Bearer` with it."""
    words = pasted.replace("\ufeff", "").split()
    token = "".join(words[1:] if words and words[0].lower() == "bearer" else words).strip("\"'")
    if not _TOKEN.fullmatch(token):
        raise TokenRefused("That is not a token: it has characters that no token has." if token else "Paste a token.")
    return token


class Tokens:
    def __init__(self, anonymous: Client, clock: Clock) -> None:
        self._anonymous, self._clock = anonymous, clock
        self._server_checks_tokens = False

    async def identify(self, token: str) -> tuple[str, Reviews]:
        """The user's name, and the means to act as them. Raises TokenRefused, or KubeError if there is no telling."""
        reviews = self._reviews(token)
        name = await _name_if_known(reviews)
        if not name:
            raise TokenRefused("The cluster does not accept this token. It may have expired, or be another cluster's.")
        # A proxy such as `kubectl proxy` adds credentials of its own, which would let in anyone who typed anything.
        if not self._server_checks_tokens and await _name_if_known(self._reviews(secrets.token_urlsafe())):
            raise TokenRefused("Nobody can sign in, since this dashboard's way to the API server accepts any token.")
        self._server_checks_tokens = True
        return name, reviews

    def _reviews(self, token: str) -> Reviews:
        return Reviews(self._anonymous.bearing(token), self._clock)


async def _name_if_known(reviews: Reviews) -> str:
    try:
        name = await reviews.user_name()
    except (Unauthorized, Forbidden):
        return ""
    return "" if name == "system:anonymous" else name
