"""The thin layer that feeds the engine from the caches and carries out its decisions."""
