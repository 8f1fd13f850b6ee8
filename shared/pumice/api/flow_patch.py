"""How the `patch` of a flow's step changes the spec of its JobTemplate."""

from typing import Any

from pumice.api.job import DEFAULT_MAX_RETRY
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.objects import JsonObject

# The API server writes these into every patch, so they do not show that anyone asked for them.
_SCHEMA_DEFAULTS = {"queue": DEFAULT_QUEUE, "maxRetry": DEFAULT_MAX_RETRY}
# In this order, since one volume can be mounted at several paths.
_ITEM_KEYS = ("mountPath", "name")
# Their items have one of several sources, and a merge could leave them with two.
_LISTS_OF_WHOLE_ITEMS = ("env", "volumes")


def patched_spec(template_spec: JsonObject, job_spec_patch: JsonObject) -> JsonObject:
    """Objects are merged by field, and lists by their items' mountPath or name. Anything else is replaced."""
    asked = {field: value for field, value in job_spec_patch.items() if _SCHEMA_DEFAULTS.get(field) != value}
    return _merged_fields(template_spec, asked)


def _merged_fields(base: JsonObject, patch: JsonObject) -> JsonObject:
    changes = {field: value for field, value in patch.items() if value is not None}
    return base | {field: _merged(field, base.get(field), value) for field, value in changes.items()}


def _merged(field: str, base: Any, patch: Any) -> Any:
    if isinstance(base, dict) and isinstance(patch, dict):
        return _merged_fields(base, patch)
    if isinstance(base, list) and isinstance(patch, list) and patch:
        for key in _ITEM_KEYS:
            if all(isinstance(item, dict) and isinstance(item.get(key), str) for item in (*base, *patch)):
                return _merged_items(base, patch, key, whole=field in _LISTS_OF_WHOLE_ITEMS)
    return patch


def _merged_items(base: list[JsonObject], patch: list[JsonObject], key: str, *, whole: bool) -> list[JsonObject]:
    changes = {item[key]: item for item in patch}
    known = {item[key] for item in base}
    kept = [
        changes.get(item[key], item) if whole else _merged_fields(item, changes.get(item[key], {})) for item in base
    ]
    return kept + [item for item in patch if item[key] not in known]
