from pumice.runtime.expectations import Expectations


def test_a_write_is_pending_until_it_is_settled_or_its_owner_is_forgotten():
    expectations = Expectations()
    for owner, child in [("job", "a"), ("job", "b"), ("other", "a")]:
        expectations.expect(owner, child)
    expectations.settle("job", "a")
    expectations.settle("stranger", "b")
    assert (expectations.pending("job"), expectations.pending("other")) == ({"b"}, {"a"})
    expectations.forget("job")
    assert (expectations.pending("job"), expectations.seconds_to_expiry("job")) == (set(), None)


def test_a_list_settles_only_what_was_written_before_it_began():
    now = 0
    expectations = Expectations(clock=lambda: now)
    for child in ("early", "late", "unanswered"):
        expectations.expect("job", child)
    expectations.answered("job", "early")
    now = 4
    expectations.answered("job", "late")
    assert [expectations.settle_before(2), expectations.settle_before(2)] == [True, False]
    assert expectations.pending("job") == {"late", "unanswered"}


def test_each_expectation_expires_on_its_own():
    now = 0
    expectations = Expectations(expiry=10, clock=lambda: now)
    expectations.expect("job", "early")
    now = 4
    expectations.expect("job", "late")
    assert expectations.seconds_to_expiry("job") == 6
    now = 10
    assert (expectations.pending("job"), expectations.seconds_to_expiry("job")) == ({"late"}, 4)
