"""All the kinds in the catalog."""

from pumice_scheduler.engine.facts import budgets, quotas, selectors

FACTS = (*selectors.FACTS, *budgets.FACTS, *quotas.FACTS)
