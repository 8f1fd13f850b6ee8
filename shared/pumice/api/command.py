"""The Command kind: a one-shot request to act on a Job or a Queue."""

from enum import StrEnum

from pydantic import Field

from pumice.api.fields import no_effect
from pumice.api.meta import OwnerReference, Resource


class QueueAction(StrEnum):
    OPEN_QUEUE = "OpenQueue"
    CLOSE_QUEUE = "CloseQueue"


class Command(Resource):
    """A one-shot request to act on a Job or a Queue. The controller deletes it when it has been taken."""

    action: str = Field(
        "",
        description="For a Job, a policy action: AbortJob suspends and ResumeJob resumes. "
        "For a Queue, OpenQueue or CloseQueue.",
    )
    target: OwnerReference | None = Field(None, description="The Job or Queue to act on.")
    reason: str = Field("", description=no_effect("Why the command was given, in one CamelCase word."))
    message: str = Field("", description=no_effect("Why the command was given, for people."))
