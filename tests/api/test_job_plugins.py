import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.job_plugins import ARGUMENTS, Arguments, PytorchArguments, SshArguments, read_arguments

CASES = {
    "no words": ([], {}, ""),
    "every spelling": (["--master=m", "-worker=w", "--port", "7"], {"master": "m", "worker": "w", "port": 7}, ""),
    "a value may look like a flag": (["--master", "--worker=w"], {"master": "--worker=w"}, ""),
    "the last of two wins": (["--port=1", "--port=2"], {"port": 2}, ""),
    "a bare switch": (["--wait-master-enabled"], {"wait_master_enabled": True}, ""),
    "a switch takes no second word": (
        ["--wait-master-enabled", "false"],
        {"wait_master_enabled": True},
        "--name=value",
    ),
    "a switch that is neither": (["--wait-master-enabled=yes"], {}, "true or false"),
    "a misspelling stops the reading": (["--port=1", "--mastr=m", "--worker=w"], {"port": 1}, "did you mean --master?"),
    "nothing is close": (["--zzz"], {}, "the arguments are --master, --worker"),
    "name and value in one item": (["--master m"], {}, "write --master=VALUE"),
    "no dashes": (["master=m"], {}, "--name=value"),
    "no value": (["--port"], {}, "needs a value"),
    "no number": (["--port=http"], {}, "whole number"),
}


@pytest.mark.parametrize(("words", "values", "fault"), CASES.values(), ids=list(CASES))
def test_reading(words, values, fault):
    reading = read_arguments(PytorchArguments, words)
    assert reading.arguments == PytorchArguments(**values)
    assert fault in reading.fault
    assert bool(fault) == bool(reading.fault)


def test_a_plugin_without_arguments_says_so():
    assert read_arguments(Arguments, ["--x"]).fault == "the plugin takes no arguments"


@pytest.mark.parametrize(
    "words",
    [
        ["--ssh-privat-key=HUSH"],
        ["--ssh-private-key HUSH"],
        ["--ssh-privat-key", "HUSH"],
        ["-----BEGIN HUSH"],
        ["HUSH"],
    ],
)
def test_a_fault_quotes_no_key(words):
    fault = read_arguments(SshArguments, words).fault
    assert fault
    assert "HUSH" not in fault


@given(st.sampled_from(list(ARGUMENTS.values())), st.lists(st.text("-= \n1portmase", max_size=12), max_size=4))
def test_the_words_before_a_fault_are_all_that_counts(model, words):
    arguments, fault, position = read_arguments(model, words)
    assert read_arguments(model, words[:position] if fault else words) == (arguments, "", 0)
