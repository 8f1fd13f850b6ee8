"""To be written."""

from pumice_scheduler.engine.facts.catalog import Fact

FACTS: tuple[type[Fact], ...] = ()
