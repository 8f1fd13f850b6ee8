"""Measured usage of nodes and pods, from a monitoring system."""
