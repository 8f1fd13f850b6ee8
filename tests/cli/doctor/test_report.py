"""Folding, and what reaches the terminal."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice_cli.doctor.findings import Check, fold
from pumice_cli.doctor.report import as_json, as_text, is_healthy

CHECK = Check("test")


def fault(name, caused_by="", explains=None):
    return CHECK.fault(name, explains=[explains or name], caused_by=list(caused_by))


FOLDS = {
    "unrelated faults stay apart": ([fault("a"), fault("b", "x")], {"a": "", "b": ""}),
    "a chain ends at its first link": ([fault("c", "b"), fault("b", "a"), fault("a")], {"a": "cb"}),
    "the likeliest cause wins": ([fault("a"), fault("b"), fault("c", "ba")], {"a": "", "b": "c"}),
    "a fault does not explain itself": ([fault("a", "x", explains="x"), fault("b", explains="x")], {"b": "a"}),
    "of a cycle, the first is shown": ([fault("a", "b"), fault("b", "a")], {"a": "b"}),
}


@pytest.mark.parametrize(("findings", "wanted"), FOLDS.values(), ids=list(FOLDS))
def test_fold(findings, wanted):
    assert {each.message: "".join(so.message for so in each.consequences) for each in fold(findings)} == wanted


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text("abcd", max_size=2), st.sampled_from("abcd")), max_size=6))
def test_folding_loses_nothing(links):
    findings = [fault(str(index), *link) for index, link in enumerate(links)]
    shown = [each.message for root in fold(findings) for each in (root, *root.consequences)]
    assert sorted(shown) == [finding.message for finding in findings]


VERDICTS = {
    "fine": ([CHECK.ok("a")], True, "No fault found."),
    "warned": ([CHECK.ok("a"), CHECK.warning("b"), CHECK.not_checked("c")], True, "1 warning, 1 not checked."),
    "faulty": ([CHECK.ok("a"), fault("b"), fault("c")], False, "2 faults."),
    "blind": ([CHECK.not_checked("a")], False, "Nothing could be checked."),
}


@pytest.mark.parametrize(("findings", "healthy", "ending"), VERDICTS.values(), ids=list(VERDICTS))
def test_verdict(findings, healthy, ending):
    assert is_healthy(findings) is healthy
    assert json.loads(as_json("server", "space", findings))["healthy"] is healthy
    assert as_text("server", "space", findings).plain.endswith(ending)


def test_a_long_train_of_consequences_is_cut_short():
    findings = fold([fault("a"), *(fault(str(number), "a") for number in range(8))])
    assert "so: 4\n    and 3 more" in as_text("server", "space", findings).plain
    assert len(json.loads(as_json("server", "space", findings))["findings"][0]["consequences"]) == 8


def test_advice_is_set_apart_from_commands():
    findings = [CHECK.fault("a", "# Look:", "ls", "# Then think."), CHECK.fault("b", "pwd")]
    text = as_text("server", "space", findings).plain
    assert "a\n    Remedy: Look:\n        ls\n    Then think.\n" in text
    assert "b\n    Remedy:\n        pwd\n" in text


def test_text_from_the_cluster_stays_text():
    odd = "[bold]\x1b[2J\x9b\u202e\r\nok  forged"
    cause = CHECK.fault(odd, f"# {odd}", details=[odd], explains=["a"])
    findings = fold([cause, CHECK.fault(odd, caused_by=["a"]), CHECK.ok(odd)])
    text, encoded = as_text(odd, odd, findings).plain, as_json(odd, odd, findings)
    assert text.count(r"[bold]\x1b[2J\x9b\u202e\r ok  forged") == 7
    assert all(line.isprintable() for line in (*text.split("\n"), *encoded.split("\n")))
    assert "\n" not in json.loads(encoded)["findings"][0]["remedy"][0]
