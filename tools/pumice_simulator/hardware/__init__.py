"""Switches and shared cards as objects record them, for reports and listings alike."""
