"""Plugins and actions from other packages: how they are found, and how their faults are contained."""
