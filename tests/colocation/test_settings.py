from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pumice.api import keys
from pumice.api.colocation_blocks import Blocks
from pumice.api.colocation_config_map import CONFIG_MAP_KEY, AgentConfig, ConfigError, default_config_text, read_config
from pumice.api.colocation_merge import Layer, honoured_namespaces, merge
from pumice.api.colocation_qos import qos_level
from pumice.api.schema import structural_schema
from tests.colocation.builders import config, cpu_marks, for_pool, layer

HIGH, LOW = "volcano.sh/evicting-cpu-high-watermark", "volcano.sh/evicting-cpu-low-watermark"
OLDER_HIGH = "volcano.sh/oversubscription-evicting-cpu-high-watermark"


def merged(stated=None, objects=(), labels=None, annotations=None):
    return merge(stated or AgentConfig(), objects, {"default"}, labels or {"pool": "a"}, annotations or {})


@pytest.mark.parametrize(
    ("name", "want"),
    {"LC": (2, 0, False), "HLS": (2, 0, False), "LS": (1, 0, True), "be": (0, 0, True), "BE": (-1, -1, True)}.items(),
)
def test_qos_levels(name, want):
    level = qos_level({keys.QOS_LEVEL: name})
    assert (level.cpu, level.memory, level.batch_resources_enforced, level.offline) == (*want, name == "BE")


def test_the_schema_has_no_defaults_and_the_written_config_map_has_all():
    assert "'default':" not in str(structural_schema(Blocks))
    written = read_config({CONFIG_MAP_KEY: default_config_text()})
    assert (merged(written).settings, written.warnings) == (Blocks(), ())


SAVED = {
    "a byte order mark and Windows line ends": '\ufeff{\r\n"globalConfig": {"cpuQosConfig": {"enable": true}}}\r\n',
    "tabs": '{\n\t"globalConfig": {\n\t\t"cpuQosConfig": {"enable": true}}}',
    "a trailing comma": '{"globalConfig": {"cpuQosConfig": {"enable": true,},}}',
    "YAML": "globalConfig:\n  cpuQosConfig: {enable: true}\n",
    "another case": '{"GlobalConfig": {"cpuQoSConfig": {"Enable": true}}}',
    "nulls": '{"globalConfig": {"cpuQosConfig": {"enable": true}, "evictingConfig": null}, "nodesConfig": null}',
    "Volcano's nodeLabelConfig": '{"globalConfig": {"cpuQosConfig": {"enable": true}, "nodeLabelConfig": {"a": 1}}}',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=list(SAVED))
def test_the_config_map_as_people_save_it(text):
    assert read_config({CONFIG_MAP_KEY: text}) == AgentConfig({("cpuQosConfig", "enable"): True})


UNUSABLE = {
    "": "one JSON object",
    "[]": "one JSON object",
    "{}": "has no globalConfig",
    '{"globalConfig": {': "line ",
    '{"globalConfig": []}': "globalConfig must be an object",
    '{"globalConfig": {"cpuQosConfig": {"enable": 7}}}': "globalConfig.cpuQosConfig.enable must be true or false",
    '{"globalConfig": {"evictingConfig": {"evictingCPUHighWatermark": "80%"}}}': "Watermark must be a whole number",
    '{"globalConfig": {}, "nodesConfig": [{"selector": {"pool": "a"}}]}': r"\[0\].selector.pool is not a field",
    '{"globalConfig": {}, "nodesConfig": [{"selector": {"matchExpressions": [{"operator": "Is"}]}}]}': "not one of In",
    '{"globalConfig": {}, "nodesConfig": [' + "{}," * 1000 + "{}]}": "the limit is 1000",
}


@pytest.mark.parametrize(("text", "cause"), UNUSABLE.items(), ids=range(len(UNUSABLE)))
def test_an_unusable_config_map_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConfigError, match=cause):
        read_config({CONFIG_MAP_KEY: text})


def test_what_has_no_effect_is_named():
    assert config({"evictionConfig": {}}, cpu_marks(50)).warnings == (
        "globalConfig.evictionConfig is unknown and has no effect; did you mean evictingConfig?",
        "nodesConfig[0] has no selector, so it matches no node",
    )


