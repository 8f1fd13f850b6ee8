"""The least rights of each service. The chart grants them, the sandbox runs on them, `pumice doctor` checks them."""

from collections.abc import Iterable
from dataclasses import dataclass

from pumice.api import kinds
from pumice.api.keys import ROOT_QUEUE
from pumice.api.objects import JsonObject


@dataclass(frozen=True)
class Right:
    group: str
    resource: str
    """A plural, with a subresource after a slash."""
    verbs: tuple[str, ...]
    own_only: bool = False
    """Whether it covers only the service's own object: its Lease, or its Secret."""
    names: tuple[str, ...] = ()
    """The objects that it covers, if not all and not the service's own."""

    def rule(self, own_name: str = "") -> JsonObject:
        """As a Role lists it."""
        names = [own_name] if self.own_only else list(self.names)
        limit = {"resourceNames": names} if names else {}
        return {"apiGroups": [self.group], "resources": [self.resource], **limit, "verbs": list(self.verbs)}


@dataclass(frozen=True)
class Rights:
    cluster: tuple[Right, ...]
    namespace: tuple[Right, ...]
    """Those in the namespace where Pumice is installed."""
    own_name: str
    """The default name of the service's own object."""


def _on(kind: kinds.Kind, verbs: str, subresource: str = "", *, own_only: bool = False) -> Right:
    resource = f"{kind.plural}/{subresource}" if subresource else kind.plural
    return Right(kind.group, resource, tuple(verbs.split()), own_only)


def _on_each(some: Iterable[kinds.Kind], verbs: str, subresource: str = "") -> list[Right]:
    return [_on(kind, verbs, subresource) for kind in some]


def _keeping(kind: kinds.Kind, verbs: str) -> tuple[Right, Right]:
    """RBAC cannot limit `create` to a name."""
    return _on(kind, "create"), _on(kind, verbs, own_only=True)


def _injecting(kind: kinds.Kind, verb: str, plurals: str) -> Right:
    """By name, or the webhook could switch off the cluster's other admission checks."""
    names = tuple(f"volcano-admission-service-{plural}-{verb}" for plural in plurals.split())
    return Right(kind.group, kind.plural, ("update",), names=names)


_EVENTS = _on(kinds.EVENT, "create patch")
_LEASE = _keeping(kinds.LEASE, "get watch update")
_JOB_OWNERS = kinds.CRON_JOB, kinds.JOB_FLOW, kinds.VOLCANO_JOB
_HARDWARE = (
    *(kinds.HYPER_NODE, kinds.NUMATOPOLOGY, kinds.NODE_SHARD),
    *(kinds.DEVICE_CLASS, kinds.RESOURCE_SLICE, kinds.RESOURCE_CLAIM, kinds.RESOURCE_CLAIM_TEMPLATE),
)

NODE_USAGE = (
    Right("custom.metrics.k8s.io", "nodes/node_cpu_usage_avg", ("get",)),
    Right("custom.metrics.k8s.io", "nodes/node_memory_usage_avg", ("get",)),
)
"""For the metric source `prometheus_adaptor`."""

_SCHEDULER = (
    _on(kinds.POD, "get list watch patch delete"),  # patch, to lift Volcano's scheduling gate
    _on(kinds.POD, "create", "binding"),
    _on(kinds.POD, "patch", "status"),
    _on(kinds.POD_GROUP, "get list watch patch"),
    _on(kinds.QUEUE, "list watch create"),
    _on(kinds.QUEUE, "patch", "status"),
    Right(kinds.QUEUE.group, kinds.QUEUE.plural, ("patch",), names=(ROOT_QUEUE,)),  # for its profile and usage record
    *_on_each((kinds.NODE, kinds.PRIORITY_CLASS), "list watch"),
    *_on_each((kinds.PERSISTENT_VOLUME, kinds.PERSISTENT_VOLUME_CLAIM), "list watch patch"),
    *_on_each((kinds.STORAGE_CLASS, kinds.CSI_NODE, kinds.CSI_DRIVER, kinds.CSI_STORAGE_CAPACITY), "list watch"),
    *_on_each((kinds.DISRUPTION_BUDGET, kinds.RESOURCE_QUOTA, kinds.NAMESPACE), "list watch"),
    # Their selectors say which pods are spread by default.
    *_on_each((kinds.SERVICE, kinds.REPLICATION_CONTROLLER, kinds.REPLICA_SET, kinds.STATEFUL_SET), "list watch"),
    *_on_each(_HARDWARE, "list watch"),
    _on(kinds.NUMATOPOLOGY, "delete"),  # with its node
    _on(kinds.NODE, "get patch"),  # for the node lock of shared devices
    _on(kinds.CONFIG_MAP, "list watch"),  # which describe shared devices
    _on(kinds.RESOURCE_CLAIM, "get patch"),
    _on(kinds.RESOURCE_CLAIM, "patch", "binding"),  # which newer API servers ask of whoever allocates a claim
    *_on_each((kinds.RESOURCE_CLAIM, kinds.NODE_SHARD), "patch", "status"),
    *NODE_USAGE,
    _EVENTS,
)

