"""Random nodes, and the rules with which pods choose among them."""

from e2e.support import node
from pumice.api.kinds import CSI_NODE
from pumice_sandbox.builders import manifest
from tests.scheduler.storage import csi_node

NAMES = [f"n{index:02}" for index in range(16)]
HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "rack"
ZONES, RACKS = list("abc"), list("uvwxy")
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
IMAGE_MEBIBYTES = {"tiny:1": 5, "tools:latest": 400, "trainer:2": 2500, "example.com/model:7": 6000}

_LABELS = {ZONE: ZONES, RACK: RACKS, "disk": ["ssd", "hdd"], "generation": ["1", "2", "3", "10"]}
_TAINT_KEYS, _TAINT_VALUES = ["dedicated", "faulty"], ["", "x", "y"]
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
_CORDON = "node.kubernetes.io/unschedulable"


def random_node(dice, name):
    taints = [
        {"key": key, "value": dice.choice(_TAINT_VALUES), "effect": dice.choice(_EFFECTS)}
        for key in _TAINT_KEYS
        if dice.chance(0.18)
    ]
    raw = node(
        name,
        cpu=dice.one_of(6, 12, 24, 32),
        memory=dice.one_of("12Gi", "32Gi", "60G"),
        gpu=dice.one_of(0, 2, 4),
        pods=dice.one_of(8, 110, 110, 110),
        labels={key: dice.choice(values) for key, values in _LABELS.items() if dice.chance(0.9)},
        taints=taints,
        unschedulable=dice.chance(0.08),
    )
    images = [{"names": [image], "sizeBytes": size * 2**20} for image, size in IMAGE_MEBIBYTES.items()]
    raw["status"]["images"] = [image for image in images if dice.chance(0.4)]
    return raw


def random_csi_node(dice, name):
    if dice.chance(0.15):
        return manifest(CSI_NODE, name, spec={"drivers": []})
    return csi_node(name, limit=dice.one_of(None, 0, 1, 2, 3), topology_keys=[ZONE])


def node_selector(dice):
    key = dice.one_of(ZONE, "disk", "disk")
    return {key: dice.choice(_LABELS[key])}


def node_affinity(dice):
    preferences = [{"weight": dice.randint(1, 100), "preference": term} for term in dice.several(_term)]
    required = {"nodeSelectorTerms": dice.several(_term)}
    return dice.fields(**{REQUIRED: (0.2, required), PREFERRED: (0.15, preferences)})


def toleration(dice):
    key = dice.one_of(*_TAINT_KEYS, *_TAINT_KEYS, _CORDON, "")
    by_value = key in _TAINT_KEYS and dice.chance(0.5)
    match = {"operator": "Equal", "value": dice.choice(_TAINT_VALUES)} if by_value else {"operator": "Exists"}
    return {"key": key, **match, **dice.fields(effect=(0.4, dice.choice(_EFFECTS)))}


def _term(dice):
    if dice.chance(0.15):
        by_name = {"key": "metadata.name", "operator": dice.one_of("In", "NotIn"), "values": [dice.choice(NAMES)]}
        return {"matchFields": [by_name]}
    return {"matchExpressions": [] if dice.chance(0.03) else dice.several(_expression)}


def _expression(dice):
    operator = dice.one_of("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    if operator in ("Gt", "Lt"):
        return {"key": "generation", "operator": operator, "values": [dice.one_of("1", "2", "3")]}
    key = dice.choice(list(_LABELS))
    return {"key": key, "operator": operator, "values": dice.some(_LABELS[key]) if "In" in operator else []}
