import pytest

from pumice.api.keys import JDB_MAX_UNAVAILABLE, JDB_MIN_AVAILABLE
from pumice_admission.rules.pod import Pod, validate_pod
from tests.admission.helpers import assert_findings

FIELD = f"metadata.annotations[{JDB_MIN_AVAILABLE}]"


def faults(annotations, scheduler="volcano"):
    pod = Pod.model_validate({"metadata": {"annotations": annotations}, "spec": {"schedulerName": scheduler}})
    return validate_pod(pod, ["first", "volcano"]).faults


@pytest.mark.parametrize("text", ["1", "250", "1%", "99%"])
def test_a_sound_budget(text):
    assert faults({JDB_MIN_AVAILABLE: text}) == []


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("0", "must be a positive integer"),
        ("-1", "must be a positive integer"),
        ("0%", "percentage which between 1% ~ 99%"),
        ("100%", "percentage which between 1% ~ 99%"),
        ("1.5", "invalid value"),
        ("", "invalid value"),
    ],
)
def test_a_faulty_budget(text, fragment):
    assert_findings(faults({JDB_MIN_AVAILABLE: text}), [(FIELD, fragment)])


def test_two_budgets():
    found = faults({JDB_MIN_AVAILABLE: "1", JDB_MAX_UNAVAILABLE: "1"})
    assert_findings(found, [("metadata.annotations", "not allow configure multiple annotations")])


def test_the_pods_of_other_schedulers_are_left_alone():
    assert not faults({JDB_MIN_AVAILABLE: "0"}, "default-scheduler")
