"""Packs some resources and spreads others, and keeps ordinary pods from stranding scarce ones."""

from pumice_scheduler.plugins.resource_strategy_fit.plugin import ResourceStrategyFit

__all__ = ["ResourceStrategyFit"]
