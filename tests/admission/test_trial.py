"""What the API server really answers is covered in e2e/test_admission_templates.py."""

import pytest

from pumice_admission.rules.job import read_job
from pumice_admission.rules.trial import Report, read_refusal, trial_template
from pumice_admission.rules.verdict import Finding
from pumice_sandbox.builders import job, task
from tests.admission.helpers import assert_findings, review

POD = "spec.tasks[0].template.spec"

VOLUMES = {
    "the plugins' volumes": ("j", {"mpi": []}, [], ["j-ssh", "j-svc"]),
    "only those of listed plugins": ("j", {"svc": []}, [], ["j-svc"]),
    "not another job's": ("k", {"svc": []}, [], []),
    "any job's while the name is open": (None, {"svc": []}, [], ["j-svc"]),
    "not one that the template has": ("j", {"svc": []}, [{"name": "j-svc"}], ["j-svc"]),
}


@pytest.mark.parametrize(("name", "plugins", "own", "want"), VOLUMES.values(), ids=list(VOLUMES))
def test_volumes_that_are_added(name, plugins, own, want):
    mounting = [{"volumeMounts": [{"name": "j-svc"}, {"name": "j-ssh"}, {"name": "data"}]}]
    spec = read_job(job("j", task("w", 1, initContainers=mounting, volumes=own), plugins=plugins), "volcano").spec
    assert [volume["name"] for volume in trial_template(spec.tasks[0], spec, name)["spec"]["volumes"]] == want


@pytest.mark.parametrize(
    "message",
    [
        'admission webhook "policy.example.com" denied the request: PodTemplate "x" is invalid: no',
        'podtemplates "x" is forbidden: exceeded quota',
        "HTTP 502",
    ],
)
def test_the_refusals_of_others_say_nothing_about_the_template(message):
    assert read_refusal({}, message, [{"field": "template.spec", "message": "no"}]) is None


def test_a_privileged_container_is_admitted_where_the_cluster_forbids_it():
    cause = {"field": "template.spec.containers[0].securityContext.privileged", "message": "Forbidden"}
    assert not read_refusal({}, 'PodTemplate "x" is invalid: ...', [cause]).invalid


def test_without_a_dry_run_the_local_rules_warn():
    containers = [{"name": "main", "resorces": {}}, {"resources": {"cpu": 1}}]
    raw = job("j", task("w", 1, containers=containers, nodeSelecter={}), task("x", 1), task("y", 1))
    verdict = review("/jobs/validate", raw, report=Report(why_unchecked="no right"))
    assert verdict.faults == []
    assert_findings(
        verdict.warnings,
        [
            ("spec.tasks[0].template", "only partly checked, like those of 2 more tasks: no right"),
            (f"{POD}.nodeSelecter", "unknown field"),
            (f"{POD}.containers[0].resorces", "unknown field"),
            (f"{POD}.containers[1].resources.cpu", "unknown field"),
        ],
    )


@pytest.mark.parametrize("path", ["/jobs/validate", "/jobtemplates/validate"])
def test_a_fault_that_both_checks_find_is_said_once(path):
    report = Report(mistyped=[Finding("template", "quantities must match")])
    verdict = review(path, job("j", task("w", 1, memory="1GB")), report=report)
    resources = f"{POD}.containers[0].resources"
    assert_findings(verdict.faults, [(f"{resources}.{kind}[memory]", "1GB") for kind in ("requests", "limits")])
    assert verdict.warnings == []


def test_a_fault_of_our_own_rules_hides_no_other():
    cpu = "template.spec.containers[0].resources.limits[cpu]"
    report = Report(invalid=[Finding(cpu, "theirs"), Finding("template.spec.containers[0].name", "theirs")])
    raw = job("j", task("w", 1, containers=[{"resources": {"limits": {"cpu": -1}}}]))
    assert_findings(
        review("/jobs/validate", raw, report=report).faults,
        [(f"spec.tasks[0].{cpu}", "greater than or equal to 0"), (f"{POD}.containers[0].name", "theirs")],
    )


def test_an_unreadable_quantity_is_located():
    volumes = [{"emptyDir": {"sizeLimit": size}} for size in ("1Gi", "1GB", None)]
    template = {"metadata": {"labels": {"divisor": "text"}}, "spec": {"volumes": volumes}}
    message = 'PodTemplate in version "v1" cannot be handled as a PodTemplate: quantities must match the regular'
    want = [("template.spec.volumes[1].emptyDir.sizeLimit", "'1GB' is not a quantity")]
    assert_findings(read_refusal(template, message, []).mistyped, want)
