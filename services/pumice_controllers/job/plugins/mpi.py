"""Tells the master where `mpirun` finds the workers."""

from pumice.api.job_plugins import MpiArguments
from pumice_controllers.job.draft import PodDraft, add_variables
from pumice_controllers.job.plugins.base import JobPlugin
from pumice_controllers.job.plugins.hosts import distinct_hosts
from pumice_controllers.job.views import JobView


class Mpi(JobPlugin):
    name = "mpi"

    def __init__(self, job: JobView) -> None:
        super().__init__(job)
        self._arguments = self.read(MpiArguments)

    def edit(self, pod: PodDraft) -> None:
        arguments = self._arguments
        if pod.slot.task == arguments.master:
            if arguments.worker not in self.job.tasks:
                return
            add_variables(pod.all_containers, MPI_HOST=",".join(map(str, distinct_hosts(self.job, arguments.worker))))
        pod.add_port(pod.all_containers, "mpijob-port", arguments.port)
