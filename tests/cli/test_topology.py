"""`pumice topology` and `pumice explain` on files, and `pumice validate` on what describes hardware."""

import json

import pytest
from click.testing import CliRunner

from pumice.api.kinds import CONFIG_MAP
from pumice_cli.commands import pumice
from pumice_cli.listings.snapshot import as_list
from pumice_insight.topology.chart import chart_of
from pumice_sandbox.builders import manifest, queue
from tests.insight.test_explain_hardware import CASES, cluster, flat
from tests.scheduler.ascend import npus
from tests.scheduler.dra import objects as dra
from tests.scheduler.eviction.arena import job
from tests.scheduler.network import switches
from tests.scheduler.network.switches import hard, hyper_node, trainer
from tests.scheduler.nvidia import rig
from tests.scheduler.world import node

LAB = cluster(
    switches.cluster([2, 2], [1]),
    node("stray", gpu=2, unschedulable=True),
    job("wide", 2, on=["r0-n0", "r1-n0"], gpu=8),
    job("small", 1, on=["r0-n1"], gpu=3),
    trainer("next", 2, hard(1)),
)


def run(*arguments, given):
    document = as_list(given) if not isinstance(given, list) else {"apiVersion": "v1", "kind": "List", "items": given}
    return CliRunner().invoke(pumice, [*arguments, "-"], input=json.dumps(document))


def test_the_tree_has_free_cards_and_each_job_at_its_lowest_switch():
    assert run("topology", "-f", given=LAB).output == (
        "NAME                   TIER      NODES       FREE GPU   JOBS\n"
        "(cluster)              -         6 (1 out)   21/42\n"
        "├─ s0                  2 spine   4           13/32      default/wide (2)\n"
        "│  ├─ r0               1 rack    2           5/16       default/small (1)\n"
        "│  └─ r1               1 rack    2           8/16\n"
        "├─ s1                  2 spine   1           8/8\n"
        "│  └─ r2               1 rack    1           8/8\n"
        "└─ (in no HyperNode)   -         1 (1 out)   0/2\n"
    )


def test_a_job_outside_the_tree_is_listed_there():
    lines = run("topology", "-f", given=cluster(switches.cluster([1], [1]), node("x"), job("j", 1, on=["x"]))).output
    assert [line[:20] for line in lines.splitlines() if "default/j" in line] == ["└─ (in no HyperNode)"]


def test_names_nodes_and_depth_choose_the_lines():
    def names(*flags):
        return [
            line.lstrip("│├└─ ").split()[0] for line in run("topology", *flags, "-f", given=LAB).output.splitlines()
        ]

    assert names("r0", "--nodes") == ["NAME", "r0", "r0-n0", "r0-n1"]
    assert names("--depth=1") == ["NAME", "(cluster)", "s0", "s1", "(in"]
    unknown = run("topology", "r9", "-f", given=LAB)
    assert (unknown.exit_code, unknown.output) == (1, "Error: there is no HyperNode named r9\n")


def test_json():
    data = json.loads(run("topology", "-o", "json", "-f", given=LAB).stdout)
    assert [each["name"] for each in data["outside"]] == ["stray"]
    rack = next(each for each in data["hyperNodes"] if each["name"] == "r0")
    assert (rack["parent"], rack["cards"]) == ("s0", {"GPU": {"total": 16, "free": 5}})
    assert rack["nodes"][0]["jobs"] == [{"kind": "PodGroup", "namespace": "default", "name": "wide", "pods": 1}]


CYCLE = [hyper_node("a", 1, children=["b"], tier_name="\x1b[2J"), hyper_node("b", 2, children=["a"])]


def test_a_cycle_is_marked_and_escapes_are_spelt_out():
    result = run("topology", "-f", given=CYCLE)
    assert "a [Cycle]   1 \\x1b[2J" in result.stdout
    assert "is in a cycle, a -> b -> a" in result.stderr


