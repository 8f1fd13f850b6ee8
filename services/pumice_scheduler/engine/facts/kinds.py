"""All the kinds in the catalog."""

from pumice_scheduler.engine.facts import budgets, dra, hypernodes, numa, quotas, selectors, shards
from pumice_scheduler.engine.facts.catalog import Fact
from pumice_scheduler.engine.facts.devices import DeviceConfigMap

FACTS: tuple[type[Fact], ...] = tuple(
    fact for module in (selectors, budgets, quotas, hypernodes, numa, shards, dra) for fact in module.FACTS
)
FACTS_ON_DEMAND: tuple[type[Fact], ...] = (DeviceConfigMap,)
"""The shell has no standing cache of these."""
