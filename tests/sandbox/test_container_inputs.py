"""What a container is given: variables, command, files and names."""

import base64
from pathlib import PurePosixPath

import pytest

from pumice.api.kinds import CONFIG_MAP, NODE, SECRET, SERVICE
from pumice_sandbox.builders import manifest, pod
from pumice_sandbox.containers.environment import command_of, expand, variables_of
from pumice_sandbox.containers.names import hosts_file, records
from pumice_sandbox.containers.projection import File, files_of, write_files
from pumice_sandbox.containers.sources import CannotStart, Sources

POD = {
    **pod("p", cpu="250m", labels={"a.io/b": "c"}, nodeName="n0"),
    "status": {"podIP": "127.1.0.1", "podIPs": [{"ip": "127.1.0.1"}]},
}
OBJECTS = {
    (CONFIG_MAP, "default/map"): {"data": {"A": "$(B)"}, "binaryData": {"B": base64.b64encode(b"raw").decode()}},
    (SECRET, "default/keys"): {"data": {"A": base64.b64encode(b"sesame").decode()}},
    (NODE, "n0"): {"status": {"allocatable": {"memory": "2Gi"}}},
}
SOURCES = Sources(POD, lambda kind, key: OBJECTS.get((kind, str(key))))

EXPANSIONS = {"$(A)$(A)": "11", "$(B)": "$(B)", "$$(A)": "$(A)", "$$$(A)": "$1", "$A $(A": "$A $(A", "$(C)": "$(A)"}


@pytest.mark.parametrize(("text", "want"), EXPANSIONS.items())
def test_expand(text, want):
    assert expand(text, {"A": "1", "C": "$(A)"}) == want


def variables(**fields):
    return variables_of({"name": "main", **fields}, SOURCES)


VALUES = {
    "a label": ({"fieldRef": {"fieldPath": "metadata.labels['a.io/b']"}}, "c"),
    "an absent annotation": ({"fieldRef": {"fieldPath": "metadata.annotations['x']"}}, ""),
    "the addresses": ({"fieldRef": {"fieldPath": "status.podIPs"}}, "127.1.0.1"),
    "CPUs round up": ({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "0"}}, "1"),
    "a divisor": ({"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}}, "250"),
    "no limit means the node's": ({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}, "2048"),
    "no request means none": ({"resourceFieldRef": {"resource": "requests.memory"}}, "0"),
    "a key's value is not expanded": ({"configMapKeyRef": {"name": "map", "key": "A"}}, "$(B)"),
    "an optional key": ({"secretKeyRef": {"name": "keys", "key": "Z", "optional": True}}, None),
    "an optional object": ({"secretKeyRef": {"name": "gone", "key": "A", "optional": True}}, None),
}


@pytest.mark.parametrize(("source", "want"), VALUES.values(), ids=list(VALUES))
def test_value_from(source, want):
    assert variables(env=[{"name": "X", "valueFrom": source}]).get("X") == want


def test_a_variable_sees_only_those_before_it_and_the_last_one_wins():
    env = [{"name": "X", "value": "$(S_A) $(Y)"}, {"name": "Y", "value": "1"}, {"name": "S_A"}]
    got = variables(envFrom=[{"prefix": "S_", "secretRef": {"name": "keys"}}], env=env)
    assert got == {"X": "sesame $(Y)", "Y": "1", "S_A": ""}


def test_a_missing_key_is_named():
    with pytest.raises(CannotStart, match="couldn't find key Z in Secret default/keys"):
        variables(env=[{"name": "X", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "Z"}}}])


def test_arguments_alone_are_a_command():
    assert command_of({"args": ["echo", "$(A)"]}, {"A": "two words"}) == ["echo", "two words"]


def test_a_projected_volume_joins_its_sources():
    parts = [
        {"configMap": {"name": "map"}},
        {"configMap": {"name": "gone", "optional": True, "items": [{"key": "A", "path": "never"}]}},
        {"secret": {"name": "keys", "items": [{"key": "A", "path": ".ssh/key", "mode": 0o600}]}},
        {"serviceAccountToken": {"path": "token"}},
    ]
    files = files_of({"projected": {"defaultMode": 0o444, "sources": parts}}, SOURCES, {"token": "t"})
    assert {str(path): file for path, file in files.items()} == {
        "A": (b"$(B)", 0o444),
        "B": (b"raw", 0o444),
        ".ssh/key": (b"sesame", 0o600),
        "token": (b"t", 0o444),
    }


def test_files_are_replaced_and_removed_even_if_read_only(tmp_path):
    before = {PurePosixPath("a"): File(b"1", 0o400), PurePosixPath("b"): File(b"1", 0o400)}
    write_files(tmp_path / "v", before, {})
    write_files(tmp_path / "v", {PurePosixPath("a"): File(b"2", 0o400)}, before)
    assert {path.name: path.read_bytes() for path in (tmp_path / "v").iterdir()} == {"a": b"2"}


def member(name, address, ready=True, phase="Running", **fields):
    status = {"phase": phase, "podIP": address, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return {**pod(name, **{"hostname": name, "subdomain": "s", "labels": {"in": "s"}, **fields}), "status": status}


NAMES = {
    "a ready member": ({}, {}, "b.s", True),
    "by its full name": ({}, {}, "b.s.default.svc.cluster.local", True),
    "by the Service's name": ({}, {}, "s", True),
    "not by its bare host name": ({}, {}, "b", False),
    "not before it is ready": ({"ready": False}, {}, "b.s", False),
    "unless that is asked for": ({"ready": False}, {"publishNotReadyAddresses": True}, "b.s", True),
    "never after its end": ({"ready": False, "phase": "Failed"}, {"publishNotReadyAddresses": True}, "b.s", False),
    "not if it is not selected": ({"labels": {"in": "t"}}, {}, "b.s", False),
    "not from another namespace": ({"namespace": "other"}, {}, "b.s", False),
    "not with another subdomain": ({"subdomain": "t"}, {}, "b.s", False),
    "not through a cluster IP": ({}, {"clusterIP": "127.96.0.9"}, "b.s", False),
}


@pytest.mark.parametrize(("peer", "spec", "name", "resolves"), NAMES.values(), ids=list(NAMES))
def test_which_names_lead_to_a_peer(peer, spec, name, resolves):
    service = manifest(SERVICE, "s", spec={"clusterIP": "None", "selector": {"in": "s"}, **spec})
    text = hosts_file(member("a", "127.1.0.1"), records([service], [member("b", "127.1.0.2", **peer)]))
    lines = [line.split() for line in text.splitlines()]
    assert [line[0] for line in lines if name in line] == (["127.1.0.2"] if resolves else [])
    assert [line[0] for line in lines if "a" in line and "a.s" in line] == ["127.1.0.1"]
