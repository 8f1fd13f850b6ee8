"""Namespaces, and the objects whose selectors say which pods belong together."""

from pumice_scheduler.engine.facts.catalog import Fact

FACTS: tuple[type[Fact], ...] = ()
