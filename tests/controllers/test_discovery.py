import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pumice.api.objects import Key
from pumice_controllers.discovery.fabric import discover_roce, discover_ufm, group_by_switches
from pumice_controllers.discovery.labels import discover_labels
from pumice_controllers.discovery.plan import Domain, Finding, free_name, labels_of, make_plan
from pumice_controllers.discovery.settings import (
    Hierarchy,
    LabelSettings,
    RoceSettings,
    UfmSettings,
    parse_configuration,
)
from pumice_controllers.hypernode.views import hyper_node_view
from pumice_controllers.lldp.record import Neighbor, format_record
from pumice_controllers.nodes import NodeView

EXAMPLE = Path(__file__).parents[2] / "examples/hardware/discovery.yaml"
RACK, SPINE = "volcano.sh/hypernode", "volcano.sh/hypercluster"
LOGIN = {"secretRef": {"name": "login"}}


def parse(*entries):
    return parse_configuration(json.dumps({"networkTopologyDiscovery": [{"enabled": True} | e for e in entries]}), "ns")


def ufm(endpoint, **more):
    return {"source": "ufm", "credentials": LOGIN, "config": {"endpoint": endpoint}} | more


def types(**labels):
    listed = {name: [{"nodeLabel": each} for each in text.split()] for name, text in labels.items()}
    return {"source": "label", "config": {"networkTopologyTypes": listed}}


def store(source, *domains):
    raws = ({"metadata": {"name": d.name, "labels": labels_of(source, d)}, "spec": d.spec} for d in domains)
    return {view.name: view for view in map(hyper_node_view, raws)}


def members(finding):
    return {domain.name: sorted(domain.members) for domain in finding.domains}


def by_value(finding):
    values = {domain.name: domain.labels[domain.tier_name] for domain in finding.domains}
    return {values[name]: sorted(values.get(each, each) for each in held) for name, held in members(finding).items()}


def test_the_example_with_every_source_enabled():
    text = yaml.safe_load(EXAMPLE.read_bytes())["data"]["volcano-controller.conf"].replace("false", "true")
    configuration = parse_configuration(text, "ns")

    assert configuration.faults == []
    assert configuration.sources == {
        "label": LabelSettings((Hierarchy("fabric", ("example.com/rack", "example.com/spine")),)),
        "ufm": UfmSettings("https://ufm.example:8080", Key("ns", "ufm-login"), 600),
        "roce": RoceSettings(("ens*",)),
    }


def test_labels_are_the_source_unless_sources_are_listed():
    assert parse_configuration("# nothing", "ns").sources == {"label": LabelSettings(implicit=True)}
    assert parse({"source": "label", "config": None}).sources == {"label": LabelSettings()}
    assert parse().sources == parse({"source": "label", "enabled": False}).sources == {}


FAULTS = {
    "an unknown source": ({"source": "nvlink"}, "there is no source 'nvlink'"),
    "no endpoint": (ufm(None), "config.endpoint: Field required"),
    "another protocol": (ufm("ftp://ufm"), "must be an address such as"),
    "a bad port": (ufm("ufm:port"), "must be an address such as"),
    "a password in the address": (ufm("https://admin:hunter2@ufm"), "must hold no credentials"),
    "a password in the text": (ufm("ufm", credentials={"password": "hunter2"}), "credentials.secretRef.name must"),
    "an interval without a unit": (ufm("ufm", interval=10), "interval: must be a duration with a unit"),
    "a text for a list": ({"source": "label", "config": {"networkTopologyTypes": {"t": "a"}}}, "t: must be a list"),
    "a long type": (types(**{"x" * 21: "a b"}), "the limit is 20"),
    "a repeated label": (types(t="a a b"), "lists a label twice"),
    "only the node's label": (types(t="a"), "two labels or more"),
    "a type that gives no name": (types(**{"t.": "a b"}), "a dot in its name"),
}


