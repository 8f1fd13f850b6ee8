"""Where the interference limit is put: on the besteffort class, unless that would hold other pods too."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pumice_agent.cgroups.knobs import UNLIMITED, Knob, Knobs, quota_of
from pumice_agent.cgroups.layout import CgroupError
from pumice_agent.cgroups.plan import Intent
from pumice_agent.decisions.interference import LEAST_LIMIT
from pumice_agent.views import BEST_EFFORT, PodView


def placed(intent: Intent, pods: Sequence[PodView]) -> Intent:
    if intent.offline_quota == UNLIMITED:
        return intent
    if not _has_bystanders(pods):
        return replace(intent, class_quota=min(intent.class_quota or UNLIMITED, intent.offline_quota))
    share = intent.offline_quota // max(sum(pod.level.offline for pod in pods), 1)
    return replace(intent, offline_quota=max(share, quota_of(LEAST_LIMIT)), spares_class=True)


def left_behind(knobs: Knobs, pods: Sequence[PodView]) -> int | None:
    """The whole quota, as `placed` by an earlier agent."""
    layout = knobs.tree.layout
    if not _has_bystanders(pods):
        with suppress(CgroupError):
            return knobs.get(layout.of_class(BEST_EFFORT), Knob.QUOTA)
        return None
    offline = [pod for pod in pods if pod.level.offline]
    for pod in offline:
        own = min((quota_of(cpu) for cpu in (pod.batch.cpu_limit, pod.native.cpu_limit) if cpu), default=UNLIMITED)
        with suppress(CgroupError):
            if (share := knobs.get(layout.of_pod(pod.qos_class, pod.uid), Knob.QUOTA)) and share < own:
                return share * len(offline)
    return None


def _has_bystanders(pods: Sequence[PodView]) -> bool:
    """Such as kube-proxy, which often requests nothing."""
    return any(pod.qos_class == BEST_EFFORT and not pod.level.offline for pod in pods)
