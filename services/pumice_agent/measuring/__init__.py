"""Measures what the node and its pods use. What cannot be read is None, never 0."""
