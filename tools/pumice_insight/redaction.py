"""Cuts objects down to what bears on scheduling. Only listed fields are kept, so a new one cannot leak a secret."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from pumice.api import keys, kinds
from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.facts.devices import DeviceConfigMap

Rule: TypeAlias = "Mapping[str, Rule] | Callable[[Any], Any] | None"
"""What to keep of a value, or of each item of a list: these fields, what the function returns, or all of it."""

_OTHERS = "*"
"""In a mapping of rules: the fields that it does not name are kept too."""
_ANNOTATION_DOMAINS = (".volcano.sh", ".pumice.io", ".scheduling.k8s.io", ".hami.io", ".huawei.com", ".nvidia.com")
_ANNOTATIONS = frozenset(
    (
        keys.BARE_SLA_WAITING_TIME,
        "pv.kubernetes.io/bind-completed",
        "volume.beta.kubernetes.io/storage-class",
        "volume.kubernetes.io/selected-node",
        "storageclass.kubernetes.io/is-default-class",
    )
)


def redact(kind: Kind, raw: JsonObject) -> JsonObject:
    """The result shares what it keeps with `raw`."""
    kept = {"apiVersion": kind.api_version, "kind": kind.kind} | dict(_cut(raw, _RULES.get(kind, _ANY_OTHER)))
    if kind == kinds.CONFIG_MAP and (devices := DeviceConfigMap.of(raw)):
        kept["data"] = devices.data
    return kept


def _cut(value: Any, rule: Rule) -> Any:
    if rule is None:
        return value
    if callable(rule):
        return rule(value)
    if isinstance(value, list):
        return [_cut(item, rule) for item in value]
    if not isinstance(value, dict):  # a template is stored as written, whatever its shape
        return None
    return {name: _cut(each, rule.get(name)) for name, each in value.items() if name in rule or _OTHERS in rule}


def _fields(names: str, **nested: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split()) | nested


def _annotations(given: Any) -> JsonObject:
    return {
        name: value
        for name, value in (given.items() if isinstance(given, dict) else ())
        if name in _ANNOTATIONS or ("/" in name and f".{name.partition('/')[0]}".endswith(_ANNOTATION_DOMAINS))
    }


def _plugins(given: Any) -> JsonObject:
    """The arguments of `ssh` may hold a private key."""
    plugins = given.items() if isinstance(given, dict) else ()
    return {name: [] if name == "ssh" else arguments for name, arguments in plugins}


_METADATA = _fields(
    "name generateName namespace uid resourceVersion generation creationTimestamp deletionTimestamp "
    "deletionGracePeriodSeconds labels ownerReferences finalizers",
    annotations=_annotations,
)
_CONTAINER = _fields("name image resources ports restartPolicy")
_POD_SPEC = _fields(
    "activeDeadlineSeconds affinity hostNetwork nodeName nodeSelector overhead preemptionPolicy priority "
    "priorityClassName resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates "
    "serviceAccountName terminationGracePeriodSeconds tolerations topologySpreadConstraints",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    volumes=_fields(
        "name persistentVolumeClaim",
        ephemeral=_fields("", volumeClaimTemplate=_fields("spec", metadata=_METADATA)),
        csi=_fields("driver"),
        awsElasticBlockStore=_fields("volumeID"),
        gcePersistentDisk=_fields("pdName readOnly"),
        iscsi=_fields("iqn lun targetPortal readOnly"),
        rbd=_fields("monitors pool image readOnly"),
    ),
)
# The message of a container that has ended may be the tail of its log.
_CONTAINER_STATE = _fields("waiting running", terminated=_fields("exitCode signal reason startedAt finishedAt"))
_CONTAINER_STATUS = _fields(
    "name ready started restartCount resources allocatedResources", state=_CONTAINER_STATE, lastState=_CONTAINER_STATE
)
_POD_STATUS = _fields(
    "phase reason message conditions startTime nominatedNodeName resize resourceClaimStatuses",
    containerStatuses=_CONTAINER_STATUS,
    initContainerStatuses=_CONTAINER_STATUS,
)
_TEMPLATE = _fields("", metadata=_METADATA, spec=_POD_SPEC)
_JOB_SPEC = _fields(_OTHERS, plugins=_plugins, tasks=_fields(_OTHERS, template=_TEMPLATE))
_REPLICAS = _fields("replicas selector", template=_TEMPLATE)
_VOLUME_SPEC = _fields(
    "accessModes capacity claimRef nodeAffinity storageClassName volumeAttributesClassName volumeMode",
    csi=_fields("driver"),
)
_ANY_OTHER = _fields("", metadata=_METADATA)
_WHOLE = _ANY_OTHER | _fields("spec status")
# A driver's opaque parameters may hold anything.
_DEVICE_CONFIG = _fields("source requests", opaque=_fields("driver"))
_CLAIM_SPEC = _fields("", devices=_fields("requests constraints", config=_DEVICE_CONFIG))
_ALLOCATION = _fields("nodeSelector allocationTimestamp", devices=_fields("results", config=_DEVICE_CONFIG))

_RULES: dict[Kind, Rule] = {
    kinds.POD: _ANY_OTHER | {"spec": _POD_SPEC, "status": _POD_STATUS},
    kinds.NODE: _WHOLE | {"status": _fields("allocatable capacity conditions images")},
    kinds.NAMESPACE: _WHOLE,
    kinds.JOB: _WHOLE | {"spec": _JOB_SPEC},
    kinds.VOLCANO_JOB: _WHOLE | {"spec": _JOB_SPEC},
    kinds.HYPER_JOB: _WHOLE
    | {"spec": _fields(_OTHERS, plugins=_plugins, replicatedJobs=_fields(_OTHERS, templateSpec=_JOB_SPEC))},
    kinds.POD_GROUP: _WHOLE,
    kinds.QUEUE: _WHOLE,
    kinds.PRIORITY_CLASS: _ANY_OTHER | _fields("value globalDefault preemptionPolicy"),
    kinds.RESOURCE_QUOTA: _WHOLE,
    kinds.DISRUPTION_BUDGET: _WHOLE,
    kinds.SERVICE: _ANY_OTHER | {"spec": _fields("selector")},
    kinds.REPLICA_SET: _ANY_OTHER | {"spec": _REPLICAS},
    kinds.STATEFUL_SET: _ANY_OTHER | {"spec": _REPLICAS},
    kinds.REPLICATION_CONTROLLER: _ANY_OTHER | {"spec": _REPLICAS},
    kinds.PERSISTENT_VOLUME_CLAIM: _WHOLE,
    kinds.PERSISTENT_VOLUME: _ANY_OTHER | {"spec": _VOLUME_SPEC, "status": _fields("phase")},
    kinds.STORAGE_CLASS: _ANY_OTHER
    | _fields(
        "provisioner volumeBindingMode allowedTopologies", parameters=_fields("csi.storage.k8s.io/csi-driver-name")
    ),
    kinds.HYPER_NODE: _WHOLE,
    kinds.NUMATOPOLOGY: _WHOLE,
    kinds.NODE_SHARD: _WHOLE,
    kinds.MEMBER_CLUSTER: _WHOLE,
    kinds.DEVICE_CLASS: _ANY_OTHER | {"spec": _fields("selectors extendedResourceName", config=_DEVICE_CONFIG)},
    kinds.RESOURCE_SLICE: _WHOLE,
    kinds.RESOURCE_CLAIM: _ANY_OTHER | {"spec": _CLAIM_SPEC, "status": _fields("reservedFor", allocation=_ALLOCATION)},
    kinds.RESOURCE_CLAIM_TEMPLATE: _ANY_OTHER | {"spec": _fields("", metadata=_METADATA, spec=_CLAIM_SPEC)},
    kinds.CSI_NODE: _WHOLE,
    kinds.CSI_DRIVER: _ANY_OTHER | {"spec": _fields("storageCapacity")},
    kinds.CSI_STORAGE_CAPACITY: _ANY_OTHER | _fields("storageClassName nodeTopology capacity maximumVolumeSize"),
}
