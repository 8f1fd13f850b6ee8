"""`numa-aware`: keeps pods off the nodes whose kubelet could not align their CPUs."""

from pumice_scheduler.plugins.numa.plugin import NumaAware

__all__ = ["NumaAware"]
