"""Simulated cgroups: plain files in a folder, which nothing but the sandbox obeys."""
