"""The library that Pumice's services and tools share."""

__version__ = "0.1.0"
