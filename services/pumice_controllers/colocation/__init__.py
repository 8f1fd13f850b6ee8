"""Puts ColocationConfigurations in force, and says in their status how far they reach."""
