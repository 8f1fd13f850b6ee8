"""`pumice jobs`, `queues` and `snapshot`: commands that only read."""
