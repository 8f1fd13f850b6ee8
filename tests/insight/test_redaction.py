"""Redaction drops whatever may be secret, and nothing that the engine reads."""

import json

import pytest

from e2e.differential import random_nodes, random_pods, random_storage
from e2e.differential.dice import Dice
from pumice.api import keys, kinds
from pumice_insight.reading import KINDS
from pumice_insight.redaction import redact
from pumice_sandbox.builders import job, manifest, pod, task
from pumice_scheduler.engine.inputs import NodeInfo, PodInfo
from pumice_scheduler.engine.storage.inputs import ClaimInfo, VolumeInfo
from tests.scheduler.dra.objects import claim, device_class, opaque, template

SECRET = "hunter2"


def leaky_pod():
    raw = pod("a", annotations={"example.com/a": SECRET, "notvolcano.sh/a": SECRET, keys.PREEMPTABLE: "true"})
    container = {"name": "c", "args": [SECRET], "env": [{"name": "A", "value": SECRET}], "unheardOf": SECRET}
    raw["spec"] |= {
        "containers": [container],
        "initContainers": [container],
        "ephemeralContainers": [container],
        "volumes": [
            {"name": "a", "csi": {"driver": "d", "volumeAttributes": {"key": SECRET}}},
            {"name": "b", "gitRepo": {"repository": SECRET}},
        ],
    }
    raw["status"] = {"containerStatuses": [{"lastState": {"terminated": {"exitCode": 1, "message": SECRET}}}]}
    return raw


def leaky_job():
    return job("a", task("w", 1) | {"template": leaky_pod()}, plugins={"ssh": [f"--ssh-private-key={SECRET}"]})


LEAKS = [
    (kinds.POD, leaky_pod()),
    (kinds.JOB, leaky_job()),
    (kinds.VOLCANO_JOB, leaky_job()),
    (kinds.JOB, job("a", task("w", 1) | {"template": {"spec": {"containers": SECRET}}})),
    *(
        (kind, manifest(kind, "a", spec={"template": leaky_pod()}))
        for kind in (kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.REPLICATION_CONTROLLER)
    ),
    (kinds.STORAGE_CLASS, manifest(kinds.STORAGE_CLASS, "a", parameters={"restuserkey": SECRET})),
    (kinds.PERSISTENT_VOLUME, manifest(kinds.PERSISTENT_VOLUME, "a", spec={"mountOptions": [f"password={SECRET}"]})),
    (kinds.CONFIG_MAP, manifest(kinds.CONFIG_MAP, "a", data={"a": SECRET})),
    (kinds.CONFIG_MAP, manifest(kinds.CONFIG_MAP, "a", data={"device-config.yaml": "{}", "a": SECRET})),
    (kinds.DEVICE_CLASS, device_class(config=[opaque(SECRET)])),
    (kinds.RESOURCE_CLAIM, claim("a", config=[opaque(SECRET)]) | {"status": {"devices": [{"data": SECRET}]}}),
    (kinds.RESOURCE_CLAIM_TEMPLATE, template("a", config=[opaque(SECRET)])),
    (kinds.SECRET, manifest(kinds.SECRET, "a", data={"a": SECRET})),
    *(
        (kind, manifest(kind, "a", annotations={"kubectl.kubernetes.io/last-applied-configuration": SECRET}))
        for kind in KINDS
    ),
]


@pytest.mark.parametrize(("kind", "raw"), LEAKS, ids=[kind.kind for kind, _ in LEAKS])
def test_no_secret_is_left(kind, raw):
    before = json.dumps(raw)
    assert SECRET in before
    assert SECRET not in json.dumps(redact(kind, raw))
    assert json.dumps(raw) == before


def test_our_own_annotations_stay():
    assert redact(kinds.POD, leaky_pod())["metadata"]["annotations"] == {keys.PREEMPTABLE: "true"}


@pytest.mark.parametrize("seed", range(5))
def test_the_engine_reads_the_same_as_before(seed):
    dice = Dice(seed)
    storage = random_storage.RandomStorage(dice)
    storage.begin_wave([])
    pods = [random_pods.random_pod(dice, f"pod-{index}") for index in range(100)]
    for each in pods:
        storage.equip(each)
    nodes = [random_nodes.random_node(dice, name) for name in random_nodes.NAMES]
    for kind, read, objects in (
        (kinds.POD, PodInfo.of, pods),
        (kinds.NODE, NodeInfo.of, nodes),
        (kinds.PERSISTENT_VOLUME, VolumeInfo.of, storage.new_volumes),
        (kinds.PERSISTENT_VOLUME_CLAIM, ClaimInfo.of, storage.new_claims),
    ):
        assert objects
        for raw in objects:
            raw["metadata"]["uid"] = "uid"
            assert read(redact(kind, raw)) == read(raw)
