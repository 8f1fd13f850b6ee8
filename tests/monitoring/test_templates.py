"""What the chart renders for Prometheus and Grafana."""

import json

import pytest
import yaml

from e2e.support.monitoring import DASHBOARD_FILE, alerts
from hack.helm import CHART, HelmError
from tests.chart.rendering import ADD_ONS_ON

ON = {"enabled": True}
PORTS = {"r-scheduler": "8080", "r-controllers": "8081", "r-admission": "11251"}
ADD_ON_PORTS = {"r-agent": "3300", "r-descheduler": "10258", "r-dispatcher": "8081"}


@pytest.fixture
def render(helm):
    def render(custom=None, **monitoring):
        values = yaml.safe_dump({"custom": custom or {}, "monitoring": monitoring})
        flags = "--namespace=ns", "--set=crds.install=false", "--values=-"
        return list(filter(None, yaml.load_all(helm("template", "r", CHART, *flags, stdin=values), yaml.CSafeLoader)))

    return render


def of_kind(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def annotated(objects):
    """The port to scrape, for the pods of each workload and for each Service."""
    workloads = of_kind(objects, "Deployment") | of_kind(objects, "DaemonSet")
    pods = {name: each["spec"]["template"] for name, each in workloads.items()}
    found = {
        name: each["metadata"].get("annotations", {}) for name, each in (pods | of_kind(objects, "Service")).items()
    }
    return {name: of["prometheus.io/port"] for name, of in found.items() if of.get("prometheus.io/scrape") == "true"}


def rules_in(objects):
    [rule] = of_kind(objects, "PrometheusRule").values()
    return {each["alert"]: each for group in rule["spec"]["groups"] for each in group["rules"]}


def test_by_default_only_pods_are_annotated_and_nothing_needs_an_operator(render):
    objects = render()
    assert annotated(objects) == PORTS
    assert not [each for each in objects if each["apiVersion"].startswith("monitoring.coreos.com")]
    assert "r-dashboard" not in of_kind(objects, "ConfigMap")


def test_the_annotations_can_be_on_the_services_instead(render):
    assert annotated(render(scrapeAnnotations="services")) == {f"{name}-service": port for name, port in PORTS.items()}


def test_the_add_ons_are_annotated_too(render):
    assert annotated(render(ADD_ONS_ON)) == PORTS | ADD_ON_PORTS


def test_each_service_monitor_finds_one_service_which_then_has_no_annotations(render):
    drop = [{"action": "drop", "sourceLabels": ["job_id"], "regex": ".+"}]
    options = {"namespace": "watchers", "labels": {"release": "stack"}, "interval": "30s", "metricRelabelings": drop}
    objects = render(ADD_ONS_ON, serviceMonitor=ON | options)
    ports = PORTS | ADD_ON_PORTS
    monitors = of_kind(objects, "ServiceMonitor")
    assert (annotated(objects), monitors.keys()) == ({}, ports.keys())
    for name, monitor in monitors.items():
        metadata, spec = monitor["metadata"], monitor["spec"]
        assert (metadata["namespace"], metadata["labels"]["release"]) == ("watchers", "stack")
        assert spec["namespaceSelector"] == {"matchNames": ["ns"]}
        wanted = spec["selector"]["matchLabels"].items()
        [service] = [s for s in of_kind(objects, "Service").values() if wanted <= s["metadata"]["labels"].items()]
        [endpoint] = spec["endpoints"]
        [port] = [port for port in service["spec"]["ports"] if port["name"] == endpoint["port"]]
        assert (str(port["targetPort"]), endpoint["interval"], endpoint["metricRelabelings"]) == (
            ports[name],
            "30s",
            drop,
        )
        assert set(spec["targetLabels"]) == {"app"} <= service["metadata"]["labels"].keys()


def test_the_rules_and_the_dashboard_are_those_of_the_plain_files(render):
    objects = render(ADD_ONS_ON, prometheusRule=ON, dashboard=ON)
    assert rules_in(objects) == alerts()
    dashboard = of_kind(objects, "ConfigMap")["r-dashboard"]
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(dashboard["data"]["pumice.json"]) == json.loads(DASHBOARD_FILE.read_bytes())


def test_what_is_switched_off_is_neither_scraped_nor_missed(render):
    objects = render(
        {"scheduler_metrics_enable": False, "admission_enable": False},
        scrapeAnnotations="pods",
        serviceMonitor=ON,
        prometheusRule=ON | {"disabled": ["PumiceJobsWaitingLong"]},
    )
    assert annotated(objects).keys() == of_kind(objects, "ServiceMonitor").keys() == {"r-controllers"}
    left_out = {"PumiceSchedulerDown", "PumiceAdmissionDown", "PumiceJobsWaitingLong"}
    left_out |= {"PumiceAgentCgroupFaults", "PumiceAgentEvictionsRefused", "PumiceMemberUnready"}
    left_out |= {"PumiceColocationNotInForce", "PumiceDeschedulerBlind", "PumiceDeschedulerFailing"}
    assert alerts().keys() - rules_in(objects).keys() == left_out


def test_a_misspelt_alert_is_refused(render):
    with pytest.raises(HelmError, match="disabled names PumiceNoLeeder, but"):
        render(prometheusRule=ON | {"disabled": ["PumiceNoLeader", "PumiceNoLeeder"]})
