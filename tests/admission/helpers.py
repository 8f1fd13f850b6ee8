from pumice.api.queue import Queue
from pumice_admission.rules.submission import Destination
from pumice_sandbox import builders


def make_queue(name, status=None, **fields):
    return Queue.model_validate(builders.queue(name, **fields) | {"status": status or {}})


OPEN = Destination("default", make_queue("default"))


def assert_findings(findings, want):
    """`want` has a field and a part of the message for each finding, and there may be no other."""
    assert sorted(finding.field for finding in findings) == sorted(field for field, _ in want), findings
    for field, fragment in want:
        assert any(finding.field == field and fragment in finding.message for finding in findings), findings
