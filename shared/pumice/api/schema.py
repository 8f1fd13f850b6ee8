"""Turns a model into a structural schema, the subset of OpenAPI that a CRD may use.

Pydantic's own JSON schema will not do: it has references, null types and a default for every optional field.
"""

import copy
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import orjson

from pumice.api.fields import Outline, Required, Schema
from pumice.api.meta import Model, ObjectMeta
from pumice.api.objects import JsonObject
from pumice.api.quantity import Quantity

QUANTITY_PATTERN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"

_LEAVES: dict[Any, JsonObject] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    Quantity: {
        "anyOf": [{"type": "integer"}, {"type": "string"}],
        "pattern": QUANTITY_PATTERN,
        "x-kubernetes-int-or-string": True,
    },
    JsonObject: {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    # The API server owns the schema of an object's metadata, and lets a CRD say nothing more about it.
    ObjectMeta: {"type": "object"},
}


def structural_schema(annotation: Any) -> JsonObject:
    if annotation in _LEAVES:
        return copy.deepcopy(_LEAVES[annotation])
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _with_marks(structural_schema(arguments[0]), arguments[1:])
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return structural_schema(present)
    if origin is tuple:
        return {"type": "array", "items": structural_schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": structural_schema(arguments[1])}
    return _object_schema(annotation)


def _object_schema(model: type[Model]) -> JsonObject:
    properties, required = {}, []
    for name, field in model.model_fields.items():
        described = {"description": field.description} if field.description else {}
        properties[field.alias or name] = described | _with_marks(structural_schema(field.annotation), field.metadata)
        if Required in field.metadata:
            required.append(field.alias or name)
    return {"type": "object", **({"required": required} if required else {}), "properties": properties}


def _with_marks(schema: JsonObject, marks: Iterable[Any]) -> JsonObject:
    for mark in marks:
        if isinstance(mark, Schema):
            # The round trip makes plain strings of enum members.
            schema |= orjson.loads(orjson.dumps(mark.keywords))
        elif isinstance(mark, Outline):
            schema |= _object_schema(mark.model)
    return schema
