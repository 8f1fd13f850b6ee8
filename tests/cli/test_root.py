"""What all commands have in common."""

import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from pumice.kube.errors import Forbidden
from pumice_cli.commands import pumice
from pumice_cli.commands.cluster_options import all_namespaces_option, cluster_options, namespace_option
from pumice_cli.commands.root import Root

EVERY_HELP = """
import contextlib, sys
from pumice_cli.commands import pumice
from pumice_cli.vcctl.commands import standalone, vcctl

def paths(command):
    yield []
    for name, child in getattr(command, "commands", {}).items():
        yield from ([name, *path] for path in paths(child))

programs = [getattr(standalone, name) for name in "vsub vjobs vqueues vsuspend vresume vcancel".split()]
for program in (pumice, vcctl, *programs):
    for path in paths(program):
        assert program.main([*path, "--help"], program.name, standalone_mode=False) == 0
print(*sys.modules, file=sys.stderr)
"""


def test_no_help_loads_a_client():
    result = subprocess.run([sys.executable, "-c", EVERY_HELP], capture_output=True, text=True, check=True)
    for command in ("pumice wait", "pumice sandbox up", "vcctl jobflow describe", "vcancel"):
        assert f"Usage: {command} " in result.stdout
    heavy = {"pumice.kube", "kubernetes_asyncio", "aiohttp", "pydantic", "numpy", "rattler", "rich", "jinja2", "yaml"}
    assert not heavy & set(result.stderr.split())


def test_help_files_every_command_under_a_heading():
    text = CliRunner().invoke(pumice, ["--help"]).stdout
    assert [name for name in pumice.commands if f"\n  {name} " not in text] == []
    assert text.partition("Other commands:\n")[2].split()[0] == "completion"


@click.command()
@click.argument("names", nargs=-1)
@namespace_option
@all_namespaces_option
@cluster_options
def show(names, namespace, all_namespaces, cluster):
    click.echo(" ".join(map(str, [namespace, cluster.context, all_namespaces, *names])))


SPELLINGS = {
    "show -n x --context y": "x y False",
    "-n x --context y show": "x y False",
    "-nx --context=y show a": "x y False a",
    "-n=x -A show": "x None True",
    "-n show show": "show None False",
    "-n x show -n y": "y None False",
    "-n x -- show": "x None False",
    "show --all-namespaces=true": "None None True",
    "-A show -A=false": "None None False",
    "show --context -n=x": "None -n=x False",
    "show -- -n=x": "None None False -n=x",
}


@pytest.mark.parametrize(("line", "want"), SPELLINGS.items(), ids=list(SPELLINGS))
def test_options_are_read_as_kubectl_reads_them(line, want):
    assert CliRunner().invoke(Root(commands=[show]), line.split()).output == f"{want}\n"


REFUSAL = Forbidden(403, message="no\n\x1b[2Jway")


def failing_with(error):
    def fail():
        raise error

    return CliRunner().invoke(Root(commands=[click.Command("fail", callback=fail)]), ["fail"])


@pytest.mark.parametrize("error", [REFUSAL, ExceptionGroup("", [REFUSAL])], ids=["alone", "from a task group"])
def test_a_refusal_by_the_cluster_is_one_harmless_line(error):
    result = failing_with(error)
    assert (result.exit_code, result.stdout, result.stderr) == (1, "", "Error: no \\x1b[2Jway\n")


def test_a_bug_is_not_disguised():
    assert isinstance(failing_with(KeyError("x")).exception, KeyError)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_scripts_call_back(shell):
    assert f"_PUMICE_COMPLETE={shell}_complete" in CliRunner().invoke(pumice, ["completion", shell]).stdout
