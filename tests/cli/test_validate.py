import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from pumice_cli.commands import pumice
from pumice_sandbox.builders import job, queue, task
from tests.cli.saved_files import FORMS, HOSTILE, WALKERS, needs_walkers

ROOT = Path(__file__).parents[2]
FAULTY = """\
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: lab}
spec:
  capability:
    cpu: 1
    nvidia.com/gpu: lots
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: train}
spec:
  minAvailable: 9
  tasks:
  - name: w
    replicas: 1
    template:
      spec:
        restartPolicy: Never
        containers:
        - {name: a, image: a}
        - name: b
          image: b
          comand: [x]
"""
CONFIGURATION = """\
actions: enqueue, alocate
teirs: []
tiers:
- plugins:
  - name: gangg
  - name: binpack
    enableJobOrder: maybe
    arguments:
      binpack.weight: heavy
      binpack.cpu: light
      binpack.memry: 2
  - drf
- name: priority
configurations:
- name: preempt
"""
IN_CONFIGURATION = [
    (1, "error", "actions"),
    (2, "warning", "teirs"),
    (5, "warning", "tiers[0].plugins[0].name"),
    (7, "error", "tiers[0].plugins[1].enableJobOrder"),
    (9, "error", "tiers[0].plugins[1].arguments.binpack.weight"),
    (10, "error", "tiers[0].plugins[1].arguments.binpack.cpu"),
    (11, "warning", "tiers[0].plugins[1].arguments.binpack.memry"),
    (12, "error", "tiers[0].plugins[2]"),
    (13, "warning", "tiers[1].name"),
    (15, "warning", "configurations[0].name"),
]


@pytest.fixture(autouse=True)
def _in_a_folder_with_no_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))


def run(*arguments):
    return CliRunner().invoke(pumice, [*map(str, arguments)], catch_exceptions=False)


def validate(content, *flags, name="f.yaml"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return run("validate", "-f", name, *flags)


def problems(content, *flags, name="f.yaml"):
    found = json.loads(validate(content, "-o", "json", *flags, name=name).stdout)["problems"]
    return [(each["line"], each["severity"], each["field"]) for each in found]


def test_every_fault_of_every_file_is_listed():
    Path("broken.yaml").write_text("a: 1\n b: [")
    Path("nameless.yaml").write_text("# first\nkind: Pod\napiVersion: v1\n")
    result = validate(FAULTY, "broken.yaml", "missing.yaml", "nameless.yaml")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "f.yaml:7: error: spec.capability[nvidia.com/gpu]: 'lots' is not a quantity such as 2, 500m or 1.5Gi",
        "f.yaml:13: error: spec.minAvailable: job 'minAvailable' should not be greater than total replicas in tasks"
        " (9 > 1)",
        "f.yaml:24: error: spec.tasks[0].template.spec.containers[1].comand: unknown field; did you mean command?",
        "broken.yaml:2: error: mapping values are not allowed in this context",
        "missing.yaml: error: No such file or directory",
        "nameless.yaml:2: error: metadata.name: object 1 has no metadata.name",
        "Checked 2 objects: 6 errors.",
    ]


@pytest.mark.parametrize("form", FORMS)
def test_lines_are_right_however_the_file_is_saved(form):
    data = FORMS[form](FAULTY)
    lines = data.decode("utf-16" if "UTF-16" in form else "utf-8").splitlines()
    keys = ["nvidia.com/gpu", "minAvailable", "comand"]
    assert all(key in lines[line - 1] for key, (line, _, _) in zip(keys, problems(data), strict=True))


def test_a_fault_in_a_merged_mapping_is_at_its_anchor():
    text = FAULTY.replace("{name: a, image: a}", "&a {name: a, image: a, tty: 1}").replace("comand: [x]", "<<: *a")
    assert [line for line, _, field in problems(text) if field.endswith("tty")] == [21, 21]


@pytest.mark.parametrize("name", ["volcano-scheduler.conf", "anything.yaml"])
def test_a_configuration(name):
    assert problems(CONFIGURATION, name=name) == IN_CONFIGURATION


def test_a_configuration_in_a_config_map():
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  other: text\n  s.conf: |\n"
    text = head + "".join(f"    {line}\n" for line in CONFIGURATION.splitlines())
    assert problems(text) == [(line + 6, level, f"data[s.conf].{field}") for line, level, field in IN_CONFIGURATION]


