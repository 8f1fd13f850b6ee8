"""What keeps pods off a node's cards and CPUs, or off nodes that others judge. The first that matches decides."""

from typing import NamedTuple

from pumice_insight.explain.explanation import Layer, Words


class HardwareRule(NamedTuple):
    pattern: str
    """In the filter's reason."""
    cause: str
    label: str
    """Follows "the nodes are"."""
    fix: str
    command: Words = ()
    layer: Layer = Layer.DEVICES
    passes: bool = False
    """Whether other pods may be what is in the way."""


_NODES = "kubectl", "describe", "nodes"
_CARDS = "pumice", "topology", "--nodes"
_NUMA = "kubectl", "get", "numatopologies", "-o", "yaml"

OF_OTHER_NODES = frozenset(
    ("node-shard", "card-model", "cards-unregistered", "cards-unsuitable", "devices-unmatched", "numa-policy")
)
"""These nodes were never for it. However many they are, what is wrong with the rest says more."""

RULES = (
    HardwareRule(
        r"not judged, as",
        "plugin-failed",
        "not judged, since a plugin failed",
        "Ask an administrator to mend or remove the plugin; the scheduler's log has the error",
        layer=Layer.SCHEDULER,
    ),
    HardwareRule(
        r"the extender",
        "extender-refused",
        "refused by the extender",
        "Meet the extender's rule, or ask its owner why it refuses",
        layer=Layer.NODES,
    ),
    HardwareRule(
        r"load of the node exceeds the upper limit",
        "node-load",
        "measured to be too busy",
        "Wait until they cool, add nodes, or ask an administrator to raise the thresholds of the plugin usage",
        ("kubectl", "top", "nodes"),
        Layer.NODES,
    ),
    HardwareRule(
        r"scheduler node shard",
        "node-shard",
        "outside its scheduler's shard",
        "Give the shard more nodes, or submit it to the scheduler that has them",
        ("kubectl", "get", "nodeshards", "-o", "yaml"),
        Layer.NODES,
    ),
    HardwareRule(
        r"didn't have the card model",
        "card-model",
        "of another model of card",
        "Name a model that the nodes have in volcano.sh/card.name, or drop that annotation",
        ("kubectl", "get", "nodes", "-L", "nvidia.com/gpu.product"),
    ),
    HardwareRule(
        r"pass the card quota", "card-quota", "past its queue's card quota", "Raise the quota", (), Layer.QUEUE, True
    ),
    HardwareRule(
        r"locked by the annotation",
        "node-locked",
        "locked for a device plugin",
        "Check the device plugin on those nodes: it should lift the lock when it has started a pod",
        _NODES,
    ),
    HardwareRule(
        r"has not confirmed",
        "cards-unconfirmed",
        "waiting for their device plugin",
        "If this lasts, check the Ascend device plugin on those nodes",
    ),
    HardwareRule(
        r"no cards are registered|valid annotation hami|no readable inventory|lacked huawei|preCheckNodePredicate",
        "cards-unregistered",
        "without cards that a device plugin has registered as usable",
        "Check that the device plugin runs on those nodes, and in the mode that the scheduler is configured for",
        _NODES,
    ),
    HardwareRule(
        r"not in the mode|asks for \d+ at once|type that the pod accepts|in good health|too few .*healthy|"
        r"no vNPU template|other NPUs than",
        "cards-unsuitable",
        "without enough healthy cards of the kind that it asks for",
        "Ask for fewer cards or for another type, mode or size, or add nodes that have them",
        _CARDS,
    ),
    HardwareRule(
        r"must keep away from",
        "cards-full",
        "without a card that is free of the pods that it must keep away from",
        "Add cards, or drop what keeps the pods apart: volcano.sh/vgpu-podgroup-policy, or an exclusive rule",
        _CARDS,
        passes=True,
    ),
    HardwareRule(
        r"room for another sharer",
        "cards-full",
        "without a card that takes one more sharer",
        "Add cards, or ask an administrator to let the device plugin split each card further",
        _CARDS,
        passes=True,
    ),
    HardwareRule(
        r"hami-vgpuDeviceSharing|Gpu(?:Share|Number) no enough|no ascend device|no NPU with room|NPUs that are being",
        "cards-full",
        "without a card that has room for it",
        "Ask for a smaller part of a card, or add cards",
        _CARDS,
        passes=True,
    ),
    HardwareRule(
        r"cannot allocate all claims .*none matches",
        "devices-unmatched",
        "without a device that matches its claim",
        "Compare the selectors of its claim and its DeviceClass with what the drivers publish",
        ("kubectl", "get", "resourceslices", "-o", "yaml"),
    ),
    HardwareRule(
        r"cannot allocate all claims|devices of a shared claim",
        "devices-taken",
        "short of free devices for its claims",
        "Ask for fewer devices or fewer constraints, or add devices",
        ("kubectl", "get", "resourceclaims", "--all-namespaces"),
        passes=True,
    ),
    HardwareRule(
        r"resourceclaim not available",
        "device-claim-elsewhere",
        "out of reach of the devices that its claim has already",
        "Free room on the node that has those devices, or give each pod a claim of its own from a template",
    ),
    HardwareRule(
        r"cannot be assigned by numa",
        "numa-full",
        "without enough free CPUs in the NUMA nodes that its policy allows",
        "Ask for no more CPUs than one NUMA node has free, or use the policy best-effort",
        _NUMA,
        Layer.NODES,
        passes=True,
    ),
    HardwareRule(
        r"numa info is empty|cpu manager policy|task topology policy|cpu allocatable map",
        "numa-policy",
        "not set up for its NUMA policy",
        "Use the policy that the nodes' kubelets have; they need the static CPU manager and the resource exporter",
        _NUMA,
        Layer.NODES,
    ),
)
