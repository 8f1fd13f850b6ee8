"""Shares NVIDIA cards: by number, by memory, or as vGPUs."""