CONFIGURATIONS = {
    "no actions": ("s.conf", "tiers: []", [(1, "error", "actions")]),
    "an empty file": ("s.conf", "", [(1, "error", "actions")]),
    "two documents": ("s.conf", "actions: allocate\n---\ntiers: []", [(3, "error", "")]),
    "tiers that are no list": ("s.conf", "actions: allocate\ntiers: {}", [(2, "error", "tiers")]),
    "usage without a source": (
        "s.conf",
        "actions: allocate\ntiers:\n- plugins: [{name: usage}]",
        [(2, "warning", "tiers")],
    ),
    "a source that cannot be asked": (
        "s.conf",
        "actions: allocate\nmetrics:\n  address: http://127.0.0.1:1\n  type: promethues",
        [(4, "warning", "metrics.type")],
    ),
    "the descheduler's, with a strategy that it lacks": (
        "policy.yaml",
        "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles:\n- plugins: {balance: {enabled: [X]}}",
        [(4, "error", "profiles[0]")],
    ),
    "the agent's, without its defaults": ("colocation-config", '{"nodesConfig": []}', [(1, "error", "")]),
    "plugins that conflict": (
        "s.conf",
        "actions: allocate\ntiers:\n- plugins: [{name: proportion}, {name: drf, enableHierarchy: true}]",
        [(2, "error", "tiers")],
    ),
    "the webhook's, of comments": ("volcano-admission.conf", "# nothing", []),
    "the webhook's, mistyped": ("a.yaml", "resourceGroups:\n- labels: []", [(2, "error", "resourceGroups[0].labels")]),
    "the webhook's, misspelt": (
        "a.yaml",
        "resourceGroups:\n- resourceGroup: a\n  lables: {}",
        [(3, "warning", "resourceGroups[0].lables")],
    ),
}


@pytest.mark.parametrize(("name", "text", "want"), CONFIGURATIONS.values(), ids=list(CONFIGURATIONS))
def test_configurations(name, text, want):
    assert problems(text, name=name) == want


def test_what_only_a_cluster_knows_is_noted():
    foreign = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "t"}}
    result = validate(yaml.safe_dump_all([job("j", task("w", 1), queue="lab"), foreign]))
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "Not in these files, so taken to exist: Queue lab.",
        "Not checked, since only a cluster knows the kind: Thing (example.com/v1).",
        "Checked 1 object: no faults.",
    ]


def test_files_are_judged_together():
    Path("queues.yaml").write_text(yaml.safe_dump_all([queue("child", parent="lab"), queue("lab"), queue("lab")]))
    found = problems(yaml.safe_dump(job("j", task("w", 1), queue="lab")), "queues.yaml")
    assert [each[1:] for each in found] == [("error", "spec.queue"), ("warning", "metadata.name")]


def test_what_kubectl_would_misread_is_a_warning_unless_strict():
    text = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n  labels: {tier: 1.10, other: '1'}"
    assert problems(text) == [(5, "warning", "metadata.labels.tier")]
    assert (validate(text).exit_code, validate(text, "--strict").exit_code) == (0, 1)


def test_another_namespace_is_an_error():
    text = yaml.safe_dump(job("j", task("w", 1), namespace="a"))
    assert [field for _, _, field in problems(text, "-n", "b")] == ["metadata.namespace"]


def test_escape_sequences_are_spelt_out():
    assert "\\x1b[2J: unknown field" in validate(json.dumps(queue("q") | {"\x1b[2J": 1})).stdout


def test_the_examples_and_the_charts_configurations_are_valid():
    files = [file for folder in ("examples", "charts/pumice/config") for file in (ROOT / folder).rglob("*")]
    results = {file: run("validate", "--strict", "-f", file) for file in files if file.suffix in (".yaml", ".conf")}
    assert len(results) > 30
    # The chart fills in the source of its metrics.
    assert "no metrics.type" in results.pop(ROOT / "charts/pumice/config/descheduler-policy.yaml").output
    assert {file: result.output for file, result in results.items() if result.exit_code} == {}


@needs_walkers
def test_walkers_gives_one_result_however_it_is_saved():
    room = {"cpu": 64, "memory": "256Gi", "nvidia.com/gpu": 8, "pods": 110}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}, "status": {"allocatable": room}}
    Path("node.json").write_text(json.dumps(node))
    for form, save in FORMS.items():
        assert validate(save(WALKERS.read_text())).output == "Checked 2 objects: no faults.\n", form
        pods = json.loads(run("simulate", "-f", "f.yaml", "-f", "node.json", "-o", "json").stdout)["pods"]
        assert {pod["name"]: pod["node"] for pod in pods} == {f"sampling-walker-{n}": "n0" for n in range(8)}, form


@pytest.mark.parametrize("command", ["apply", "validate", "simulate"])
@pytest.mark.parametrize(("write", "cause"), HOSTILE.values(), ids=list(HOSTILE))
def test_a_hostile_file_is_refused(command, write, cause):
    write(Path("f.yaml"))
    result = run(command, "-f", "f.yaml")
    assert result.exit_code == 1
    assert cause in result.output
