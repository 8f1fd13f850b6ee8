"""Jobs that are marked for dispatch, as their objects show them. Most have no PodGroup and no pods on this cluster."""

from contextlib import suppress
from typing import NamedTuple

from pumice.api import dispatch
from pumice.api.meta import ObjectMeta
from pumice.api.objects import JsonObject
from pumice_simulator.cluster.notes import MALFORMED


class Dispatch(NamedTuple):
    asked: bool = False
    """Whether it is for the dispatcher to say where the job runs."""
    cluster: str = ""
    """The MemberCluster that it went to."""
    runs_here: bool = True
    """Whether this cluster's job controller and scheduler have anything to do with it now."""


_ORDINARY = Dispatch()


def dispatch_of(job: JsonObject) -> Dispatch:
    with suppress(*MALFORMED):
        annotations = job["metadata"].get("annotations") or ()
        if dispatch.DISPATCH in annotations or dispatch.HELD in annotations:
            metadata = ObjectMeta.model_validate(job["metadata"])
            return Dispatch(
                dispatch.is_dispatched(metadata), dispatch.member_of(metadata), dispatch.runs_here(metadata)
            )
    return _ORDINARY
