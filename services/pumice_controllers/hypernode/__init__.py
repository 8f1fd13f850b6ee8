"""Counts the nodes of each HyperNode, and says what is wrong with it."""
