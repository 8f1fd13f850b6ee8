"""Schemas of Kubernetes' own kinds, made from the models of its client library."""

from functools import cache
from typing import Any

from pumice.api.fields import DNS_LABEL, DNS_SUBDOMAIN
from pumice.api.objects import JsonObject
from pumice_admission.rules.template import QUANTITY_FIELDS, QUANTITY_MAPS
from pumice_simulator.admission.conformance import ANY_QUANTITY, ZERO_IS_ABSENT

_LEAVES: dict[str, JsonObject] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "bool": {"type": "boolean"},
    "datetime": {"type": "string", "format": "date-time"},
}
_QUANTITY = {ANY_QUANTITY: True}
_QUANTITY_FIELDS = {*QUANTITY_FIELDS, "capacity", "maximumVolumeSize"}
_QUANTITY_MAPS = {
    *QUANTITY_MAPS,
    *("capacity", "allocatable", "allocatedResources", "consumedCapacity", "hard", "used", "podFixed"),
    *("default", "defaultRequest", "min", "max"),
}


def _one_of(*choices: str) -> JsonObject:
    return {"enum": choices}


_LABEL = {"maxLength": 63, "pattern": f"^{DNS_LABEL}$"}
_SUBDOMAIN = {"maxLength": 253, "pattern": f"^{DNS_SUBDOMAIN}$"}
_WEIGHT = {"minimum": 1, "maximum": 100}
_EFFECT = _one_of("NoSchedule", "PreferNoSchedule", "NoExecute")
_PREEMPTION = _one_of("PreemptLowerPriority", "Never")

# The models know names and types. These are the limits that people run into, by model and field.
_LIMITS: dict[str, dict[str, JsonObject]] = {
    "V1PodSpec": {
        "restartPolicy": _one_of("Always", "OnFailure", "Never"),
        "dnsPolicy": _one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
        "preemptionPolicy": _PREEMPTION,
        "activeDeadlineSeconds": {"minimum": 1, "maximum": 2**31 - 1},
        "hostname": _LABEL,
        "subdomain": _LABEL,
        "nodeName": _SUBDOMAIN,
        "priorityClassName": _SUBDOMAIN,
        "serviceAccountName": _SUBDOMAIN,
    },
    "V1Container": {"name": _LABEL, "imagePullPolicy": _one_of("Always", "IfNotPresent", "Never")},
    "V1ContainerPort": {
        "containerPort": {"minimum": 1, "maximum": 65535},
        "hostPort": {"minimum": 0, "maximum": 65535},
        "name": _LABEL | {"maxLength": 15},
        "protocol": _one_of("TCP", "UDP", "SCTP"),
    },
    "V1Volume": {"name": _LABEL},
    "V1Toleration": {"operator": _one_of("Equal", "Exists"), "effect": _EFFECT},
    "V1Taint": {"effect": _EFFECT},
    "V1NodeSelector": {"nodeSelectorTerms": {"minItems": 1}},
    "V1NodeSelectorRequirement": {"operator": _one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")},
    "V1LabelSelectorRequirement": {"operator": _one_of("In", "NotIn", "Exists", "DoesNotExist")},
    "V1PreferredSchedulingTerm": {"weight": _WEIGHT},
    "V1WeightedPodAffinityTerm": {"weight": _WEIGHT},
    "V1TopologySpreadConstraint": {
        "maxSkew": {"minimum": 1},
        "whenUnsatisfiable": _one_of("DoNotSchedule", "ScheduleAnyway"),
    },
    "V1PriorityClass": {"preemptionPolicy": _PREEMPTION, "value": {"minimum": -(2**31)}},
    "V1DeploymentSpec": {"replicas": {"minimum": 0}},
    "V1StatefulSetSpec": {"replicas": {"minimum": 0}},
}
# Fields that hold quantities in one model and text in others.
_QUANTITIES_OF: dict[str, dict[str, JsonObject]] = {
    "V1DeviceCapacity": {"value": _QUANTITY},
    "V1Counter": {"value": _QUANTITY},
    "V1CapacityRequestPolicy": {"default": _QUANTITY, "validValues": {"type": "array", "items": _QUANTITY}},
    "V1CapacityRequestPolicyRange": dict.fromkeys(("min", "max", "step"), _QUANTITY),
}
_REQUIRED = {
    "V1Pod": ("spec",),
    "V1Container": ("name", "image"),
    "V1ContainerPort": ("containerPort",),
    "V1EnvVar": ("name",),
    "V1Volume": ("name",),
    "V1VolumeMount": ("name", "mountPath"),
    "V1HostPathVolumeSource": ("path",),
    "V1PersistentVolumeClaimVolumeSource": ("claimName",),
    "V1Taint": ("key", "effect"),
    "V1NodeSelector": ("nodeSelectorTerms",),
    "V1NodeSelectorRequirement": ("key", "operator"),
    "V1LabelSelectorRequirement": ("key", "operator"),
    "V1PreferredSchedulingTerm": ("weight",),
    "V1WeightedPodAffinityTerm": ("weight", "podAffinityTerm"),
    "V1PodAffinityTerm": ("topologyKey",),
    "V1TopologySpreadConstraint": ("maxSkew", "topologyKey", "whenUnsatisfiable"),
    "V1Deployment": ("spec",),
    "V1DeploymentSpec": ("selector", "template"),
    "V1StatefulSetSpec": ("selector", "template"),
    "V1JobSpec": ("template",),
    "V1ResourceSlice": ("spec",),
    "V1ResourceSliceSpec": ("driver", "pool"),
    "V1ResourcePool": ("name", "resourceSliceCount"),
    "V1Device": ("name",),
    "V1DeviceRequest": ("name",),
    "V1ExactDeviceRequest": ("deviceClassName",),
    "V1DeviceSubRequest": ("name", "deviceClassName"),
    "V1ResourceClaimTemplate": ("spec",),
    "V1ResourceClaimTemplateSpec": ("spec",),
    "V1PodResourceClaim": ("name",),
}


def model_names() -> list[str]:
    return dir(_models())


@cache
def model_schema(name: str) -> JsonObject:
    """For a model such as V1Pod that does not contain itself."""
    model, limits = getattr(_models(), name), _LIMITS.get(name, {})
    properties = {
        field: _schema(model.openapi_types[attribute], field) | limits.get(field, {})
        for attribute, field in model.attribute_map.items()
    }
    properties |= _QUANTITIES_OF.get(name, {})
    return {"type": "object", "properties": properties, "required": _REQUIRED.get(name, ()), ZERO_IS_ABSENT: True}


def _models() -> Any:
    # It takes a good part of a second to load.
    from kubernetes_asyncio.client import models

    return models


def _schema(type_name: str, field: str) -> JsonObject:
    schema: JsonObject
    if type_name.startswith("list["):
        schema = {"type": "array", "items": _schema(type_name.removeprefix("list[")[:-1], "")}
    elif type_name.startswith("dict"):
        item = type_name.partition(", ")[2][:-1]
        each = _QUANTITY if field in _QUANTITY_MAPS and item == "str" else _schema(item, "")
        schema = {"type": "object", "additionalProperties": each}
    elif type_name.startswith("V1"):
        schema = model_schema(type_name)
    else:
        schema = _QUANTITY if field in _QUANTITY_FIELDS else _LEAVES.get(type_name, {})
    return schema | {ZERO_IS_ABSENT: True}
