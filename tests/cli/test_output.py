import json

import pytest

from pumice.api.objects import Key
from pumice_cli.output import print_data


@pytest.mark.parametrize("value", ["plain", "\x1b[2J", "\x7f", "\x9b", "é", "\ud800", 10**30, Key("a", "b"), {}, 0.25])
def test_json_reads_the_same_whatever_it_holds(value, capsys):
    print_data({"items": [value, None]}, "json")
    assert capsys.readouterr().out == json.dumps({"items": [value, None]}, indent=2) + "\n"
