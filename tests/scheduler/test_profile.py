"""What a scheduler shows of itself on the root Queue."""

import pytest

from pumice.api.objects import Key
from pumice_scheduler.engine.configuration import DEFAULT, parse_configuration
from pumice_scheduler.engine.facts.shards import Sharding
from pumice_scheduler.engine.promises import GateSettings
from pumice_scheduler.engine.storage.inputs import StorageSettings
from pumice_scheduler.shell.caches import Scope
from pumice_scheduler.shell.profile import Profile, annotation_name, encode, shown_profile

WITH_ARGUMENTS = b"""
actions: enqueue, allocate
tiers: [{plugins: [{name: gang, enablePreemptable: false}, {name: binpack, arguments: {binpack.weight: "5"}}]}]
configurations: [{name: enqueue, arguments: {overcommit-factor: 1.5}}]
"""
FIRST_FORMAT = (
    '{"version":1,"schedulerNames":["volcano"],"defaultQueue":"lab","nodeSelector":[["pool","gpu"]],'
    '"priorityClass":true,"queueGateTimeout":null,"csiStorage":false,"ignoredProvisioners":[],'
    '"configuration":{"actions":"allocate","tiers":[]}}'
)


def root(*texts):
    return {"metadata": {"annotations": {f"pumice.io/scheduler.{index}": text for index, text in enumerate(texts)}}}


def named(*names):
    return encode(Profile(scope=Scope(names, "default", ())), parse_configuration(DEFAULT))


@pytest.mark.parametrize("file", [DEFAULT, WITH_ARGUMENTS], ids=["default", "with arguments"])
def test_a_profile_comes_back_whole(file):
    scope, storage = Scope(("volcano", "b"), "lab", (("pool", "gpu"),)), StorageSettings(True, frozenset({"x"}))
    shown = shown_profile(
        root(encode(Profile(file, scope, False, GateSettings(60), storage), parse_configuration(file)))
    )
    assert shown == Profile(shown.configuration, scope, False, GateSettings(60), storage)
    assert parse_configuration(shown.configuration) == parse_configuration(file)


@pytest.mark.parametrize("is_hard", [True, False])
def test_the_shard_is_shown(is_hard):
    sharding = Sharding(Key("", "batch"), is_hard, ("volcano",))
    assert shown_profile(root(encode(Profile(sharding=sharding), parse_configuration(DEFAULT)))).sharding == sharding


def test_the_first_format_is_read():
    assert shown_profile(root(FIRST_FORMAT)).scope == Scope(("volcano",), "lab", (("pool", "gpu"),))


def test_credentials_are_not_shown():
    file = b"""
actions: allocate  # hunter2
metrics: {elasticsearch.password: hunter2}
tiers:
- plugins:
  - {name: gang, arguments: {url: "https://ada:hunter2@host:1/path?key=hunter2", more: [{bearerToken: hunter2}]}}
"""
    text = encode(Profile(), parse_configuration(file))
    assert "hunter2" not in text
    assert '"https://host:1/path"' in text


@pytest.mark.parametrize(
    "text", ["", "[]", "7", "{}", FIRST_FORMAT.replace(":1,", ":2,"), FIRST_FORMAT.replace("allocate", "unheard-of")]
)
def test_what_cannot_be_run_is_no_profile(text):
    assert shown_profile(root(text)) is None


@pytest.mark.parametrize(
    ("shown", "asked", "want"),
    [("a volcano", None, "volcano"), ("a b", None, "a"), ("a b", "b", "b"), ("a volcano", "c", None)],
)
def test_which_of_several_schedulers_is_meant(shown, asked, want):
    profile = shown_profile(root(*map(named, shown.split())), asked)
    assert (profile and profile.scope.scheduler_names[0]) == want


@pytest.mark.parametrize("name", ["x" * 63, "a/b", "trailing-"])
def test_any_name_gives_a_valid_annotation(name):
    suffix = annotation_name(Scope((name,), "default", ())).removeprefix("pumice.io/scheduler.")
    assert suffix.isalnum()
    assert len(suffix) == 16


def test_a_feature_gate_that_switches_claims_off_is_shown():
    assert not shown_profile(root(encode(Profile(claims=False), parse_configuration(DEFAULT)))).claims
