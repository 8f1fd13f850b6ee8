"""Manifests of the storage kinds, valid for the API server too."""

from pumice.api import kinds
from pumice_sandbox.builders import manifest

DRIVER = "csi.example.com"
ONCE, MANY, ONE_POD = "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"


def storage_class(name, provisioner=DRIVER, mode="WaitForFirstConsumer", zones=None, **fields):
    if zones:
        fields["allowedTopologies"] = [{"matchLabelExpressions": [{"key": "zone", "values": zones}]}]
    return manifest(kinds.STORAGE_CLASS, name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def by_hand(name):
    return storage_class(name, "kubernetes.io/no-provisioner")


def claim_spec(storage_class="", size="1Gi", mode=ONCE, **spec):
    return {
        "storageClassName": storage_class,
        "accessModes": [mode],
        "resources": {"requests": {"storage": size}},
    } | spec


def claim(name, storage_class="", phase="Pending", metadata=None, **spec):
    raw = manifest(kinds.PERSISTENT_VOLUME_CLAIM, name, spec=claim_spec(storage_class, **spec), status={"phase": phase})
    return raw | {"metadata": raw["metadata"] | (metadata or {})}


def volume(name, storage_class="", size="1Gi", mode=ONCE, at=None, labels=None, driver=DRIVER, **spec):
    """`at` has the labels of the nodes that reach it."""
    spec |= {"storageClassName": storage_class, "accessModes": [mode], "capacity": {"storage": size}}
    spec |= {"csi": {"driver": driver, "volumeHandle": name}} if driver else {"nfs": {"server": "nfs", "path": "/"}}
    if at:
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in at.items()]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return manifest(kinds.PERSISTENT_VOLUME, name, labels=labels, spec=spec, status={"phase": "Available"})


def bound(name, mode=ONCE, metadata=None, **volume_fields):
    """A claim and its volume, pv-NAME."""
    return [
        volume(f"pv-{name}", mode=mode, claimRef={"namespace": "default", "name": name}, **volume_fields),
        claim(name, phase="Bound", metadata=metadata, mode=mode, volumeName=f"pv-{name}"),
    ]


def csi_node(name, limit=None, topology_keys=()):
    driver = {"name": DRIVER, "nodeID": name, "topologyKeys": list(topology_keys)}
    return manifest(kinds.CSI_NODE, name, spec={"drivers": [driver | {"allocatable": {"count": limit}}]})


def csi_driver(reports_capacity=True):
    return manifest(kinds.CSI_DRIVER, DRIVER, spec={"storageCapacity": reports_capacity})


def capacity(name, storage_class, size, at, **fields):
    fields |= {"storageClassName": storage_class, "capacity": size, "nodeTopology": {"matchLabels": at}}
    return manifest(kinds.CSI_STORAGE_CAPACITY, name, **fields)


def uses(*claims):
    """The fields of a pod that has these claims."""
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]}


def ephemeral(name, storage_class):
    return {"volumes": [{"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(storage_class)}}}]}
