"""The rules for pods with persistent volumes, which the predicates plugin applies."""
