"""Namespaces that have used less lately go first."""

from pumice_scheduler.plugins.fairshare.plugin import FairShare

__all__ = ["FairShare"]
