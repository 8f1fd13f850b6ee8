"""The steps of a cycle, which the configuration lists under `actions`."""
