"""Finds, reads and writes the cgroups of pods. All of it blocks, so it runs in a thread."""
