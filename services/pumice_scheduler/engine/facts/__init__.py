"""Objects of the kinds that only some rules read, such as disruption budgets."""
