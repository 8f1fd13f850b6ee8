import codecs
import json

import pytest
import yaml

from pumice.runtime.errors import StartupError
from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.configuration import DEFAULT, MAX_BYTES, parse_configuration
from pumice_scheduler.engine.state import State
from pumice_scheduler.main import node_labels, scheduler_flags


def load(text):
    return assemble(parse_configuration(text.encode()), State())


def with_plugin(entry):
    return f"actions: allocate\ntiers:\n- plugins:\n  - {entry}\n"


def test_the_default_has_nothing_to_remark_on():
    assembly = load(DEFAULT.decode())
    assert [name for name, _ in assembly.actions] == ["reservation", "enqueue", "queue-gates", "allocate", "backfill"]
    assert {"gang", "predicates", "reservation"} <= {member.name for member in assembly.policy.members}
    assert not assembly.remarks


AS_SAVED = {
    "CRLF": DEFAULT.replace(b"\n", b"\r\n"),
    "BOM": codecs.BOM_UTF8 + DEFAULT,
    "UTF-16": DEFAULT.decode().encode("utf-16"),
    "empty documents": b"---\n# nothing\n---" + DEFAULT + b"---\n",
    "JSON": json.dumps(yaml.safe_load(DEFAULT), indent="\t").encode(),
    "quoted booleans": DEFAULT.replace(b"false", b'"False"'),
    "YAML 1.1 booleans": DEFAULT.replace(b"false", b"no"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=list(AS_SAVED))
def test_a_file_as_people_save_it(content):
    assert parse_configuration(content) == parse_configuration(DEFAULT)


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
INVALID = {
    "a misspelt action": ("actions: enqueue, alocate", "unknown action 'alocate' (did you mean allocate?)"),
    "an empty action": ("actions: enqueue,, allocate", "empty name"),
    "no actions": ("tiers: []", "actions must be one comma-separated string"),
    "an empty file": ("", "one YAML document, not 0"),
    "broken YAML": ("actions: allocate\ntiers: [", "line 3"),
    "tiers as a mapping": ("actions: allocate\ntiers: {plugins: []}", "tiers must be a list"),
    "a plugin as a bare word": (with_plugin("gang"), "tiers[0].plugins[0] must be a mapping"),
    "a switch that is no boolean": (with_plugin("{name: gang, enableJobOrder: maybe}"), "gang: enableJobOrder must be"),
    "an argument of the wrong type": (
        with_plugin("{name: binpack, arguments: {binpack.weight: heavy}}"),
        "binpack: binpack.weight must be a whole number, not 'heavy'",
    ),
    "a duration without a unit": (
        "actions: allocate\nconfigurations: [{name: allocate, arguments: {mendTimeout: 5}}]",
        "allocate: mendTimeout must be a duration",
    ),
    "two plugins that decide shares, in different tiers": (
        "actions: allocate\ntiers: [{plugins: [{name: drf, enableHierarchy: true}]}, {plugins: [{name: proportion}]}]",
        "proportion conflicts with drf",
    ),
    "too large": ("#" * (MAX_BYTES + 1), "larger than"),
    "too deep": ("actions: " + "[" * 5000, "nest"),
    "too many actions": ("actions: " + "allocate," * 200 + "allocate", "at most 100"),
    "an alias bomb": (ALIAS_BOMB, "aliases expand"),
}


@pytest.mark.parametrize(("text", "cause"), INVALID.values(), ids=list(INVALID))
def test_an_invalid_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConfigurationError) as refusal:
        load(text)
    assert cause in str(refusal.value)


REMARKS = {
    "a misspelt plugin": (with_plugin("name: gnag"), "unknown plugin 'gnag' is skipped (did you mean gang?)"),
    "a misspelt argument": (
        with_plugin("{name: binpack, arguments: {binpack.wieght: 2}}"),
        "binpack.wieght is unknown",
    ),
    "a misspelt switch": (with_plugin("{name: gang, enabledJobOrder: false}"), "gang: enabledJobOrder is unknown"),
    "a hierarchy that nobody reads": (with_plugin("{name: gang, enableHierarchy: true}"), "has no effect"),
    "an unknown key": ("actions: allocate\nmetric: {type: prometheus}", "the key metric has no effect"),
    "arguments for an action that does not run": (
        "actions: allocate\nconfigurations: [{name: backfill}]",
        "backfill is not among the actions",
    ),
}


@pytest.mark.parametrize(("text", "remark"), REMARKS.values(), ids=list(REMARKS))
def test_what_has_no_effect_is_remarked_on(text, remark):
    [only] = load(text).remarks
    assert remark in only


def test_the_first_entry_for_an_action_counts():
    text = (
        b"actions: allocate\nconfigurations: [{name: allocate, arguments: {a: 1}}, {name: allocate, arguments: {a: 2}}]"
    )
    assert parse_configuration(text).actions[0].arguments == {"a": 1}


@pytest.mark.parametrize("given", [5, "5", 5.0, " 5 "])
def test_a_number_may_be_quoted(given):
    assert Arguments("plugin", {"weight": given}).integer("weight", 1) == 5


@pytest.mark.parametrize("given", [5.5, True, [5], "nan", 10**30])
def test_what_is_no_whole_number(given):
    with pytest.raises(ConfigurationError, match="plugin: weight must be a whole number"):
        Arguments("plugin", {"weight": given}).integer("weight", 1)


def test_the_arguments_of_volcanos_chart_are_accepted():
    chart = (
        "--logtostderr --scheduler-conf=/volcano.scheduler/volcano-scheduler.conf --enable-healthz=true "
        "--enable-metrics=true --leader-elect=false --kube-api-qps=2000 --kube-api-burst=2000 --schedule-period=1s "
        "--node-worker-threads=20 -v=3 2>&1"
    )
    flags = scheduler_flags()
    options = flags.parse(chart.split())
    assert (options.leader_elect, options.kube_api_qps, options.scheduler_name) == (False, 2000, ["volcano"])
    assert set(flags.without_effect) == {"--logtostderr", "--node-worker-threads"}


def test_node_selectors():
    assert node_labels(["pool:a, pool:b", "gpu:"]) == [("pool", "a"), ("pool", "b"), ("gpu", "")]
    with pytest.raises(StartupError, match="KEY:VALUE"):
        node_labels(["pool=a"])
