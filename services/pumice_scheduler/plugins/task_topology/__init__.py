"""`task-topology`: keeps a job's roles together or apart, as far as there is room."""

from pumice_scheduler.plugins.task_topology.plugin import TaskTopology

__all__ = ["TaskTopology"]
