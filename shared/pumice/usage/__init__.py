"""Measured usage of nodes and pods, from a monitoring system. Start at `settings.parse_source` and `sources`."""
