import copy
import random

import pytest

from pumice.api import kinds
from pumice.api.crd import custom_resource_definitions
from pumice_sandbox.builders import job, manifest, pod, queue, task
from pumice_simulator.admission import OfflineAdmission
from pumice_simulator.admission.catalog import LIMIT_RANGE, RUNTIME_CLASS
from tests.simulator.admission_cases import CASES, EXISTING, ONLY_A_CLUSTER_KNOWS, with_container, with_spec


def fields_at_fault(admission, raw):
    return [fault.field for fault in admission.admit(raw).faults]


@pytest.mark.parametrize("name", CASES)
def test_the_field_at_fault(name):
    raw, field = CASES[name]
    before = copy.deepcopy(raw)
    assert fields_at_fault(OfflineAdmission(EXISTING), raw)[:1] == ([field] if field else [])
    in_part = fields_at_fault(OfflineAdmission(EXISTING, partial=True), raw)
    assert in_part[:1] == ([field] if field and name not in ONLY_A_CLUSTER_KNOWS else [])
    assert raw == before


HINTS = {
    "a near miss": (with_spec(minAvailible=1), "did you mean minAvailable?"),
    "another case": (with_spec(schedulername="x"), "did you mean schedulerName?"),
    "a level too high": (with_container(limits={}), "did you mean resources.limits?"),
    "quotes too many": (job("j", task("w", "2")), "remove the quotes"),
    "quotes too few": (queue("q", capability={"cpu": 0.5}), 'put it in quotes, as "0.5"'),
}


@pytest.mark.parametrize(("raw", "hint"), HINTS.values(), ids=list(HINTS))
def test_a_fault_says_what_to_write(raw, hint):
    (fault,) = OfflineAdmission().admit(raw).faults
    assert fault.message.endswith(hint)


def test_lookups_follow_what_is_noted_and_forgotten():
    admission, work = OfflineAdmission(), with_spec(queue="lab")
    admission.note(queue("lab"))
    assert not fields_at_fault(admission, work)
    admission.note(queue("child", parent="lab"))
    assert fields_at_fault(admission, work)
    admission.note(queue("child"))
    assert not fields_at_fault(admission, work)
    admission.forget(queue("lab"))
    assert fields_at_fault(admission, work)


def test_a_presumed_parent_has_whatever_its_children_deserve():
    admission = OfflineAdmission(partial=True)
    child = queue("child", parent="lab", deserved={"cpu": 4}, guarantee={"resource": {"cpu": 2}})
    assert not fields_at_fault(admission, child)
    assert admission.presumed == [("Queue", "lab")]


def test_a_pod_gets_what_its_namespace_and_classes_give():
    limits = [{"type": "Container", "default": {"memory": "2Gi", "cpu": 8}, "defaultRequest": {"memory": "1Gi"}}]
    admission = OfflineAdmission(
        [
            manifest(LIMIT_RANGE, "l", spec={"limits": limits}),
            manifest(RUNTIME_CLASS, "vm", overhead={"podFixed": {"cpu": 1}}, scheduling={"nodeSelector": {"vm": "y"}}),
            manifest(kinds.PRIORITY_CLASS, "usual", value=7, globalDefault=True, preemptionPolicy="Never"),
        ]
    )
    container = {"name": "c", "image": "i", "resources": {"limits": {"cpu": 2}}}
    spec = admission.admit(pod("p") | {"spec": {"containers": [container], "runtimeClassName": "vm"}}).object["spec"]
    assert spec["containers"][0]["resources"] == {
        "requests": {"cpu": 2, "memory": "1Gi"},
        "limits": {"cpu": 2, "memory": "2Gi"},
    }
    assert (spec["priority"], spec["preemptionPolicy"]) == (7, "Never")
    assert (spec["overhead"], spec["nodeSelector"]) == ({"cpu": 1}, {"vm": "y"})


def test_generated_names_differ():
    admission, raw = OfflineAdmission(), with_spec() | {"metadata": {"generateName": "run-"}}
    assert [admission.admit(raw).object["metadata"]["name"] for _ in range(2)] == ["run-00001", "run-00002"]


def schemas_in(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    for each in filter(None, inner):
        yield from schemas_in(each)


def test_the_crds_use_nothing_that_is_not_checked_offline():
    roots = [crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in custom_resource_definitions()]
    schemas = [each for root in roots for each in schemas_in(root)]
    assert {keyword.removeprefix("x-kubernetes-") for each in schemas for keyword in each} <= {
        *("type", "description", "properties", "additionalProperties", "items", "required", "default", "enum"),
        *("format", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "anyOf"),
        *("int-or-string", "preserve-unknown-fields", "validations"),
        *("list-type", "list-map-keys"),  # in a spec, only a HyperJob's names, which its own rules check too
    }
    # The two cases of a HyperNode's selector cover these.
    assert len([rule for each in schemas for rule in each.get("x-kubernetes-validations", ())]) == 2


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key not in ("apiVersion", "kind"):
            yield value, key
            yield from slots(item)


def test_any_value_anywhere_is_admitted_or_refused():
    dice = random.Random(1)
    junk = [None, "", "x", -1, 0.5, True, [], {}, [None], ["x"], [{}], {"x": None}, {"x": []}, "1e99"]
    admission, refused = OfflineAdmission(EXISTING, partial=True), 0
    rounds = 3000
    for _ in range(rounds):
        raw = copy.deepcopy(dice.choice([*CASES.values()])[0])
        owner, key = dice.choice([slot for slot in slots(raw) if slot[0] is not raw or slot[1] != "metadata"])
        owner[key] = copy.deepcopy(dice.choice(junk))
        refused += bool(admission.admit(raw).faults)
    assert rounds / 2 < refused < rounds
