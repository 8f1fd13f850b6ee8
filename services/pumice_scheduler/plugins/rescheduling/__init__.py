"""Moves pods from the nodes that are measured to be busy to those that are idle."""

from pumice_scheduler.plugins.rescheduling.plugin import Rescheduling

__all__ = ["Rescheduling"]
