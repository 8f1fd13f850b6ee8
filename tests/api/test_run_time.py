import pytest

from pumice.api.keys import MAX_RUN_TIME
from pumice.api.run_time import max_run_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("1h30m", 5400), ("2d", 172800), ("1.5d", 129600), ("1d12h", 129600), (" 1m\n", 60)],
)
def test_durations(text, seconds):
    assert max_run_time({MAX_RUN_TIME: text}) == seconds


def test_no_annotation_is_no_limit():
    assert max_run_time({}) is None


@pytest.mark.parametrize("text", ["", "0", "0s", "0d", "-1h", "1d-1h", "3600", "12:00:00", "1w", "1h1d", "9" * 9999])
def test_what_is_no_limit_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match=r"^.{,70} is not a positive duration such as 90m"):
        max_run_time({MAX_RUN_TIME: text})
