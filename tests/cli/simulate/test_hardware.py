"""Switches and shared cards in a simulation: describing them, the figures, and the examples."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from pumice.api.objects import Key
from pumice_cli.commands import pumice
from pumice_sandbox.builders import job, task
from pumice_scheduler.engine.inputs import NodeInfo
from pumice_simulator.history import History, JobRecord, NodeRecord, PodRecord
from pumice_simulator.report.card_use import card_use
from pumice_simulator.report.spans import spans
from pumice_simulator.report.steps import Window
from tests.scheduler.ascend import npus
from tests.scheduler.network.switches import hard, hyper_node
from tests.scheduler.nvidia import rig
from tests.scheduler.world import node

EXAMPLES = Path(__file__).parents[3] / "examples" / "hardware"


def run(*arguments, given=()):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(given)})
    return CliRunner().invoke(pumice, list(map(str, arguments)), input=listed)


def simulated(tmp_path, nodes, jobs, *flags):
    """The JSON of the run, and the words of the text and of the page."""
    (file := tmp_path / "cluster.yaml").write_text(run("sandbox", "nodes", *nodes.split()).stdout)
    command = "simulate", "-f", file, "-", *flags
    text = run(*command, "--html", tmp_path / "page.html", given=jobs).stdout
    page = re.sub(r"<style>.*?</style>|<[^>]*>", " ", (tmp_path / "page.html").read_text(), flags=re.DOTALL)
    (result,) = json.loads(run(*command, "-o", "json", given=jobs).stdout)["runs"]
    return result, [" ".join(each.split()) for each in (text, page)]


def test_the_tiers_and_leaves_that_jobs_span(tmp_path):
    jobs = [
        job(name, task("w", size, gpu=8), networkTopology=hard("spine"))
        for name, size in zip("abc", (4, 2, 1), strict=True)
    ]
    result, forms = simulated(tmp_path, "--nodes 7 --switches 2,2", jobs)
    assert [(each["tier"], each["leafSwitches"]) for each in result["jobs"]] == [(2, 2), (1, 1), (1, 1)]
    assert result["topology"]["overall"] == {"jobs": 2, "leafSwitches": {"mean": 1.5, "max": 2}}
    assert [(each["tier"], each["tierName"]) for each in result["topology"]["byTier"]] == [(1, "leaf"), (2, "spine")]
    for words in forms:
        assert "1 leaf 1 1.00 1 2 spine 1 2.00 2" in words
        assert "jobs in one leaf switch 50%" in words


def test_the_use_of_shared_cards(tmp_path):
    jobs = [job("a", task("w", 1, containers=npus.containers(rig.want(1, 400))))]
    flag = f"--scheduler-conf={EXAMPLES / 'gpu-sharing.conf'}"
    result, forms = simulated(tmp_path, "--nodes 1 --gpus 2 --vgpu-memory 1000", jobs, flag)
    use = result["sharedCards"]["GPU"]
    assert (use["cards"], use["allocated"]["atEnd"], use["occupied"]["atEnd"]) == (2, 0.2, 0.5)
    for words in forms:
        assert "GPUs handed out 2 20% 20% 20% GPUs with any pod 2 50% 50% 50%" in words


def test_a_plain_cluster_has_neither(tmp_path):
    result, forms = simulated(tmp_path, "", [job("a", task("w", 2, gpu=1))])
    assert not {"topology", "sharedCards", "tier"} & {*result, *result["jobs"][0]}
    assert not re.search("leaf|cards", " ".join(forms).replace(str(tmp_path), ""), re.IGNORECASE)


def history(nodes, *pods, **more):
    records = [NodeRecord(info.name, info.allocatable, 0, info) for info in map(NodeInfo.of, nodes)]
    return History(0, 100, records, pods=list(pods), **more)


def life(on, since, until, annotations=None, requests=None, of=None):
    return PodRecord(Key("default", "p"), of, requests or {}, annotations or {}, since, on, since, until)


HALVES = {
    "vGPU": (rig.vgpu_node("n", *map(rig.card, "ab")), {rig.IDS: "a,NVIDIA,500,0:"}, None),
    "numbered": (rig.numbered_node("n", 2, 2000), {rig.INDEX: "1"}, {rig.GPU_MEMORY: 500}),
    "HAMi": (npus.hami_node("n", *map(npus.card, "ab")), {"hami.io/A-devices-allocated": "a,A,32768,0:;"}, None),
    "MindCluster": (npus.mind_node("n"), {npus.CORES: "1-vir04"}, None),
}


@pytest.mark.parametrize(("machine", "annotations", "requests"), HALVES.values(), ids=list(HALVES))
def test_a_card_is_occupied_once_however_many_share_it(machine, annotations, requests):
    pods = (life("n", since, until, annotations, requests) for since, until in ((0, 40), (10, 20), (30, 60)))
    (use,) = card_use(history([machine], *pods), Window(0, 100)).values()
    assert (use.cards, use.allocated, use.occupied) == (2, (0.2, 0.5, 0), (0.3, 0.5, 0))


@pytest.mark.parametrize(
    ("lives", "domain", "leaves"),
    [
        ([("a", 0, 10), ("a", 0, 10), ("b", 10, None), ("b", 10, None)], "left", 1),
        ([("a", 0, None), ("b", 50, None)], None, 2),
        ([("a", 0, None), ("stray", 0, None)], None, 2),
    ],
    ids=["a restart elsewhere is no spread", "it grows", "a node outside the tree"],
)
def test_a_job_is_measured_when_it_first_has_the_most_pods(lives, domain, leaves):
    record = JobRecord(Key("default", "j"), "Job", "default", 1, {}, 0)
    tree = {"left": hyper_node("left", 1, ["a"]), "right": hyper_node("right", 1, ["b"])}
    run = history(map(node, ("a", "b", "stray")), *(life(*each, of=record) for each in lives), hyper_nodes=tree)
    span = spans(run).of_jobs[record]
    assert (span.domain and span.domain.name, span.leaves) == (domain, leaves)


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("nodes --switches 0", "not in the range"),
        ("nodes --switches 2,x", "not a valid integer"),
        ("nodes --switches 2,2,2,2", "at most 3"),
        ("nodes --gpus 0 --vgpu-memory 100", "needs GPUs"),
        ("up --bare --switches 2", "need Pumice"),
        ("up --bare --scheduler-conf {}/discovery.yaml", "neither a scheduler configuration"),
    ],
)
def test_options_that_cannot_work_are_refused(flags, says):
    result = run("sandbox", *(word.format(EXAMPLES) for word in flags.split()))
    assert (result.exit_code > 0, says in result.stderr) == (True, True), result.output


ROWS = re.findall(
    r"^\| \[(\S+)\]\(hardware/\1\) \|.*\|(.*)\|$", (EXAMPLES.parent / "README.md").read_text(), re.MULTILINE
)


def test_every_example_is_listed_and_valid():
    assert sorted(name for name, _ in ROWS) == sorted(path.name for path in EXAMPLES.iterdir())
    for name, _ in ROWS:
        assert run("validate", "--strict", "-f", EXAMPLES / name).exit_code == 0, name


@pytest.mark.parametrize(("name", "needs"), [row for row in ROWS if "kind: Job" in (EXAMPLES / row[0]).read_text()])
def test_an_example_starts_with_what_its_row_names(tmp_path, name, needs):
    files = [EXAMPLES / each for each in (name, *re.findall(r"`(\S+)`", needs))]
    if len(files) == 1:
        (files := [*files, tmp_path / "nodes.yaml"])[1].write_text(run("sandbox", "nodes").stdout)
    flags = (f"--{'scheduler-conf' if file.suffix == '.conf' else 'filename'}={file}" for file in files)
    (result,) = json.loads(run("simulate", *flags, "-o", "json").stdout)["runs"]
    assert {each["started"] for each in result["jobs"]} == {0}, result["jobs"]
