"""Dynamic resource allocation: ResourceClaims, their devices, and queues' quotas of device classes."""

from pumice_scheduler.plugins.dra.plugin import ResourceClaims

__all__ = ["ResourceClaims"]
