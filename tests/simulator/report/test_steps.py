import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice_simulator.report.steps import Steps, Window

TIMES = st.integers(-5, 25)
HOLDINGS = st.lists(st.tuples(TIMES, st.none() | TIMES, st.integers(0, 9)), max_size=8)


def second_by_second(holdings):
    return [
        sum(amount for since, until, amount in holdings if since <= time and (until is None or time < until))
        for time in range(21)
    ]


@given(HOLDINGS, HOLDINGS)
def test_steps_agree_with_counting_second_by_second(holdings, limits):
    steps, plain, window = Steps.summing(holdings), second_by_second(holdings), Window(0, 20)
    assert list(steps.means(window, 4)) == pytest.approx([sum(plain[at : at + 5]) / 5 for at in (0, 5, 10, 15)])
    assert (steps.peak(window), steps.last(window)) == (max(plain), plain[20])
    capped = list(map(min, plain, second_by_second(limits)))
    assert steps.capped(Steps.summing(limits)).mean(window) == pytest.approx(sum(capped[:20]) / 20)
    assert second_by_second([(*stretch, 1) for stretch in steps.stretches()]) == [min(each, 1) for each in plain]


def test_huge_amounts_that_are_given_back_leave_nothing():
    assert Steps.summing([(0, 2, 2**70), (1, 3, 1)]).last(Window(0, 2)) == 1
