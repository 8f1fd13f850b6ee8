import pytest

from pumice_dashboard.queue_form import clashes, edits, fields_of, spec_patch, typed
from pumice_insight.errors import Refused

SPEC = {"weight": 2, "capability": {"cpu": 8, "memory": "1Gi"}, "guarantee": {"resource": {"cpu": "1"}}}
EDITS = {
    "nothing changed writes nothing": ({"deserved:cpu": ""}, {}),
    "numbers and switches keep their types": (
        {"weight": " 3 ", "reclaimable": "false"},
        {"weight": 3, "reclaimable": False},
    ),
    "an emptied field is removed": ({"capability:cpu": ""}, {"capability": {"cpu": None}}),
    "a guarantee lies one level deeper": ({"guarantee:cpu": "2"}, {"guarantee": {"resource": {"cpu": "2"}}}),
    "the last row adds a resource": ({"other": "a.io/b", "other-deserved": "4"}, {"deserved": {"a.io/b": "4"}}),
    "what is no field is ignored": ({"affinity": "x", "csrf": "y"}, {}),
}


@pytest.mark.parametrize(("form", "patch"), EDITS.values(), ids=list(EDITS))
def test_only_edits_are_written(form, patch):
    original = fields_of(SPEC)
    assert spec_patch(edits(original, typed(original | form))) == patch


FAULTS = {
    "weight must be a whole number": {"weight": "1.5"},
    "weight must be a whole number from 1": {"weight": "0"},
    "priority must be a whole number": {"priority": "٣"},
    "capability of cpu must be an amount": {"capability:cpu": "lots"},
    "deserved of cpu must not be negative": {"deserved:cpu": "-1"},
    "does not name its resource": {"other-deserved": "1"},
}


@pytest.mark.parametrize(("message", "form"), FAULTS.items(), ids=list(FAULTS))
def test_a_bad_value_is_named(message, form):
    with pytest.raises(Refused, match=message):
        spec_patch(typed(form))


def test_an_edit_clashes_only_with_another_value_for_the_same_field():
    original, mine = {"a": "1", "b": "1", "c": "1", "d": "1"}, {"a": "2", "b": "2", "c": "2"}
    assert clashes(original, mine, {"a": "1", "b": "2", "c": "3", "d": "3"}) == ["c"]
