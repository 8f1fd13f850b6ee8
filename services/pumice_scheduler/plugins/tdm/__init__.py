"""Time-division multiplexing: nodes that are lent to revocable pods for some hours of each day."""

from pumice_scheduler.plugins.tdm.plugin import TimeDivision

__all__ = ["TimeDivision"]
