import pytest

from pumice_controllers.selection import parse_selection

KNOWN = ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "chosen"), [("*", "abc"), ("*,-b", "ac"), ("-b, *", "ac"), ("a,+c", "ac"), ("-a", "")]
)
def test_selection(text, chosen):
    assert "".join(filter(parse_selection(text, KNOWN).includes, KNOWN)) == chosen


@pytest.mark.parametrize(("text", "message"), [("a,-a", "a is named twice"), ("*,d", "no controller 'd'")])
def test_a_faulty_selection_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        parse_selection(text, KNOWN)
