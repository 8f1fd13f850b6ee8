"""Which of several schedulers writes a PodGroup's status. A group names no scheduler: only its pods do."""

from collections.abc import Collection

from pumice.api.objects import Key
from pumice.api.podgroup import PodGroupPhase
from pumice.kube.store import Store
from pumice_scheduler.engine.decisions import GroupReport
from pumice_scheduler.shell.caches import GroupView, PodView


class Ownership:
    """A group whose pods are ours is kept as we report it, and one whose pods are another's is left alone.

    Until it has pods, any scheduler may admit it or say why not. None insists, and none takes an admission back.
    """

    def __init__(self, pods: Store[PodView], groups: Store[GroupView], scheduler_names: Collection[str]) -> None:
        self._names = scheduler_names
        self._pods = pods.index(lambda pod: (Key(pod.info.key.namespace, pod.info.group),))
        self._ours: set[Key] = set()
        """They stay ours while they have no pods, as between two runs of a job."""
        self._written: dict[Key, GroupReport] = {}
        groups.subscribe(self._group_changed)

    def may_write(self, report: GroupReport, shown_phase: str) -> bool:
        key = report.group.key
        if pods := self._pods[key]:
            is_ours = any(pod.info.scheduler in self._names for pod in pods)
            (self._ours.add if is_ours else self._ours.discard)(key)
            return is_ours
        if key in self._ours:
            return True
        return not report.has_pods and shown_phase != PodGroupPhase.INQUEUE and self._written.get(key) is not report

    def note_shown(self, report: GroupReport) -> None:
        self._written[report.group.key] = report

    def _group_changed(self, key: Key, _: GroupView | None, new: GroupView | None) -> None:
        if new is None:
            self._ours.discard(key)
            self._written.pop(key, None)
