"""The switch tree with its free cards, and where a job's pods sit in it."""