_CONTROLLERS = (
    _on(kinds.JOB, "get list watch create patch delete"),
    *_on_each((kinds.CRON_JOB, kinds.JOB_FLOW), "get list watch"),
    _on(kinds.VOLCANO_JOB, "get list watch delete"),
    _on(kinds.JOB_TEMPLATE, "list watch"),
    *_on_each((kinds.JOB, *_JOB_OWNERS, kinds.JOB_TEMPLATE, kinds.QUEUE), "patch", "status"),
    # Some clusters, such as OpenShift, ask for this of whoever sets blockOwnerDeletion.
    *_on_each((kinds.JOB, *_JOB_OWNERS, kinds.POD), "update", "finalizers"),
    _on(kinds.COMMAND, "list watch delete"),
    _on(kinds.QUEUE, "get list watch patch"),
    *_on_each((kinds.POD_GROUP, kinds.POD), "list watch create patch delete"),
    _on(kinds.PERSISTENT_VOLUME_CLAIM, "list watch create"),
    _on(kinds.PRIORITY_CLASS, "list watch"),
    *_on_each((kinds.REPLICA_SET, kinds.STATEFUL_SET), "get list watch"),
    *_on_each((kinds.DAEMON_SET, kinds.BATCH_JOB), "get"),
    # What job plugins make is read by name and never listed.
    *_on_each((kinds.SERVICE, kinds.NETWORK_POLICY), "get create delete"),
    _on(kinds.SECRET, "get create update delete"),
    _on(kinds.CONFIG_MAP, "get list watch create update delete"),  # it watches those that configure it
    _on(kinds.NODE, "list watch"),
    *_on_each((kinds.HYPER_NODE, kinds.NODE_SHARD), "list watch create patch delete"),
    _on(kinds.COLOCATION_CONFIGURATION, "list watch"),
    *_on_each((kinds.HYPER_NODE, kinds.COLOCATION_CONFIGURATION), "patch", "status"),
    _EVENTS,
)

_ADMISSION = (
    _on(kinds.QUEUE, "get list watch"),
    *_on_each((kinds.JOB, kinds.NAMESPACE, kinds.PRIORITY_CLASS), "get"),
    _on(kinds.POD_TEMPLATE, "create"),  # only ever as a dry run, to have pod templates checked
    *_on_each((kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS), "get list watch"),
    _injecting(kinds.MUTATING_WEBHOOKS, "mutate", "jobs queues podgroups pods"),
    _injecting(
        kinds.VALIDATING_WEBHOOKS,
        "validate",
        "jobs queues podgroups pods cronjobs hypernodes jobflows jobtemplates volcanojobs hyperjobs commands",
    ),
    Right("authorization.k8s.io", "subjectaccessreviews", ("create",)),
    _EVENTS,
)

DASHBOARD = tuple(
    _on_each(
        (
            *(kinds.JOB, kinds.VOLCANO_JOB, kinds.POD_GROUP, kinds.QUEUE, kinds.POD, kinds.NODE, kinds.EVENT),
            # What the engine needs to explain a job.
            *(kinds.PRIORITY_CLASS, kinds.DISRUPTION_BUDGET, kinds.RESOURCE_QUOTA, kinds.NAMESPACE),
            *(kinds.PERSISTENT_VOLUME, kinds.PERSISTENT_VOLUME_CLAIM, kinds.STORAGE_CLASS),
            *(kinds.CSI_NODE, kinds.CSI_DRIVER, kinds.CSI_STORAGE_CAPACITY),
            *(kinds.SERVICE, kinds.REPLICATION_CONTROLLER, kinds.REPLICA_SET, kinds.STATEFUL_SET),
            *_HARDWARE,
        ),
        "list watch",
    )
)
"""The optional dashboard only fills its cache. Reviews and changes are made with the token of whoever signed in."""

