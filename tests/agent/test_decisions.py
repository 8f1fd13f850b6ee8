import random

import pytest

from pumice.api.colocation_blocks import Blocks, CpuThrottling, Evicting
from pumice.api.eviction import preemption_cause
from pumice.runtime.errors import StartupError
from pumice_agent.decisions.offer import Offer, weighted_mean
from pumice_agent.decisions.pressure import Signal, Watermarks, victims
from pumice_agent.decisions.throttle import next_budget
from pumice_agent.features import Feature, parse_features, switched_on
from pumice_agent.main import agent_flags
from pumice_agent.node_patches import Outlook, condition, status_patch
from pumice_agent.options import Options, health_address
from pumice_agent.views import Verdict, node_view
from tests.agent.rig import BATCH, container, pod, view


def test_the_newest_of_ten_samples_weighs_512_times_the_oldest():
    assert [weighted_mean(each) for each in ([1023, *[0] * 9], [*[0] * 9, 1023], [7], [0, 3])] == [1, 512, 7, 2]


def test_the_offer_is_advertised_when_it_moves_by_a_tenth_and_at_every_sixth_report():
    offer, seen = Offer(100), []
    for used in (0, 50, 50, 50, 50, 50, 900):
        offer.observe({"cpu": used, "memory": 2000}, {"cpu": 1000, "memory": 1000}, ("cpu", "memory"))
        seen.append(offer.advertised["cpu"])
    assert (seen, offer.advertised["memory"]) == ([1000] * 5 + [950, 522], 0)


BUDGETS = {
    "the first is the target": (None, 2000, {}, 4400),
    "it falls at once": (4400, 6000, {}, 400),
    "never below nothing": (4400, 9000, {}, 0),
    "it grows by a tenth": (1000, 0, {}, 1100),
    "from nothing it jumps": (0, 0, {}, 6400),
    "a tiny one grows too": (3, 0, {}, 4),
    "jitter is skipped": (4400, 2040, {}, 4400),
    "a wide jitter limit does not stop growth": (1000, 0, {"cpu_jitter_limit_percent": 20}, 1100),
    "without a measurement it stays": (1000, None, {}, 1000),
}


@pytest.mark.parametrize(("last", "online", "config", "want"), BUDGETS.values(), ids=list(BUDGETS))
def test_budget(last, online, config, want):
    assert next_budget(last, 8000, online, CpuThrottling(**config)) == want


def test_pressure_is_six_high_samples_in_a_row_and_recovery_needs_both_resources():
    chance, marks, history = random.Random(1), Watermarks(), {"cpu": [], "memory": []}
    for _ in range(2000):
        percent = {"cpu": chance.choice([30, 79, None, *[80] * 9]), "memory": chance.choice([30, 31, *[60] * 5])}
        want = []
        for resource, high in (("cpu", 80), ("memory", 60)):
            if percent[resource] is not None:
                history[resource].append(percent[resource] >= high)
                want += [resource] * (history[resource][-6:] == [True] * 6)
        assert [signal.resource for signal in marks.observe(percent, Evicting())] == want
        assert marks.low == (percent == {"cpu": 30, "memory": 30})


def test_victims_are_offline_and_ordered_by_native_then_batch_requests():
    leaving = pod("leaving", container(cpu=9), level="BE")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    pods = [
        view(each)
        for each in (
            pod("idle", level="BE"),
            pod("busy", level="BE"),
            pod("native", container(cpu=1, memory="9Gi"), level="BE"),
            pod("batch", container(batch_cpu=2000), level="BE"),
            pod("online", container(cpu=9), level="LS"),
            pod("critical", container(cpu=9), level="BE", priority=2_000_000_000),
            leaving,
        )
    ]
    use = {pods[1].uid: {"cpu": 500}, pods[3].uid: {"cpu": 100}}

    def order(*signal):
        return [each.key.name for each in victims(pods, Signal(*signal), use)]

    assert order("cpu", "") == ["native", "batch", "busy", "idle"]
    assert order("memory", "")[0] == "native"
    assert order("cpu", "", True) == ["busy", "batch"]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("*", set(Feature)),
        ("*,-Eviction", set(Feature) - {"Eviction"}),
        ("OverSubscription, Eviction,Resources", {"OverSubscription", "Eviction", "Resources"}),
        ("none", set()),
    ],
)
def test_supported_features(text, want):
    assert parse_features(text) == want


def test_the_labels_gate_every_feature():
    everything = Blocks.model_validate({block: {"enable": True} for block in Blocks().model_dump()})
    overselling = {"OverSubscription", "CPUThrottle", "Eviction", "Interference"}
    assert switched_on(everything, qos_allowed=False, oversubscription_allowed=False) == set()
    assert switched_on(everything, qos_allowed=True, oversubscription_allowed=False) == set(Feature) - overselling
    assert switched_on(everything, qos_allowed=True, oversubscription_allowed=True) == set(Feature)


@pytest.mark.parametrize(
    ("flag", "environment", "named"),
    [
        ("-v=0", {"KUBE_NODE_NAME": ""}, "KUBE_NODE_NAME"),
        ("-v=0", {"CGROUP_DRIVER": "upstart"}, "CGROUP_DRIVER"),
        ("-v=0", {"VOLCANO_TEST_CGROUP_VERSION": "3"}, "not v1 or v2"),
        ("--supported-features=cpuqos", {}, "'cpuqos' is not one of CPUQoS"),
        ("--kube-cgroup-root=../system.slice", {}, "not the path of a cgroup"),
        ("--extend-resource-cpu-name=cpu", {}, "needs a domain"),
        ("--sample-period=0s", {}, "at least"),
    ],
)
def test_bad_options_are_named(flag, environment, named):
    with pytest.raises(StartupError, match=named):
        Options.of(agent_flags().parse([flag]), {"KUBE_NODE_NAME": "n0"} | environment)


@pytest.mark.parametrize(
    ("host", "want"),
    [("", ("", 3300)), ("127.0.0.1", ("127.0.0.1", 3300)), ("::1", ("::1", 3300)), ("[::1]:80", ("::1", 80))],
)
def test_the_health_address_is_a_host_with_or_without_a_port(host, want):
    assert health_address(host, agent_flags().parse([]).healthz_port) == want


@pytest.mark.parametrize(
    ("age", "offered", "want"), [(299, None, False), (300, None, True), (-900, None, True), (5, {"cpu": 1}, True)]
)
def test_the_condition_is_renewed_every_five_minutes_and_with_other_writes(age, offered, want):
    verdict = Verdict("True", "InForce", "all is well")
    node = node_view({"metadata": {}, "status": {"conditions": [condition(verdict, None, 1000)]}}, BATCH)
    patch = status_patch(node, Outlook(frozenset(), verdict, offered), BATCH, 1000 + age)
    assert ("conditions" in patch.get("status", ())) == want
    assert "lastTransitionTime" not in str(patch)


@pytest.mark.parametrize(
    ("marked", "disruption", "want"),
    [
        (True, "EvictionByEvictionAPI", "cpu pressure on node n0"),
        (True, None, ""),
        (True, "TerminationByKubelet", ""),
        (False, "EvictionByEvictionAPI", ""),
    ],
)
def test_only_an_eviction_that_was_marked_and_happened_spares_a_retry(marked, disruption, want):
    message = "Pod is evicted, because of cpu pressure on node n0: 90% is in use"
    conditions = [
        {"type": "pumice.io/Evicted", "status": str(marked), "message": message},
        {"type": "DisruptionTarget", "status": str(bool(disruption)), "reason": disruption},
    ]
    assert preemption_cause({"conditions": conditions}) == want
