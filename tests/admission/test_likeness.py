"""That the API server agrees is covered in e2e/test_admission_templates.py."""

import pytest

from pumice_admission.rules.likeness import checked_part
from pumice_sandbox.builders import task


def template(labels=None, **container):
    return task("w", 1, labels=labels or {"run": "a"}, containers=[{"name": "main", **container}])["template"]


def variable(value):
    return [{"name": "A", "value": value}]


def sized(request, limit, resource="memory"):
    return template(resources={"requests": {resource: request}, "limits": {resource: limit}})


def in_a_sized_pod(inner):
    return inner | {"spec": inner["spec"] | {"resources": {"limits": {"memory": "4Gi"}}}}


LIKENESS = {
    "arguments": (template(args=["--seed=1"]), template(command=["train"]), True),
    "a variable's value": (template(env=variable("1")), template(env=variable("2")), True),
    "a label's value": (template({"run": "b"}), template(), True),
    "an argument that is no string": (template(args=[1]), template(args=["1"]), False),
    "a value that is no string": (template(env=variable(1)), template(env=variable("1")), False),
    "an empty value, which allows valueFrom": (template(env=variable("")), template(env=variable("1")), False),
    "a value that no label may have": (template({"run": "b c"}), template(), False),
    "an image": (template(image="a:1"), template(image="example.com/b"), True),
    "no image": (template(image=""), template(image="a"), False),
    "an image with a space": (template(image="a "), template(image="a"), False),
    "amounts within their limits": (sized("512Mi", "1Gi"), sized(2, "2.5G"), True),
    "a request above its limit": (sized("1Gi", "1G"), sized("1G", "1Gi"), False),
    "two such requests, which are quoted": (sized(2, 1), sized(3, 1), False),
    "a negative amount": (sized(-1, 1), sized(1, 1), False),
    "an amount that is none": (sized("1GB", "1GB"), sized(1, 1), False),
    "an amount that Kubernetes caps": (sized("10E", "100Ei"), sized(1, 1), False),
    "GPUs, whose request must be their limit": (sized(1, 2, "nvidia.com/gpu"), sized(1, 1, "nvidia.com/gpu"), False),
    "amounts in a pod with its own": (in_a_sized_pod(sized("8Gi", "8Gi")), in_a_sized_pod(sized(1, 1)), False),
    "anything else": (template(workingDir="/a"), template(), False),
}


@pytest.mark.parametrize(("one", "other", "alike"), LIKENESS.values(), ids=list(LIKENESS))
def test_which_templates_share_a_dry_run(one, other, alike):
    assert (checked_part(one) == checked_part(other)) is alike
