from codecs import BOM_UTF8

import pytest

from pumice_controllers.lldp.lldpctl import parse_lldpctl
from pumice_controllers.lldp.record import Neighbor, format_record, parse_record
from tests.controllers.lldp_samples import as_json, as_json0

CASES = {
    "no neighbour": ([], []),
    "one switch": ([("ens0", "aa", "leaf", "Bridge")], [("ens0", "aa", "leaf")]),
    "rails are sorted": (
        [("ens1", "bb", "b", "Router"), ("ens0", "aa", "a", "Bridge")],
        [("ens0", "aa", "a"), ("ens1", "bb", "b")],
    ),
    "a switch with no name and no capabilities": ([("ens0", "aa", None, None)], [("ens0", "aa", "")]),
    "a host is no switch": ([("ens0", "aa", "peer", "Station"), ("ens0", "bb", "b", "Bridge")], [("ens0", "bb", "b")]),
    "names that are also fields": ([("chassis", "aa", "id", "Bridge")], [("chassis", "aa", "id")]),
}


@pytest.mark.parametrize("shape", [as_json, as_json0])
@pytest.mark.parametrize(("cables", "want"), CASES.values(), ids=list(CASES))
def test_both_shapes_give_the_same_record(shape, cables, want):
    assert parse_record(format_record(parse_lldpctl(shape(*cables)))) == [Neighbor(*each, "swp1") for each in want]


def test_a_byte_order_mark_or_a_name_in_another_encoding_loses_no_switch():
    [found] = parse_lldpctl(BOM_UTF8 + as_json(("ens0", "aa", "leaf-X", "Bridge")).replace(b"X", b"\xe9"))
    assert found.chassis_id == "aa"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (b"Interface: eth0, via: LLDP", "needs -f json"),
        (b"[]", 'no "lldp"'),
        (as_json(*((f"v{i}", "aa", "a", None) for i in range(257))), "the limit is 256"),
    ],
    ids=["plain text", "other JSON", "too many"],
)
def test_other_output_is_refused(output, cause):
    with pytest.raises(ValueError, match=cause):
        parse_lldpctl(output)
