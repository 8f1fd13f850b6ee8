"""To be written."""

from pumice_scheduler.engine.plugin import Plugin


class NumaAware(Plugin):
    pass