LLDP_COLLECTOR = (_on(kinds.NODE, "patch"),)
"""RBAC cannot limit it to its own node and annotation, so the chart adds an admission policy that does."""

_AGENT = (
    _on(kinds.NODE, "list watch patch"),
    *_on_each((kinds.NODE, kinds.POD), "patch", "status"),
    _on(kinds.POD_GROUP, "patch"),  # to note an eviction
    *_on_each((kinds.POD, kinds.COLOCATION_CONFIGURATION), "list watch"),
    _on(kinds.POD, "create", "eviction"),
    _EVENTS,
)

_DESCHEDULER = (
    *_on_each((kinds.NODE, kinds.POD, kinds.POD_GROUP, kinds.DISRUPTION_BUDGET, kinds.PRIORITY_CLASS), "list watch"),
    # They say whether a pod would come back, and where it could.
    *_on_each((kinds.JOB, kinds.BATCH_JOB, kinds.QUEUE, kinds.NODE_SHARD), "list watch"),
    *_on_each((kinds.PERSISTENT_VOLUME, kinds.PERSISTENT_VOLUME_CLAIM), "list watch"),
    _on(kinds.POD, "create", "eviction"),
    _on(kinds.POD, "patch", "status"),  # this and the next, for the record of an eviction
    _on(kinds.POD_GROUP, "patch"),
    *_on_each((kinds.NODE, kinds.POD), "patch"),  # the taint and the toleration of FreeNodesForGangs
    *NODE_USAGE,
    Right("metrics.k8s.io", "pods", ("list",)),
    _EVENTS,
)

_DESCHEDULER_JOURNAL = (
    _on(kinds.CONFIG_MAP, "create"),
    Right("", kinds.CONFIG_MAP.plural, ("get", "update"), names=("volcano-descheduler-moves",)),
)

_DISPATCHER = (
    _on(kinds.JOB, "get list watch create patch delete"),
    *_on_each((kinds.HYPER_JOB, kinds.QUEUE, kinds.PRIORITY_CLASS), "get list watch"),
    _on(kinds.MEMBER_CLUSTER, "list watch"),
    *_on_each((kinds.JOB, kinds.HYPER_JOB, kinds.MEMBER_CLUSTER), "patch", "status"),
    _on(kinds.JOB, "update", "placement"),  # no such route exists: the webhook asks for it of whoever places a job
    _on(kinds.HYPER_JOB, "update", "finalizers"),
    _on(kinds.COMMAND, "list watch delete"),
    *_on_each((kinds.NODE, kinds.POD), "list watch"),
    *_on_each((kinds.NAMESPACE, kinds.CONFIG_MAP, kinds.SECRET, kinds.SERVICE_ACCOUNT), "get"),
    _EVENTS,
)

DISPATCH_MEMBER = (
    _on(kinds.JOB, "get list watch create patch delete"),
    _on(kinds.JOB, "update", "placement"),  # which the webhook asks of whoever brings a copy into a marked queue
    *_on_each((kinds.NODE, kinds.POD), "list watch"),
    *_on_each((kinds.NAMESPACE, kinds.PRIORITY_CLASS), "get create"),
    _on(kinds.QUEUE, "get create patch"),
    # The member's garbage collector deletes them. Some clusters ask for `delete` of whoever changes an object's owners.
    *_on_each((kinds.CONFIG_MAP, kinds.SECRET), "get create patch delete"),
)
"""What a hub's dispatcher may do in a member cluster."""

ADD_ON_RIGHTS = {
    "agent": Rights(_AGENT, _keeping(kinds.CONFIG_MAP, "list watch"), "volcano-agent-configuration"),
    "descheduler": Rights(_DESCHEDULER, (*_LEASE, *_DESCHEDULER_JOURNAL), "volcano-descheduler"),
    "dispatcher": Rights(_DISPATCHER, (*_LEASE, _on(kinds.SECRET, "list watch")), "volcano-dispatcher"),
}
"""Of the programs that a switch of the chart adds."""

RIGHTS = {
    "scheduler": Rights(_SCHEDULER, _LEASE, "volcano"),
    "controllers": Rights(_CONTROLLERS, _LEASE, "vc-controller-manager"),
    "admission": Rights(_ADMISSION, _keeping(kinds.SECRET, "get list watch update"), "volcano-admission-secret"),
}
