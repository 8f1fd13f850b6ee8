"""Limits of queues per model of GPU, and pods that ask for certain models."""

from pumice_scheduler.plugins.model_limits.plugin import ModelLimits

__all__ = ["ModelLimits"]
