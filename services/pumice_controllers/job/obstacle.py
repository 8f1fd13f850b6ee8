"""What keeps the controller from giving a job what it needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from pumice.kube.errors import ApiError
from pumice_controllers.job.views import Cause


class Obstacle(Exception):
    """Something that the job waits for.

    An event tells when it is over, unless it has `recheck_seconds` or was caused by an ApiError, which is retried.
    """

    def __init__(self, reason: str, message: str, *, recheck_seconds: float | None = None) -> None:
        super().__init__(message)
        self.cause = Cause(reason, message)
        self.recheck_seconds = recheck_seconds


@contextmanager
def refusal_as(reason: str, what: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise Obstacle(reason, f"{what}: {error}") from error
