"""Tells each pod its index."""

from pumice_controllers.job.draft import PodDraft, add_variables
from pumice_controllers.job.plugins.base import JobPlugin


class Env(JobPlugin):
    name = "env"

    def edit(self, pod: PodDraft) -> None:
        add_variables(pod.all_containers, VK_TASK_INDEX=pod.slot.replica, VC_TASK_INDEX=pod.slot.replica)