ORDER = {
    "defaults": ({}, (80, 30)),
    "globalConfig, per field": ({"stated": config(cpu_marks(70))}, (70, 30)),
    "an object over globalConfig": (
        {"stated": config(cpu_marks(70, 20)), "objects": [layer("a", **cpu_marks(60))]},
        (60, 20),
    ),
    "a default that is spelled out counts": (
        {"stated": config(cpu_marks(70)), "objects": [layer("a", **cpu_marks(80))]},
        (80, 30),
    ),
    "the newer object": ({"objects": [layer("a", 2, **cpu_marks(50)), layer("b", 1, **cpu_marks(60, 10))]}, (50, 10)),
    "no object from another namespace": ({"objects": [layer("a", 0, "team", **cpu_marks(50))]}, (80, 30)),
    "only the last matching entry, over the objects": (
        {
            "stated": config({}, for_pool("a", **cpu_marks(low=5)), for_pool("a", **cpu_marks(40)), for_pool("b")),
            "objects": [layer("a", **cpu_marks(60))],
        },
        (40, 30),
    ),
    "two objects that are valid only together": (
        {"objects": [layer("a", 1, **cpu_marks(20)), layer("b", 2, **cpu_marks(low=10))]},
        (20, 10),
    ),
    "low may equal high": ({"stated": config(cpu_marks(30))}, (30, 30)),
    "one annotation resets the other marks": (
        {"stated": config(cpu_marks(70, 20)), "annotations": {HIGH: "90"}},
        (90, 30),
    ),
    "the older annotation": ({"annotations": {OLDER_HIGH: "55"}}, (55, 30)),
    "the newer annotation over the older": ({"annotations": {HIGH: "65", OLDER_HIGH: "55"}}, (65, 30)),
}


@pytest.mark.parametrize(("inputs", "want"), ORDER.values(), ids=list(ORDER))
def test_the_order_of_the_layers(inputs, want):
    result = merged(**inputs)
    assert (result.settings.evicting_config.cpu_high, result.settings.evicting_config.cpu_low) == want
    assert (result.rejected, result.warnings) == ({}, ())


@pytest.mark.parametrize(
    "annotations", [{HIGH: "many"}, {HIGH: "0"}, {HIGH: "50", LOW: "50"}, {"volcano.sh/oversubscription-types": "gpu"}]
)
def test_a_bad_annotation_is_passed_over_with_a_warning(annotations):
    result = merged(config(cpu_marks(70)), annotations=annotations)
    assert (result.settings, len(result.warnings)) == (merged(config(cpu_marks(70))).settings, 1)


def test_an_annotation_chooses_what_is_oversold():
    result = merged(annotations={"volcano.sh/oversubscription-types": "memory"})
    assert result.settings.over_subscription_config.types == {"memory"}


INVALID = {
    "must be at least 1": cpu_marks(low=0),
    "(90) is above evictingCPUHighWatermark (80)": cpu_marks(low=90),
    "only cpu and memory": {"overSubscriptionConfig": {"overSubscriptionTypes": "cpu, memory"}},
    "must be at most 100": {"cpuThrottlingConfig": {"cpuThrottlingThreshold": 101}},
    "(50) is above offlineHighBandwidthPercent (40)": {"networkQosConfig": {"offlineLowBandwidthPercent": 50}},
}


@pytest.mark.parametrize(("cause", "blocks"), INVALID.items(), ids=list(INVALID))
def test_an_invalid_config_map_gives_no_settings_and_an_invalid_object_is_left_out_alone(cause, blocks):
    result = merged(config(blocks))
    assert result.settings is None
    assert cause in result.fault
    bad = layer("bad", 1, cpuQosConfig={"enable": True}, **blocks)
    result = merged(objects=[bad, layer("good", 2, cpuBurstConfig={"enable": True})])
    assert result.settings == Blocks(cpu_burst_config={"enable": True})
    assert cause in result.rejected[bad.key]


@given(st.lists(st.tuples(*[st.none() | st.integers(0, 100)] * 2), max_size=6))
def test_no_objects_can_spoil_a_valid_config_map(marks):
    objects = [layer(f"o{second}", second, **cpu_marks(*pair)) for second, pair in enumerate(marks)]
    result = merged(objects=objects)
    assert 0 < result.settings.evicting_config.cpu_low <= result.settings.evicting_config.cpu_high
    kept = merged(objects=[each for each in reversed(objects) if each.key not in result.rejected])
    assert (kept.settings, kept.rejected) == (result.settings, {})


def test_the_example_throttles_before_it_evicts():
    example = yaml.safe_load((Path(__file__).parents[2] / "examples/colocation/configuration.yaml").read_text())
    settings = merged(objects=[Layer.of(example)]).settings
    assert settings.cpu_throttling_config.enable
    assert settings.cpu_throttling_config.cpu_throttling_threshold < settings.evicting_config.cpu_high


def test_the_labels_and_the_namespaces():
    for labels, want in (
        ({keys.COLOCATION: "false"}, (False, False)),
        ({keys.COLOCATION: "true"}, (True, False)),
        ({keys.OVERSUBSCRIPTION: "true"}, (True, True)),
    ):
        result = merged(labels=labels)
        assert (result.qos_allowed, result.oversubscription_allowed) == want
    assert honoured_namespaces("", "home") == {"home", "default"}
    assert honoured_namespaces("a, b", "home") == {"a", "b"}
    assert merge(AgentConfig(), [layer("a", 0, "any", **cpu_marks(50))], {"*"}, {}, {}).origins
