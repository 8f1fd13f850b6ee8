import pytest

from pumice.api.command import Command
from pumice.api.kinds import JOB, QUEUE
from pumice_admission.rules.command import Requester, access_question, commanded_queue, validate_command
from pumice_controllers.views import command_view
from tests.admission.helpers import assert_findings, review


def command(metadata=None, **target):
    return {
        "metadata": {"name": "c", "namespace": "default", "resourceVersion": "1", **(metadata or {})},
        "action": "CloseQueue",
        "target": {"apiVersion": QUEUE.api_version, "kind": "Queue", "name": "q", "uid": "u", **target},
    }


TARGETS = {
    "a Queue": (command(), "q"),
    "whatever the action": (command() | {"action": "SyncQueue"}, "q"),
    "a Job": (command(apiVersion=JOB.api_version, kind="Job"), None),
    "another version": (command(apiVersion="scheduling.volcano.sh/v1alpha1"), None),
    "another spelling": (command(kind="queue"), None),
    "no name": (command(name=""), None),
    "no target": (command() | {"target": None}, None),
    "a Command that is being deleted": (command({"deletionTimestamp": "2030-01-01T00:00:00Z"}), None),
}


@pytest.mark.parametrize(("raw", "want"), TARGETS.values(), ids=list(TARGETS))
def test_the_commands_that_are_judged_are_those_that_the_controller_obeys(raw, want):
    assert commanded_queue(Command.model_validate(raw)) == want
    obeyed = command_view(raw)
    assert (obeyed.target.name if obeyed and obeyed.target_kind == QUEUE else None) == want
    assert bool(review("/commands/validate", raw).faults) == (want is not None)


def test_an_update_is_judged_though_the_target_stays():
    verdict = review("/commands/validate", command(), command() | {"action": "OpenQueue"})
    assert_findings(verdict.faults, [("target", "may not update queues.scheduling.volcano.sh 'q'")])
    assert not review("/commands/validate", command(name="default"), command()).faults


def test_the_question_has_all_that_is_known_of_the_requester():
    requester = Requester.model_validate({"username": "ada", "uid": "7", "groups": ["dev"], "extra": {"scope": ["x"]}})
    question = access_question(requester, "q")
    assert [question[name] for name in ("user", "uid", "groups", "extra")] == ["ada", "7", ("dev",), {"scope": ("x",)}]


@pytest.mark.parametrize(
    ("access", "words"),
    [
        ({}, "'ada' may not"),
        ({"allowed": False, "reason": "frozen"}, ": frozen"),
        ({"evaluationError": "down"}, ": down"),
    ],
)
def test_anything_but_a_yes_refuses(access, words):
    assert_findings(validate_command(Requester(username="ada"), "q", access).faults, [("target", words)])
