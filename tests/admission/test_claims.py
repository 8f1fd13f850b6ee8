import pytest

from pumice_sandbox.builders import job, task
from tests.admission.helpers import assert_findings, review

CLAIM = "spec.volumes[0].volumeClaim"
SIZE = f"{CLAIM}.resources.requests[storage]"


def with_claim(**fields):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}} | fields
    return job("j", task("w", 1), volumes=[{"mountPath": "/data", "volumeClaim": claim}])


# The claim's fields, the faults and the warnings.
CASES = {
    "a sound claim": ({"storageClassName": None, "selector": {}}, [], []),
    "a misspelt field": ({"storageClass": "fast"}, [(f"{CLAIM}.storageClass", "unknown field")], []),
    "a size that is no quantity": ({"resources": {"requests": {"storage": "1GB"}}}, [(SIZE, "not a quantity")], []),
    "one mode, not in a list": ({"accessModes": "ReadWriteOnce"}, [(f"{CLAIM}.accessModes", "must be a list")], []),
    "no mode": ({"accessModes": None}, [], [(f"{CLAIM}.accessModes", "no claim can be created")]),
    "an unknown mode": ({"accessModes": ["RWO"]}, [], [(f"{CLAIM}.accessModes", "ReadWriteOnce")]),
    "a size in the wrong place": (
        {"resources": {"storage": "1Gi"}},
        [(f"{CLAIM}.resources.storage", "unknown field")],
        [(SIZE, "it needs a size")],
    ),
}


@pytest.mark.parametrize("path", ["/jobs/validate", "/jobtemplates/validate", "/volcanojobs/validate"])
@pytest.mark.parametrize(("fields", "faults", "warnings"), CASES.values(), ids=list(CASES))
def test_a_new_claim(path, fields, faults, warnings):
    raw = with_claim(**fields)
    verdict = review(path, raw)
    assert_findings(verdict.faults, faults)
    assert_findings(verdict.warnings, warnings)
    unchanged = review(path, raw, raw)
    assert [*unchanged.faults, *unchanged.warnings] == []


def test_a_client_that_is_not_strict_is_only_warned_of_an_unknown_field():
    verdict = review("/jobs/validate", with_claim(storageClass="fast"), strict=False)
    assert not verdict.faults
    assert_findings(verdict.warnings, [(f"{CLAIM}.storageClass", "the claim drops it")])


def test_a_patch_may_leave_fields_out_but_not_misspell_them():
    steps = [{"name": "a", "patch": {"jobSpec": with_claim(accessModes=None, storageClass="fast")["spec"]}}]
    verdict = review("/jobflows/validate", {"metadata": {"name": "f"}, "spec": {"flows": steps}})
    assert_findings(verdict.faults, [("spec.flows[0].patch.jobSpec.volumes[0].volumeClaim.storageClass", "unknown")])
    assert not verdict.warnings
