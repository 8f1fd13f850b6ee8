"""What went wrong in one pass over the cgroups. Each problem costs only its own pod or feature."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pumice_agent.cgroups.layout import CgroupError, Missing
from pumice_agent.views import PodView

CGROUP_FAULT = "CgroupFault"


class Problem(NamedTuple):
    pod: PodView | None
    """None if it concerns the whole node."""
    message: str
    reason: str = CGROUP_FAULT

    def __str__(self) -> str:
        return f"pod {self.pod.key}: {self.message}" if self.pod else self.message


class Problems(list[Problem]):
    @contextmanager
    def noting(self, pod: PodView | None = None, *, may_be_missing: bool = False) -> Iterator[None]:
        """Ends the block at a CgroupError. The cgroups of a pod that is not ready may not be there yet, or any more."""
        try:
            yield
        except CgroupError as error:
            if not (isinstance(error, Missing) and (may_be_missing or (pod and not pod.ready))):
                self.append(Problem(pod, str(error)))
