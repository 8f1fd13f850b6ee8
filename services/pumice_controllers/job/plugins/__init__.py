"""Job plugins wire a job's pods to each other. Each is pure: it edits pod manifests and describes objects."""

from pumice_controllers.job.plugins.base import JobPlugin
from pumice_controllers.job.plugins.env import Env
from pumice_controllers.job.plugins.hcclrank import HcclRank
from pumice_controllers.job.plugins.mpi import Mpi
from pumice_controllers.job.plugins.pytorch import Pytorch
from pumice_controllers.job.plugins.ray import Ray
from pumice_controllers.job.plugins.ssh import Ssh
from pumice_controllers.job.plugins.svc import Svc
from pumice_controllers.job.plugins.tensorflow import Tensorflow
from pumice_controllers.job.views import JobView

# In the order in which they are applied. hcclrank reads the RANK that pytorch sets.
PLUGINS: dict[str, type[JobPlugin]] = {
    plugin.name: plugin for plugin in (Env, Svc, Ssh, Pytorch, Tensorflow, Mpi, Ray, HcclRank)
}


def plugins_of(job: JobView) -> list[JobPlugin]:
    """They cache what all pods have in common, so make them once for many pods."""
    return [plugin(job) for name, plugin in PLUGINS.items() if name in job.spec.plugins]


def plugin_fault(job: JobView) -> str:
    """Why the job cannot be wired as it asks, if so."""
    if unknown := sorted(job.spec.plugins.keys() - PLUGINS.keys()):
        return f"unable to find job plugin: {unknown[0]}; the plugins are {', '.join(PLUGINS)}"
    return next(filter(None, (plugin.fault() for plugin in plugins_of(job))), "")
