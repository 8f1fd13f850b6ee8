"""Steers the pods of a job with a network topology to one domain."""
