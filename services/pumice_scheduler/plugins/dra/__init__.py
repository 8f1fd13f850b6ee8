"""To be written."""

from pumice_scheduler.engine.plugin import Plugin


class ResourceClaims(Plugin):
    pass
