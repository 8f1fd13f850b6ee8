import json

import pytest

from pumice_insight.merging import LAST_APPLIED, apply_patch, changed_by, with_record


def thing(spec, **metadata):
    return {"metadata": {"name": "a", **metadata}, "spec": spec}


def stored(last, live):
    return with_record(thing(last)) | {"spec": live}


SIDECAR = {"name": "sidecar"}
CASES = {
    "nothing has changed": ({"a": 1}, {"a": 1, "default": 2}, {"a": 1}, None),
    "a value has changed": ({"a": 1}, {"a": 1}, {"a": 2}, {"a": 2}),
    "a field has gone": ({"a": {"b": 1, "c": 1}}, {"a": {"b": 1, "c": 1}}, {"a": {"b": 1}}, {"a": {"c": None}}),
    "null removes what others have set": ({}, {"a": 1}, {"a": None}, {"a": None}),
    "drift is undone": ({"l": [{"n": 1}]}, {"l": [{"n": 5}]}, {"l": [{"n": 1}]}, {"l": [{"n": 1}]}),
    "defaults in a list are no drift": ({"l": [{"n": 1}]}, {"l": [{"n": 1, "d": 2}]}, {"l": [{"n": 1}]}, None),
    "a field has gone from a list": ({"l": [{"n": 1}]}, {"l": [{"n": 1}]}, {"l": [{}]}, {"l": [{}]}),
    "what was injected stays": (
        {"containers": [{"name": "a", "image": "1"}, {"name": "b"}]},
        {"containers": [{"name": "a", "image": "1", "default": 1}, {"name": "b"}, SIDECAR]},
        {"containers": [{"name": "a", "image": "2"}]},
        {"containers": [{"name": "a", "image": "2", "default": 1}, SIDECAR]},
    ),
}


@pytest.mark.parametrize(("last", "live", "wanted", "want"), CASES.values(), ids=list(CASES))
def test_the_patch(last, live, wanted, want):
    patch = apply_patch(stored(last, live), thing(wanted), merge_lists=True)
    assert patch.get("spec") == want
    assert ("metadata" in patch) == (last != wanted)


def test_the_labels_of_others_stay():
    live = with_record(thing({}, labels={"mine": "1"}))
    live["metadata"]["labels"] = {"mine": "1", "theirs": "1"}
    assert apply_patch(live, thing({}), merge_lists=False)["metadata"]["labels"] == {"mine": None}


@pytest.mark.parametrize("record", ["", "{", "[]", '{"metadata": 1}'])
def test_a_damaged_record_removes_nothing(record):
    patch = apply_patch(thing({"a": 1}, annotations={LAST_APPLIED: record}), thing({}), merge_lists=False)
    assert list(patch) == ["metadata"]
    assert json.loads(patch["metadata"]["annotations"][LAST_APPLIED])["spec"] == {}


def test_a_record_that_would_not_fit_is_left_out():
    assert with_record(thing({"a": "x" * 2**18}))["metadata"]["annotations"] == {}


def test_only_the_patched_fields_count_as_changed():
    before, after = {"spec": {"cpu": "1", "other": 1}}, {"spec": {"cpu": "1", "other": 2}}
    assert not changed_by({"spec": {"cpu": 1}}, before, after)
    assert changed_by({"spec": {"other": 2}}, before, after)
