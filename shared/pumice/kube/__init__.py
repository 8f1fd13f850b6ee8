"""Talking to the API server: client, informers, events and leases."""
