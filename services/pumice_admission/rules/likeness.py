"""Which pod templates Kubernetes judges alike, so that they can share one dry run."""

import re
from typing import Any

from pumice.api.objects import JsonObject, dig
from pumice.api.quantity import nanos
from pumice.api.resources import CONTAINER_LISTS
from pumice_admission.rules.job import name_fault

# Of these, Kubernetes asks only that a request be within its limit. Other resources have more rules.
_ELASTIC_RESOURCES = ("cpu", "memory", "ephemeral-storage")
# Kubernetes reads these as we do. It caps larger amounts, which can change their order.
_PLAIN_AMOUNT = re.compile(r"[0-9]{1,6}(\.[0-9]{1,3})?(m|[kMGT]|[KMGT]i)?")
_PLAIN_IMAGE = re.compile(r"[!-~]+")


def checked_part(template: JsonObject) -> JsonObject:
    """Equal for templates that get the same report. It blanks the values in which the jobs of a sweep differ."""
    if isinstance(labels := dig(template, "metadata", "labels"), dict):
        blanked = {key: "" if _is_label_value(value) else value for key, value in labels.items()}
        template = template | {"metadata": template["metadata"] | {"labels": blanked}}
    if not isinstance(spec := template.get("spec"), dict):
        return template
    for field in CONTAINER_LISTS:
        if isinstance(containers := spec.get(field), list):
            containers = [*map(_without_free_text, containers)]
            # A pod's own resources are compared with its containers'.
            spec = spec | {field: containers if "resources" in spec else [*map(_without_amounts, containers)]}
    return template | {"spec": spec}


def _is_label_value(value: Any) -> bool:
    return isinstance(value, str) and name_fault(value) is None


def _without_free_text(container: Any) -> Any:
    """Kubernetes takes any words for a command or an image, and asks of a variable only whether it is empty."""
    if not isinstance(container, dict):
        return container
    rest = container.copy()
    for field in ("command", "args"):
        if isinstance(words := rest.get(field), list) and all(isinstance(word, str) for word in words):
            del rest[field]
    if isinstance(image := rest.get("image"), str) and _PLAIN_IMAGE.fullmatch(image):
        rest["image"] = "text"
    if isinstance(variables := rest.get("env"), list):
        rest["env"] = [
            each | {"value": "text"} if (value := dig(each, "value")) and isinstance(value, str) else each
            for each in variables
        ]
    return rest


def _without_amounts(container: Any) -> Any:
    if not isinstance(resources := dig(container, "resources"), dict):
        return container
    sides = {
        side: amounts.copy() for side in ("requests", "limits") if isinstance(amounts := resources.get(side), dict)
    }
    for name in _ELASTIC_RESOURCES:
        naming = [amounts for amounts in sides.values() if name in amounts]
        if naming and _is_plainly_within(naming[0][name], naming[-1][name]):
            for amounts in naming:
                amounts[name] = "1"  # itself such an amount, so no faulty template can look like the result
    return container | {"resources": resources | sides}


def _is_plainly_within(request: Any, limit: Any) -> bool:
    are_plain = all(_PLAIN_AMOUNT.fullmatch(str(amount)) for amount in (request, limit))
    return are_plain and nanos(request) <= nanos(limit)
