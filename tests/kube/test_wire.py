import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.kube.errors import KubeError, Unreachable
from pumice.kube.wire import LineSplitter, decode, encode


@given(st.lists(st.text("ab\n", max_size=6).map(str.encode)))
def test_however_a_stream_is_cut_only_whole_lines_come_out(chunks):
    splitter = LineSplitter()
    whole = b"".join(chunks).rpartition(b"\n")[0]
    assert [line for chunk in chunks for line in splitter.feed(chunk)] == whole.split()


def test_an_object_nested_too_deeply_spoils_no_other_and_cannot_be_written_back():
    deep = b'{"a":[' * 5000 + b"]}" * 5000
    before, cut, after = decode(b'{"items":[{"text":"[\\"{\\\\"},{"deep":%s,"name":"n"},{"x":[1]}]}' % deep)["items"]
    assert (before, cut["name"], after) == ({"text": '["{\\'}, "n", {"x": [1]})
    with pytest.raises(KubeError, match="cannot be written"):
        encode(cut["deep"])


@pytest.mark.parametrize("data", [b"", b"<html>", b'{"items":[', b"[" * 5000, b'"' + b'\\"' * 100_000], ids=len)
def test_what_is_not_json_is_no_answer(data):
    with pytest.raises(Unreachable, match="not JSON"):
        decode(data)
