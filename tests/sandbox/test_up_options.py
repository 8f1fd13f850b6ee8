"""What `pumice sandbox up` makes of its options, up to the point where it would start something."""

import socket

import pytest
from click.testing import CliRunner

from pumice_cli.commands.node_options import other_nodes
from pumice_cli.commands.sandbox import sandbox
from pumice_sandbox.errors import SandboxError
from pumice_sandbox.metering import find_prometheus
from pumice_sandbox.nodes import NodeShape
from pumice_sandbox.options import SandboxOptions

FIRST = SandboxOptions(3, NodeShape("2", "1Gi", 4, {"a.io/b": "1"}, {"zone": "east"}), switches=(2, 2))

REFUSED = {
    "--bare --clusters=2": "need Pumice",
    "--bare --colocation": "need Pumice",
    "--exec --colocation": "which --exec ignores",
    "--colocation --nodes=9 --clusters=2": "at most 16 nodes in all, and 18",
    "--prometheus=9090 --nodes=17": "at most 16 nodes",
    "--cgroup-version=1": "need --colocation",
    "--clusters=5": "1<=x<=4",
    "--clusters=1 --member=--gpus=0": "2 clusters in all, and there may be only 1",
    "--member=--cpu=lots": "'lots' is not a quantity",
    "--member=--bare": "No such option",
    "--member='": "No closing quotation",
}


@pytest.mark.parametrize(("options", "want"), REFUSED.items())
def test_what_cannot_work_is_refused_by_name(options, want, tmp_path):
    result = CliRunner().invoke(sandbox, ["up", *options.split()], env={"XDG_STATE_HOME": str(tmp_path)})
    assert result.exit_code == 2
    assert want in result.stderr


def test_a_members_nodes_differ_only_where_it_says():
    assert other_nodes("", FIRST) == FIRST
    shape = NodeShape("2", "1Gi", 0, {"a.io/b": "1"}, {"zone": "west"})
    assert other_nodes("--nodes 1 --gpus=0 --label zone=west", FIRST) == SandboxOptions(1, shape, switches=(2, 2))


def test_members_reach_the_background_process():
    options = SandboxOptions(members=(FIRST,), colocation=True)
    assert SandboxOptions.from_json(options.to_json()) == options


def test_prometheus_needs_its_program_and_its_port(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        with pytest.raises(SandboxError, match="not on the PATH"):
            find_prometheus(taken.getsockname()[1])
        (tmp_path / "prometheus").touch(mode=0o755)
        with pytest.raises(SandboxError, match="cannot listen"):
            find_prometheus(taken.getsockname()[1])
