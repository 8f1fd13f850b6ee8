"""Pod affinity, anti-affinity and topology spread, which the predicates and nodeorder plugins apply."""
