"""Moves pods off nodes that are hot, or that a waiting gang needs whole."""
