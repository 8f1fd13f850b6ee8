import pytest

from pumice.api.objects import parse_time


@pytest.mark.parametrize("text", ["1970-01-01T00:01:00Z", "1970-01-01t00:01:00z", "1970-01-01T01:01:00.000+01:00"])
def test_every_form_of_a_time_that_the_api_server_accepts_is_read(text):
    assert parse_time(text) == 60
