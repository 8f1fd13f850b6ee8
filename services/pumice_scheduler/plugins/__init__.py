"""The policies that the configuration lists under `tiers`."""
