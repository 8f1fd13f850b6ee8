import pytest

from pumice.api.selectors import LabelSelector, NodeSelectorTerm, Taint, Toleration

LABELS = {"zone": "a", "gpus": "8", "empty": ""}


def needs(key, operator, *values):
    return {"key": key, "operator": operator, "values": values}


SELECTORS = {
    "an empty selector matches everything": ({}, True),
    "equal labels": ({"matchLabels": {"zone": "a"}}, True),
    "every label counts": ({"matchLabels": {"zone": "a", "gpus": "4"}}, False),
    "an empty value is not a missing label": ({"matchLabels": {"other": ""}}, False),
    "In": ({"matchExpressions": [needs("zone", "In", "a", "b")]}, True),
    "In fails on a missing label": ({"matchExpressions": [needs("other", "In", "")]}, False),
    "NotIn": ({"matchExpressions": [needs("zone", "NotIn", "a")]}, False),
    "NotIn matches a missing label": ({"matchExpressions": [needs("other", "NotIn", "a")]}, True),
    "Exists sees an empty value": ({"matchExpressions": [needs("empty", "Exists")]}, True),
    "DoesNotExist": ({"matchExpressions": [needs("empty", "DoesNotExist")]}, False),
    "an unknown operator matches nothing": ({"matchExpressions": [needs("zone", "Is", "a")]}, False),
    "labels and expressions must both hold": (
        {"matchLabels": {"zone": "a"}, "matchExpressions": [needs("other", "Exists")]},
        False,
    ),
}

TERMS = {
    "an empty term matches nothing": ({}, False),
    "Gt compares numbers, not text": ({"matchExpressions": [needs("gpus", "Gt", "10")]}, False),
    "Lt": ({"matchExpressions": [needs("gpus", "Lt", "10")]}, True),
    "Gt is strict": ({"matchExpressions": [needs("gpus", "Gt", "8")]}, False),
    "Lt fails on a missing label": ({"matchExpressions": [needs("other", "Lt", "1")]}, False),
    "Gt fails on text": ({"matchExpressions": [needs("zone", "Gt", "1")]}, False),
    "the node's name": ({"matchFields": [needs("metadata.name", "In", "n1")]}, True),
    "fields and labels must both hold": (
        {"matchFields": [needs("metadata.name", "NotIn", "n1")], "matchExpressions": [needs("zone", "Exists")]},
        False,
    ),
}

TOLERATIONS = {
    "the same key, value and effect": ({"key": "gpu", "value": "yes", "effect": "NoSchedule"}, True),
    "another value": ({"key": "gpu", "operator": "Equal", "value": "no"}, False),
    "another effect": ({"key": "gpu", "value": "yes", "effect": "NoExecute"}, False),
    "another key": ({"key": "fpga", "operator": "Exists"}, False),
    "Exists ignores the value": ({"key": "gpu", "operator": "Exists"}, True),
    "no key tolerates everything": ({"operator": "Exists"}, True),
    "an unknown operator tolerates nothing": ({"key": "gpu", "operator": "Gt", "value": "yes"}, False),
}


@pytest.mark.parametrize(("raw", "want"), SELECTORS.values(), ids=list(SELECTORS))
def test_label_selector(raw, want):
    assert LabelSelector.model_validate(raw).matches(LABELS) is want


@pytest.mark.parametrize(("raw", "want"), TERMS.values(), ids=list(TERMS))
def test_node_selector_term(raw, want):
    assert NodeSelectorTerm.model_validate(raw).matches(LABELS, "n1") is want


@pytest.mark.parametrize(("raw", "want"), TOLERATIONS.values(), ids=list(TOLERATIONS))
def test_toleration(raw, want):
    assert Toleration.model_validate(raw).tolerates(Taint(key="gpu", value="yes", effect="NoSchedule")) is want


def test_equal_selectors_are_one_key():
    spellings = [{"a": "1", "b": "2"}, {"b": "2", "a": "1"}, {"a": "2"}]
    assert len({LabelSelector(match_labels=labels) for labels in spellings}) == 2
