import json

import pytest

from pumice.api.meta import Resource
from pumice_admission.rules.resource_groups import MAX_BYTES, RESOURCE_GROUP, in_resource_group, parse_configuration
from pumice_sandbox.builders import pod

TERM = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["1"]}]}
AFFINITY = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}}}
FILE = f"""
resourceGroups:
- resourceGroup: infra
  object: {{key: namespace, value: [ops, 2024]}}
  schedulerName: infra
  labels: {{pool: infra, generation: 1.10}}
  tolerations:
  - {{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 5}}
  - {{key: b, value: true, tolerationseconds: 6}}
  affinity: '{json.dumps(AFFINITY)}'
- resourceGroup: roles
  object:
    key: annotation
    value:
    - "role: master"
    - "role: worker"
    - "marked:"
    - urgent: true
  schedulerName: roles
  labels:
- resourceGroup: gpu
  schedulerName: gpu
"""


def mutated(raw, text=FILE, namespace="default"):
    groups = parse_configuration(text.encode()).groups
    return in_resource_group(raw, Resource.model_validate(raw).metadata, namespace, groups)["spec"]


MATCHES = {
    "nothing": (pod("p"), "volcano"),
    "a namespace, before a later group": (pod("p", namespace="ops", annotations={"role": "master"}), "infra"),
    "a namespace that YAML takes for a number": (pod("p", namespace="2024"), "infra"),
    "an annotation": (pod("p", annotations={"role": "master"}), "roles"),
    "not the second value of a key": (pod("p", annotations={"role": "worker"}), "volcano"),
    "an empty value that is present": (pod("p", annotations={"marked": ""}), "roles"),
    "an entry without quotes": (pod("p", annotations={"urgent": "true"}), "roles"),
    "a group's name": (pod("p", annotations={RESOURCE_GROUP: "gpu"}), "gpu"),
    "not the name of a group that has a key": (pod("p", annotations={RESOURCE_GROUP: "roles"}), "volcano"),
}


@pytest.mark.parametrize(("raw", "scheduler"), MATCHES.values(), ids=list(MATCHES))
def test_which_group_matches(raw, scheduler):
    assert mutated(raw)["schedulerName"] == scheduler


def test_what_a_group_does_to_a_pod_in_the_requests_namespace():
    spec = mutated(pod("p", namespace="", nodeSelector={"pool": "x", "os": "y"}, tolerations=[{}]), namespace="ops")
    assert spec["nodeSelector"] == {"pool": "infra", "os": "y", "generation": "1.10"}
    assert spec["affinity"] == AFFINITY
    assert spec["tolerations"] == [
        {},
        {"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5},
        {"key": "b", "value": "true", "tolerationSeconds": 6},
    ]


def test_a_pod_keeps_its_own_affinity():
    assert mutated(pod("p", namespace="ops", affinity={"podAffinity": {}}))["affinity"] == {"podAffinity": {}}


@pytest.mark.parametrize("content", [FILE.encode("utf-16"), FILE.replace("\n", "\r\n").encode("utf-8-sig")], ids=len)
def test_a_file_from_windows(content):
    assert parse_configuration(content) == parse_configuration(FILE.encode())
    assert parse_configuration(content).remarks == []


@pytest.mark.parametrize("content", [b"", b"# resourceGroups:\n", b"resourceGroups:\n# - a\n"])
def test_a_file_without_groups(content):
    configuration = parse_configuration(content)
    assert (configuration.groups, configuration.remarks) == ([], [])


REMARKS = {
    "a misspelt key": ({"tolerations": [{"efect": "a"}]}, "resourceGroups[0].tolerations[0].efect is unknown"),
    "another object key": ({"object": {"key": "label", "value": ["a: b"]}}, "matches no pod"),
    "an entry without a colon": ({"object": {"value": ["a=b"]}}, "not of the form"),
    "an affinity that does not parse": ({"affinity": '{"nodeAffinity": '}, "affinity is ignored"),
    "an affinity of the wrong shape": ({"affinity": '{"nodeAffinity": []}'}, "nodeAffinity: must be a map"),
}


@pytest.mark.parametrize(("fields", "fragment"), REMARKS.values(), ids=list(REMARKS))
def test_what_has_no_effect_is_remarked_on(fields, fragment):
    configuration = parse_configuration(json.dumps({"resourceGroups": [{"resourceGroup": "g", **fields}]}).encode())
    assert [fragment in remark for remark in configuration.remarks] == [True]
    assert configuration.groups[0].affinity is None


UNUSABLE = {
    "broken YAML": (b"resourceGroups:\n\t- a", "line 2"),
    "a list": (b"- resourceGroup: a", "must be a map with the key resourceGroups"),
    "two documents": (b"a: 1\n---\nb: 2", "one YAML document"),
    "a missing dash": (b"resourceGroups:\n  resourceGroup: a", "resourceGroups: must be a list"),
    "an effect that no pod may have": (b"resourceGroups: [{tolerations: [{effect: Never}]}]", "effect: must be"),
    "too large": (b"#" * (MAX_BYTES + 1), "larger than"),
}


@pytest.mark.parametrize(("content", "cause"), UNUSABLE.values(), ids=list(UNUSABLE))
def test_an_unusable_file(content, cause):
    with pytest.raises(ValueError, match=cause):
        parse_configuration(content)
