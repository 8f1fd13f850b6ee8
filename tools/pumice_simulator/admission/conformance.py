"""Holds a value against a structural schema: prunes it, fills in defaults, and finds what does not fit."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pumice.api.fields import DNS_LABEL, DNS_SUBDOMAIN
from pumice.api.objects import JsonObject, parse_time
from pumice.api.quantity import QuantityError, nanos
from pumice.api.schema import QUANTITY_PATTERN
from pumice_admission.rules.verdict import Finding

ZERO_IS_ABSENT = "x-zero-is-absent"
"""Marks the schemas of Kubernetes' own kinds, whose Go types cannot tell null or "" from a missing value."""
ANY_QUANTITY = "x-quantity"
"""Marks a quantity of those kinds. Unlike one in a CRD, it may be a number with a fraction."""

_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
_WORDS = {str: "a string", int: "a whole number", bool: "true or false", list: "a list", dict: "a map"}
_FOUND = _WORDS | {int: "a number", float: "a number with a fraction", bool: "a boolean", type(None): "empty"}
_NAME = "lower-case letters, digits and {}, and start and end with a letter or digit"
_PATTERNS = {
    f"^{DNS_LABEL}$": "must have only " + _NAME.format("'-'"),
    f"^{DNS_SUBDOMAIN}$": "must have only " + _NAME.format("'-' or '.'"),
    QUANTITY_PATTERN: "is not a quantity such as 2, 500m or 1.5Gi",
}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.IGNORECASE)
_LONGEST_QUOTE = 64
# Looking for a near miss costs far more than noticing the field.
_MOST_SUGGESTIONS = 100


@dataclass
class Misfits:
    unknown: list[Finding] = field(default_factory=list)
    mistyped: list[Finding] = field(default_factory=list)
    invalid: list[Finding] = field(default_factory=list)


def conform(value: Any, schema: JsonObject, path: str = "") -> tuple[Any, Misfits]:
    """A copy without unknown fields and nulls, and with defaults. A value of the wrong type stays as it is."""
    misfits = Misfits()
    return _conform(value, schema, path, misfits), misfits


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message, if one of the choices is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:_LONGEST_QUOTE].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def _conform(value: Any, schema: JsonObject, path: str, misfits: Misfits) -> Any:
    wanted = _TYPES.get(schema.get("type", ""))
    if value is None and wanted and ZERO_IS_ABSENT in schema:
        value = wanted()
    if type(value) is float and value.is_integer():
        value = int(value)
    if fault := _type_fault(value, wanted, schema):
        misfits.mistyped.append(Finding(path, fault))
        return value
    if wanted is dict:
        return _conform_map(value, schema, path, misfits)
    if wanted is list:
        if len(value) < schema.get("minItems", 0):
            misfits.invalid.append(Finding(path, f"must have at least {schema['minItems']} item"))
        return [_conform(item, schema["items"], f"{path}[{index}]", misfits) for index, item in enumerate(value)]
    if fault := next(_text_faults(value, schema) if type(value) is str else _number_faults(value, schema), None):
        misfits.invalid.append(Finding(path, fault))
    return value


def _conform_map(value: JsonObject, schema: JsonObject, path: str, misfits: Misfits) -> JsonObject:
    if each := schema.get("additionalProperties"):
        return {
            key: _conform(item, each, f"{path}[{key}]", misfits)
            for key, item in value.items()
            if item is not None or ZERO_IS_ABSENT in each
        }
    properties, prefix, result = schema.get("properties", {}), f"{path}." if path else "", {}
    for key, item in value.items():
        if key in properties:
            if item is not None:
                result[key] = _conform(item, properties[key], prefix + key, misfits)
        elif "x-kubernetes-preserve-unknown-fields" in schema:
            result[key] = item
        else:
            hint = _hint(key, properties) if len(misfits.unknown) < _MOST_SUGGESTIONS else ""
            misfits.unknown.append(Finding(prefix + key, f"unknown field{hint}"))
    if ZERO_IS_ABSENT in schema:
        missing = [key for key in schema.get("required", ()) if result.get(key, "") == ""]
    else:
        result |= {key: own["default"] for key, own in properties.items() if "default" in own and key not in result}
        missing = [key for key in schema.get("required", ()) if key not in result]
    misfits.invalid += [Finding(prefix + key, "is required") for key in missing]
    for rule in schema.get("x-kubernetes-validations", ()):
        if not _holds(rule["rule"], result):
            misfits.invalid.append(Finding(path, rule["message"]))
    return result


def _hint(key: str, properties: JsonObject) -> str:
    """A field that is spelt right but stands one level too high is a slip of indentation."""
    homes = [name for name, own in properties.items() if key in own.get("properties", ()) and name != "status"]
    return f"; did you mean {homes[0]}.{key}?" if len(homes) == 1 else did_you_mean(key, properties)


def _holds(rule: str, value: JsonObject) -> bool:
    """The CRDs use two forms of CEL: some of these fields are there, and at most one of them is."""
    present = sum(name in value for name in re.findall(r"has\(self\.(\w+)\)", rule))
    return present <= 1 if rule.endswith("<= 1") else present >= 1


def _type_fault(value: Any, wanted: type | None, schema: JsonObject) -> str | None:
    """It never quotes a string, which may be a secret."""
    found = type(value)
    if found is wanted:
        return None
    if ANY_QUANTITY in schema:
        try:
            nanos(0 if value is None else value)
        except QuantityError as error:
            return str(error)
        return None
    if "x-kubernetes-int-or-string" in schema and found not in (int, str):
        advice = f': put it in quotes, as "{value}"' if found is float else f", not {_FOUND[found]}"
        return f"must be a whole number or a string{advice}"
    if wanted is None:
        return None
    advice = ": put it in quotes" if wanted is str and found in (int, float, bool) else ""
    if found is str and re.fullmatch({int: r"-?\d+", bool: "true|false"}.get(wanted, "(?!)"), value):
        advice = ": remove the quotes"
    return f"must be {_WORDS[wanted]}, not {_FOUND[found]}{advice}"


def _text_faults(text: str, schema: JsonObject) -> Iterator[str]:
    if not text and ZERO_IS_ABSENT in schema:
        return
    if "enum" in schema and text not in schema["enum"]:
        choices = [choice for choice in schema["enum"] if choice]
        yield f"{quoted(text)} is not one of {', '.join(choices)}{did_you_mean(text, choices)}"
    if len(text) > schema.get("maxLength", len(text)):
        yield f"may have at most {schema['maxLength']} characters, not {len(text)}"
    if len(text) < schema.get("minLength", 0):
        yield "must not be empty"
    if (pattern := schema.get("pattern")) and not re.fullmatch(pattern, text):
        yield f"{quoted(text)} {_PATTERNS.get(pattern, f'must match {pattern}')}"
    if schema.get("format") == "date-time" and not _is_time(text):
        yield f"{quoted(text)} is not a time such as 2026-01-02T15:04:05Z"


def _number_faults(number: Any, schema: JsonObject) -> Iterator[str]:
    if type(number) is not int:
        return
    if number < (lowest := schema.get("minimum", number)):
        yield f"must be at least {lowest}, not {number}"
    if number > (highest := schema.get("maximum", number)):
        yield f"must be at most {highest}, not {number}"


def _is_time(text: str) -> bool:
    try:
        parse_time(text)
    except (ValueError, OverflowError):
        return False
    return _TIME.fullmatch(text) is not None
