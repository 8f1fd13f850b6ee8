"""The stored form of the fairshare plugin's record."""

import json

import pytest

from pumice_scheduler.engine.usage import UsageRecord
from pumice_scheduler.shell.usage_format import MAX_BYTES, NewerRecord, UnreadableRecord, decode, encode

GPU = "nvidia.com/gpu"
# Every release must go on reading this.
VERSION_1 = (
    '{"version":1,"time":1800000000.25,"resources":["cpu","nvidia.com/gpu","pods"],'
    '"used":{"vision":[7200000,3600,900],"speech":[1500,0,1.5]},"held":{"vision":[8000,4,1]}}'
)
RECORD = UsageRecord(
    1800000000.25,
    {"vision": {"cpu": 7.2e6, GPU: 3600, "pods": 900}, "speech": {"cpu": 1500, "pods": 1.5}},
    {"vision": {"cpu": 8000, GPU: 4, "pods": 1}},
)


def altered(**fields):
    return json.dumps(json.loads(VERSION_1) | fields)


def test_version_1():
    assert encode(RECORD) == VERSION_1
    assert decode(VERSION_1) == decode(altered(addedLater=1)) == RECORD


def test_amounts_beyond_64_bits_are_kept():
    record = UsageRecord(1, {"a": {"memory": 1.5e30}}, {"a": {"memory": 2**70}})
    assert decode(encode(record)) == record


def test_the_lightest_of_very_many_namespaces_are_left_out():
    amounts = {"cpu": 123456789.1, "memory": 1.234567e18, GPU: 123456.7, "pods": 12345.67}
    used = {f"team-{index:05}": amounts for index in range(10_000)}
    text = encode(UsageRecord(1, used, {name: {"cpu": 1000} for name in list(used)[::10]}))
    kept = list(decode(text).used)
    assert len(text) <= MAX_BYTES
    assert len(kept) > 2000
    assert kept == list(used)[: len(kept)]


def test_too_many_resources_leave_an_empty_record():
    used = {"a": {f"example.com/{index}": 1.0 for index in range(10_000)}}
    assert decode(encode(UsageRecord(1, used))) == UsageRecord(1)


GARBLED = {
    "empty": ("", "not JSON"),
    "cut short": (VERSION_1[:-9], "not JSON"),
    "not a number": (altered(time=float("nan")), "not JSON"),
    "a list": ("[1]", "no valid version"),
    "a version as text": (altered(version="1"), "no valid version"),
    "no time": (altered(time=None), "no valid time"),
    "resources without names": (altered(resources=[1, 2, 3]), "not a list of names"),
    "no table": (altered(held=None), '"held" does not'),
    "a short row": (altered(used={"a": [1]}), '"used" does not'),
    "a negative amount": (altered(used={"a": [1, -1, 1]}), '"used" does not'),
    "a vast amount": (altered(held={"a": [1, 1e300, 1]}), '"held" does not'),
}


@pytest.mark.parametrize(("text", "fault"), GARBLED.values(), ids=list(GARBLED))
def test_a_garbled_record_is_refused_with_its_fault(text, fault):
    with pytest.raises(UnreadableRecord, match=fault) as raised:
        decode(text)
    assert not isinstance(raised.value, NewerRecord)


def test_a_later_version_is_told_from_a_garbled_one():
    with pytest.raises(NewerRecord, match="version 2"):
        decode('{"version":2}')
