"""The controllers without their I/O. Pumice's own decide by the very functions that they use in a cluster."""
