"""The rules for the annotations that place a queue in the tree of hierarchical DRF, such as root/a/b with 1/2/3."""

import re
from collections.abc import Iterable, Mapping

from pumice.api.keys import HIERARCHY, HIERARCHY_WEIGHTS, ROOT_QUEUE
from pumice.api.queue import Queue
from pumice_admission.rules.verdict import Finding, Findings

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_PATH_FIELD = f"metadata.annotations[{HIERARCHY}]"
_WEIGHTS_FIELD = f"metadata.annotations[{HIERARCHY_WEIGHTS}]"


def rooted(annotations: Mapping[str, str]) -> dict[str, str]:
    """The annotations that have to change so that the path starts at root."""
    path, weights = annotations.get(HIERARCHY), annotations.get(HIERARCHY_WEIGHTS)
    if not path or not weights or path.partition("/")[0] == ROOT_QUEUE:
        return {}
    return {HIERARCHY: f"{ROOT_QUEUE}/{path}", HIERARCHY_WEIGHTS: f"1/{weights}"}


def path_of(queue: Queue) -> str:
    return queue.metadata.annotations.get(HIERARCHY, "")


def hierarchy_faults(queue: Queue) -> Findings:
    path, weights = path_of(queue), queue.metadata.annotations.get(HIERARCHY_WEIGHTS, "")
    if not path and not weights:
        return
    if path.count("/") != weights.count("/"):
        yield Finding(_PATH_FIELD, f"{path!r} must have the same length as the weights {weights!r}")
    for weight in dict.fromkeys(weights.split("/")):
        if not _NUMBER.fullmatch(weight):
            yield Finding(_WEIGHTS_FIELD, f"the weight {weight!r} is invalid number")
        elif float(weight) <= 0:
            yield Finding(_WEIGHTS_FIELD, f"the weight {weight} must be larger than 0")


def overlap_faults(queue: Queue, others: Iterable[Queue]) -> Findings:
    """Queues are the leaves of this tree, so none may lie on the way to another."""
    name, path = queue.metadata.name, path_of(queue)
    for other in others if path and name != ROOT_QUEUE else ():
        other_name, other_path = other.metadata.name, path_of(other)
        overlap = other_path.startswith(f"{path}/") or path.startswith(f"{other_path}/")
        if other_path and overlap and other_name not in (name, ROOT_QUEUE):
            yield Finding(
                _PATH_FIELD, f"{path} is not allowed to be in the sub path of {other_path} of queue {other_name}"
            )
