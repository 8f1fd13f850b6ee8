"""The pure core of the scheduler: synchronous, deterministic, and with time as an input."""
