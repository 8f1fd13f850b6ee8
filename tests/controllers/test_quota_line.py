import pytest

from pumice.api.objects import Key
from pumice_controllers.job.quota_line import QuotaLines


class Lines:
    """Jobs are named by one letter, and have gangs of 10, so a turn lasts 6 s."""

    def __init__(self, joining):
        self.woken = []
        self.lines = QuotaLines(lambda key, seconds: self.woken.append((key.name, seconds)))
        for name in joining:
            self.lines.join(Key("ns", name), name, f"{name} was refused", 10, now=0)
        self.woken.clear()

    def giving_way(self, names, now):
        return "".join(name for name in names if self.lines.must_give_way(Key("ns", name), name, now))


@pytest.mark.parametrize(("joining", "want"), [("", ""), ("a", ""), ("aa", ""), ("ba", "a"), ("abca", "bc")])
def test_all_but_the_first_give_way(joining, want):
    assert Lines(joining).giving_way("abc", now=1) == want


def test_a_job_that_waits_alone_keeps_its_pods_for_ever():
    lines = Lines("a")
    assert (lines.giving_way("a", now=9999), lines.woken) == ("", [])


def test_turns_go_round_and_whoever_is_next_is_woken():
    lines = Lines("abc")
    assert (lines.giving_way("abc", now=2), lines.woken) == ("bc", [("a", 4)])
    assert [lines.giving_way(order, now) for order, now in (("abc", 6), ("bca", 12), ("cab", 18))] == ["ac", "ba", "cb"]
    assert [name for name, seconds in lines.woken if not seconds] == ["b", "c", "a"]


def test_a_job_that_leaves_passes_on_a_whole_turn():
    lines = Lines("abc")
    lines.lines.leave(Key("ns", "a"), "a", now=5)
    assert lines.woken == [("b", 0)]
    assert lines.giving_way("abc", now=10) == "c"
    assert [lines.lines.refusal(Key("ns", name), name) for name in "ab"] == ["", "b was refused"]


def test_namespaces_have_lines_of_their_own():
    lines = Lines("a")
    lines.lines.join(Key("other", "b"), "b", "refused", 10, now=0)
    assert not lines.lines.must_give_way(Key("other", "b"), "b", now=1)
