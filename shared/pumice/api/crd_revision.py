"""Tells CRDs that are older than the services from those that will do."""

ANNOTATION = "pumice.io/crd-revision"
REVISION = 3
"""Raised whenever a CRD gains a field, a value or a subresource. A test holds it to that."""
