"""Finds the faults of manifests and of the services' configurations, without a cluster."""