@pytest.mark.parametrize(("entry", "cause"), FAULTS.values(), ids=list(FAULTS))
def test_a_faulty_source_is_named_and_stops_no_other(entry, cause):
    configuration = parse(entry, {"source": "roce"})

    assert list(configuration.sources) == ["roce"]
    assert cause in str(configuration.faults)
    assert "hunter2" not in str(configuration.faults)


def test_the_first_entry_of_a_source_counts_and_what_has_no_effect_is_named():
    configuration = parse(ufm("one//", intervall="1s"), ufm("two"))

    assert configuration.sources == {"ufm": UfmSettings("https://one", Key("ns", "login"), 3600)}
    assert configuration.faults == [
        "networkTopologyDiscovery[0]: intervall is unknown and has no effect",
        "networkTopologyDiscovery[1]: an earlier entry enables ufm, so this one has no effect",
    ]


NODES = [
    NodeView("n0", {RACK: "r0", SPINE: "s"}),
    NodeView("n1", {RACK: "r1", SPINE: "s"}),
    NodeView("no-spine", {RACK: "r2"}),
    NodeView("no-rack", {SPINE: "other", "board": "b"}),
]


def test_each_node_is_followed_up_to_its_first_missing_label():
    finding = discover_labels(parse(types(Big_GPU=f"{SPINE} {RACK} host")).sources["label"], NODES, {})

    assert by_value(finding) == {"r0": ["n0"], "r1": ["n1"], "r2": ["no-spine"], "s": ["r0", "r1"]}
    for domain in finding.domains:
        assert re.fullmatch(f"hypernode-big-gpu-tier{domain.tier}-[a-z0-9]{{5}}", domain.name)
        assert domain.tier_name == (RACK, SPINE)[domain.tier - 1]
    assert make_plan("label", finding, store("label", *finding.domains)) == ([], [], [])


def test_types_that_share_a_label_share_its_hypernode():
    settings = parse(types(a=f"{SPINE} {RACK} host", b=f"{SPINE} board host")).sources["label"]
    nodes = [NODES[0], NodeView("n9", {SPINE: "s", "board": "b"})]

    assert by_value(discover_labels(settings, nodes, {})) == {"r0": ["n0"], "b": ["n9"], "s": ["b", "r0"]}


def test_names_are_kept_and_so_are_the_hypernodes_of_a_mistyped_type():
    old = [
        Domain(f"hypernode-{kind}-tier1-volca", 1, frozenset(["gone"]), RACK, {RACK: "r0"})
        for kind in ("good", "typo", "dropped")
    ]
    stored = store("label", *old)
    settings = parse(types(good=f"{RACK} host", typo="a a")).sources["label"]
    plan = make_plan("label", discover_labels(settings, NODES[:1], stored), stored)

    assert ([domain.name for domain in plan.writes], plan.deletions) == ([old[0].name], [old[2].name])


TYPOS = {
    "in the list": ("networkTopologyDiscovery", "networktopologyDiscovery"),
    "in the source": ("label", "labels"),
    "in enabled": ("enabled", "enable"),
    "in config": ("config", "configs"),
    "in the types": ("networkTopologyTypes", "networkTopologyType"),
    "in a level": ("nodeLabel", "nodelabel"),
}


@pytest.mark.parametrize(("right", "wrong"), TYPOS.values(), ids=list(TYPOS))
def test_no_misspelt_word_of_the_file_wipes_the_topology(right, wrong):
    text = json.dumps({"networkTopologyDiscovery": [{"enabled": True} | types(fabric=f"{SPINE} {RACK} host")]})
    stored = store("label", *discover_labels(parse_configuration(text, "ns").sources["label"], NODES, {}).domains)
    configuration = parse_configuration(text.replace(f'"{right}"', f'"{wrong}"'), "ns")

    assert configuration.faults
    for settings in configuration.sources.values():
        assert make_plan("label", discover_labels(settings, NODES, stored), stored) == ([], [], [])