@pytest.mark.parametrize("command", [("topology", "-f"), ("explain", "p", "--snapshot")])
def test_a_malformed_file_gets_a_plain_error(command):
    result = run(*command, given=[{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": 3}])
    assert (result.exit_code, "malformed" in result.stderr) == (1, True), result.exception


@pytest.mark.parametrize("command", [("topology", "-f"), ("explain", "p", "--snapshot")])
def test_a_misspelt_kind_is_not_passed_over_in_silence(command):
    misspelt = hyper_node("a", 1, ["n"]) | {"kind": "Hypernode"}
    assert "the kind Hypernode of topology.volcano.sh/v1alpha1 is not known" in run(*command, given=[misspelt]).stderr


def test_a_terminal_without_unicode_gets_the_tree_in_ascii():
    given = json.dumps(hyper_node("a", 1, ["n"], tier_name="стойка"))
    result = CliRunner(charset="latin-1").invoke(pumice, ["topology", "-f", "-"], input=given)
    assert (result.exit_code, "`- a" in result.stdout, "\\u0441" in result.stdout) == (0, True, True), result.exception


def test_a_node_that_states_no_capacity_has_its_chips():
    (machine := npus.mind_node("n0", 4))["status"].pop("capacity")
    assert chart_of(cluster(machine)).top.cards == {"NPU": (4, 4)}


def test_explain_reads_a_snapshot():
    assert json.loads(run("explain", "next", "-o", "json", "--snapshot", given=LAB).stdout)["cause"] == "topology-full"


@pytest.mark.parametrize("name", ["topology-full", "cards-full", "device-config", "devices-taken", "numa-full"])
def test_what_waits_in_a_cluster_waits_in_a_simulation_of_its_snapshot(name):
    config, objects, _, _ = CASES[name]
    (result,) = json.loads(run("simulate", "-o", "json", "-f", given=cluster(*objects, config=config)).stdout)["runs"]
    assert [each["name"] for each in result["jobs"] if each["started"] is None] == ["j"]


def allocated(claim, device):
    result = {"request": "r0", "driver": dra.DRIVER, "pool": "n0", "device": device}
    return claim | {"status": {"allocation": {"devices": {"results": [result]}}}}


def holding(name, value):
    return job("j", 1, on=["n0"], annotations={name: value})


CARDS = {
    "vGPU": (
        [rig.vgpu_node("n0", *map(rig.card, "ab"), rig.card("c", healthy="false")), holding(rig.IDS, "a,NVIDIA,1,0:")],
        {"GPU": (3, 1)},
    ),
    "numbered": ([rig.numbered_node("n0", 4, 4000, "3"), holding(rig.INDEX, "0,1")], {"GPU": (4, 1)}),
    "HAMi": (
        [npus.hami_node("n0", *map(npus.card, "ab")), holding("hami.io/Ascend910B2-devices-allocated", "a,W,8,0:;")],
        {"NPU": (2, 1)},
    ),
    "MindCluster": ([npus.mind_node("n0", 4), holding(npus.CORES, "2-vir01")], {"NPU": (4, 3)}),
    "MindCluster, with a faulty chip": (
        [npus.mind_node("n0", 4), npus.inventory(n0=npus.device_list(4, [0])), holding(npus.CORES, "2-vir01")],
        {"NPU": (4, 2)},
    ),
    "MindCluster, set apart": (
        [npus.mind_node("n0", 4), npus.inventory(n0=npus.device_list(4)), npus.health(n0="PreSeparate")],
        {"NPU": (4, 0)},
    ),
    "MindCluster, not listed": ([npus.mind_node("n0", 4), npus.inventory(n1=npus.device_list(4))], {"NPU": (4, 0)}),
    "claims": ([node("n0"), dra.resource_slice("n0", 3), allocated(dra.claim("c"), "gpu-1")], {"GPU": (3, 2)}),
}


@pytest.mark.parametrize(("objects", "want"), CARDS.values(), ids=list(CARDS))
def test_shared_cards_count_as_cards_and_are_free_only_when_whole(objects, want):
    assert chart_of(cluster(*objects)).top.cards == want


def config_map(key, text):
    return manifest(CONFIG_MAP, "c", data={key: text})


@pytest.mark.parametrize(
    ("objects", "says"),
    [
        (
            queue("q", annotations={"volcano.sh/card.quota": "A=1"}),
            "error: metadata.annotations[volcano.sh/card.quota]",
        ),
        (dra.template("t", dra.ask(1, "1 +")), "error: spec.spec.devices.requests[0].exactly.selectors[0].cel"),
        (config_map("device-config.yaml", "vnpus: 3"), "error: data[device-config.yaml]"),
        (config_map("sharding.yaml", "schedulerConfigs: []"), "error: data[sharding.yaml]"),
        (config_map("volcano-controller.conf", "networkTopologyDiscovery: [{source: x, enabled: true}]"), "warning: "),
        ([hyper_node(name, 1, children=["c"]) for name in "ab"] + [hyper_node("c", 0, ["n"])], "two parents"),
    ],
)
def test_validate_finds_what_the_services_could_not_use(objects, says):
    assert says in run("validate", "-f", given=flat(objects)).output


def test_validate_does_not_take_the_controllers_file_for_the_schedulers(tmp_path):
    (file := tmp_path / "volcano-controller.conf").write_text(
        "networkTopologyDiscovery: [{source: label, enabled: true}]"
    )
    assert CliRunner().invoke(pumice, ["validate", "--strict", "-f", str(file)]).exit_code == 0
