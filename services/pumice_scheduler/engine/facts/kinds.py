"""All the kinds in the catalog."""

from pumice_scheduler.engine.facts import budgets, dra, hypernodes, numa, quotas, selectors, shards
from pumice_scheduler.engine.facts.devices import DeviceConfigMap

FACTS = (*selectors.FACTS, *budgets.FACTS, *quotas.FACTS, *hypernodes.FACTS, *numa.FACTS, *shards.FACTS, *dra.FACTS)
FACTS_ON_DEMAND = (DeviceConfigMap,)
"""The shell has no standing cache of these."""