def test_unasked_discovery_gives_way_to_all_other_hypernodes():
    stored = store("", Domain("mine", 1, frozenset(["n0"])))
    stored |= store("label", Domain("hypernode-earlier-tier1-abcde", 1, frozenset(["no-spine"])))
    finding = discover_labels(LabelSettings(implicit=True), NODES, stored)

    assert by_value(finding) == {"r1": ["n1"], "s": ["r1"]}
    assert make_plan("label", finding, stored).deletions == []


def test_a_source_touches_only_its_own_hypernodes():
    wanted = [Domain("top", 2, frozenset(["new"])), *(Domain(n, 1, frozenset(["n0"])) for n in ("new", "theirs"))]
    stored = store("", wanted[2]) | store("ufm", Domain("old", 1, frozenset(["n0"])))

    assert make_plan("ufm", Finding(wanted), stored) == ([wanted[1], wanted[0]], ["old"], ["theirs"])
    assert make_plan("ufm", Finding(None), stored) == ([], [], [])
    assert free_name("p-", ["a"], {first := free_name("p-", ["a"], ())}) != first


def test_groups_are_the_connected_parts_of_random_cabling():
    for seed in range(100):
        dice = random.Random(seed)
        cables = [(f"n{dice.randrange(12)}", f"s{dice.randrange(12)}") for _ in range(dice.randrange(16))]
        parts = []
        for cable in map(set, cables):
            parts = [*(p for p in parts if not p & cable), cable.union(*(p for p in parts if p & cable))]
        parts.sort(key=lambda part: min(name for name in part if name[0] == "s"))
        assert [group.nodes | group.switches for group in group_by_switches(cables)] == parts, seed


def test_ufms_computers_are_grouped_and_misnamed_ones_left_out():
    cables = [("N0", "b"), ("n0", "c"), ("n1", "c"), ("n2", "a"), ("MT4123 ConnectX6", "a"), ("unplugged", None)]
    ports = [{"description": "Computer IB Port", "system_name": h, "peer_node_name": s} for h, s in cables]
    finding = discover_ufm([*ports, {"description": "Switch IB Port", "system_name": "a", "peer_node_name": "b"}, {}])

    assert members(finding) == {"leaf-hn-0": ["n2"], "leaf-hn-1": ["n0", "n1"], "spine-hn": ["leaf-hn-0", "leaf-hn-1"]}
    assert "ConnectX6" in finding.faults[0]


def cabled(name, **switches):
    return NodeView(name, {}, neighbors=format_record(Neighbor(i, *s.split("/")) for i, s in switches.items()))


def test_the_rails_of_a_rack_form_one_leaf_and_the_management_network_can_be_left_out():
    nodes = [
        cabled("n0", eno1="m/oob", ens0="AA/Leaf_1", ens1="bb/Leaf_2"),
        cabled("n1", eno1="m/oob", ens1="BB/Leaf_2"),
        cabled("n2", eno1="m/oob", ens0="cc:dd"),
        NodeView("broken", {}, neighbors='[{"chassisId": 1}]'),
        NodeView("bare", {}),
    ]
    finding = discover_roce(RoceSettings(("ens*",)), nodes)

    assert members(finding) == {
        "roce-leaf-leaf-1": ["n0", "n1"],
        "roce-leaf-cc-dd": ["n2"],
        "roce-spine": ["roce-leaf-cc-dd", "roce-leaf-leaf-1"],
    }
    assert "is ignored on broken" in finding.faults[0]
    assert len(discover_roce(RoceSettings(), nodes).domains) == 2
    assert discover_roce(RoceSettings(("ib*",)), nodes).domains is None


def test_switches_with_one_default_name_stay_apart():
    finding = discover_roce(RoceSettings(), [cabled("n0", e="aa/sonic"), cabled("n1", e="bb/sonic")])
    assert sorted(held for name, held in members(finding).items() if "leaf" in name) == [["n0"], ["n1"]]


def test_the_controllers_start_without_the_libraries_of_discovery():
    script = "import sys, pumice_controllers.main; print(sorted({'aiohttp', 're2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
