"""What the services define, against what Volcano's users and Prometheus expect."""

import pytest

from hack.generate import ROOT
from hack.reference.metrics import definitions
from hack.reference.page import reference
from hack.reference.values import Value, values

JOB, QUEUE = ["job_name", "queue", "job_namespace"], ["queue_name"]
# The type, or a histogram's lowest bound, highest bound and number of bounds; and the labels.
# Volcano's gauges of virtual GPUs come from a plugin that Pumice does not have.
VOLCANO = {
    "scheduler": {
        "e2e_scheduling_latency_milliseconds": ((1, 5000, 20), []),
        "open_session_duration_milliseconds": ((1, 5000, 20), []),
        "action_scheduling_latency_milliseconds": ((1, 2000, 20), ["action"]),
        "plugin_scheduling_latency_milliseconds": ((0.1, 100, 15), ["plugin", "OnSession"]),
        "task_scheduling_latency_milliseconds": ((50, 60000, 30), ["stage"]),
        "scheduling_stage_duration_milliseconds": ((0.1, 500, 20), ["stage"]),
        "e2e_job_scheduling_latency_milliseconds": ((100, 120000, 30), []),
        **{f"e2e_job_scheduling_{figure}": ("gauge", JOB) for figure in ("duration", "start_time", "last_time")},
        "pod_preemption_victims": ("gauge", []),
        "total_preemption_attempts": ("counter", []),
        "eviction_transactions_total": ("counter", ["action"]),
        "unschedule_task_count": ("gauge", ["job_id"]),
        "unschedule_job_count": ("gauge", []),
        "job_retry_counts": ("counter", ["job_id"]),
        "job_share": ("gauge", ["job_ns", "job_id"]),
        **{
            f"queue_{figure}_{unit}": ("gauge", labels)
            for figure in ("allocated", "request", "deserved", "capacity", "real_capacity")
            for unit, labels in (
                ("milli_cpu", QUEUE),
                ("memory_bytes", QUEUE),
                ("scalar_resources", [*QUEUE, "resource"]),
            )
        },
        **{f"queue_{figure}": ("gauge", QUEUE) for figure in ("share", "overused", "weight")},
        "schedule_attempts_total": ("counter", ["result"]),
        **{f"namespace_{figure}": ("gauge", ["namespace_name"]) for figure in ("share", "weight", "weighted_share")},
    },
    "controllers": {
        **{
            f"queue_pod_group_{phase}_count": ("gauge", QUEUE)
            for phase in ("pending", "inqueue", "running", "unknown", "completed")
        },
        **{f"job_{phase}_phase_count": ("counter", ["job_name", "queue_name"]) for phase in ("completed", "failed")},
        **{f"jobflow_{phase}_phase_count": ("counter", ["jobflow_namespace"]) for phase in ("succeed", "failed")},
        "controller_job_to_pod_creation_latency_milliseconds": ((50, 60000, 30), []),
    },
    "admission": {},
}
# Prometheus would rename these to exported_*, since scrape jobs and the Prometheus Operator put them on targets.
OF_TARGETS = {"job", "instance", "namespace", "pod", "service", "container", "endpoint", "node", "app"}
OF_VOLCANOS_AGENT = "volcano_agent_oversubscription_resource_quantity"


@pytest.mark.parametrize("service", VOLCANO)
def test_volcanos_metrics_have_its_names_types_labels_and_buckets(service):
    ours = {name.removeprefix("volcano_"): each for name, each in definitions()[service].items() if "volcano_" in name}
    assert ours.keys() == VOLCANO[service].keys()
    for name, (kind, labels) in VOLCANO[service].items():
        assert (ours[name].labels, ours[name].leader_only) == (labels, True), name
        if isinstance(kind, tuple):
            low, high, count = kind
            bounds = [low * (high / low) ** (index / (count - 1)) for index in range(count)]
            assert (ours[name].kind, ours[name].buckets) == ("histogram", pytest.approx(bounds)), name
        else:
            assert ours[name].kind == kind, name


def test_the_agents_gauge_has_volcanos_labels():
    gauge = definitions()["agent"][OF_VOLCANOS_AGENT]
    assert (gauge.kind, gauge.labels) == ("gauge", ["node", "resource"])


def test_every_metric_has_a_help_text_and_no_label_of_a_target():
    for metric in (metric for defined in definitions().values() for metric in defined.values()):
        assert metric.name.startswith(("pumice_", "volcano_"))
        assert set(metric.documentation.lower().split()) - set(metric.name.split("_")), f"{metric.name} needs help"
        assert metric.name == OF_VOLCANOS_AGENT or not OF_TARGETS.intersection(metric.labels), metric.name


def test_the_reference_is_current():
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == reference(), "run `make generate`"


def test_a_value_is_described_by_the_comment_above_it():
    text = "# The file.\n\npart:\n  # One,\n  # two.\n  a: ~\n  # A map.\n  b:\n    # Inside.\n    c: 1\n"
    assert values(text) == [
        Value("part.a", None, "One, two."),
        Value("part.b", {"c": 1}, "A map."),
        Value("part.b.c", 1, "Inside."),
    ]
    with pytest.raises(ValueError, match=r"part\.d in values\.yaml has no comment"):
        values(f"{text}  d: 2\n")
