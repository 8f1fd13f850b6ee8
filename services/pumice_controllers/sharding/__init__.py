"""Divides the nodes among several schedulers."""
