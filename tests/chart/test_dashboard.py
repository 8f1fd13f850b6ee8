"""The dashboard, which is off unless it is asked for."""

import pytest

from hack.helm import HelmError
from pumice_dashboard.access.origins import Site, host_names
from pumice_dashboard.cache import WATCHED

NAME = "volcano-dashboard"


@pytest.fixture(scope="module")
def plain(render):
    basic = {"scheduler_image_name": "ml/pumice", "scheduler_image_tag_version": "v2"}
    return render(basic=basic, custom={"dashboard_enable": True}, monitoring={"serviceMonitor": {"enabled": True}})


@pytest.fixture(scope="module")
def changed(render):
    own = {
        "enable": "true",
        "allowed_hosts": ["pumice.example.com"],
        "read_only": True,
        "tls_secret": "web-tls",
        "service_port": "443",
        "log_level": 5,
        "extra_args": ["--logging-format=json"],
        "ns": {"pool": "web"},
    }
    return render(release="batch", namespace="ops", custom={f"dashboard_{key}": value for key, value in own.items()})


def test_its_objects_have_the_names_of_volcanos_dashboard(plain):
    kinds = {each["kind"] for each in plain.objects if each["metadata"]["name"] == NAME}
    assert kinds == {"Deployment", "Service", "ServiceAccount", "ClusterRole", "PodDisruptionBudget", "ServiceMonitor"}
    assert f"port-forward service/{NAME} 8080:80" in plain.notes


def test_its_service_leads_to_where_it_listens(plain):
    service, options = plain.named("Service")[NAME]["spec"], plain.options("dashboard")

    assert (
        service["selector"].items() <= plain.deployment("dashboard")["spec"]["template"]["metadata"]["labels"].items()
    )
    assert [(port["name"], port["port"], port["targetPort"]) for port in service["ports"]] == [
        ("http", 80, options.web_address.port),
        ("metrics", 11251, options.healthz_address.port),
    ]
    assert (options.read_only, options.tls_cert_file) == (False, None)


def test_it_is_one_ordinary_pod_that_is_confined_like_the_scheduler(plain):
    assert plain.deployment("dashboard")["spec"]["replicas"] == 1
    assert "priorityClassName" not in plain.pod("dashboard")
    assert plain.pod("dashboard")["securityContext"] == plain.pod("scheduler")["securityContext"]
    assert plain.container("dashboard")["securityContext"] == plain.container("scheduler")["securityContext"]
    assert plain.container("dashboard")["image"] == "ml/pumice:v2"


def test_its_account_only_reads_what_the_cache_holds(plain):
    rules = plain.named("ClusterRole")[NAME]["rules"]
    cached = {(kind.group, kind.plural) for kind in WATCHED}

    assert {verb for rule in rules for verb in rule["verbs"]} == {"list", "watch"}
    assert {(*rule["apiGroups"], *rule["resources"]) for rule in rules} == cached
    assert not cached & {("", "secrets"), ("", "configmaps")}
    assert NAME not in plain.named("Role")


def test_its_values_reach_it(changed):
    options, pod = changed.options("dashboard"), changed.pod("dashboard")
    site = Site(host_names(options.allowed_host))
    [mount], [volume] = changed.container("dashboard")["volumeMounts"], pod["volumes"]
    port = changed.named("Service")["batch-dashboard"]["spec"]["ports"][0]

    assert [site.answers_to(host) for host in ("pumice.example.com", "batch-dashboard.ops.svc")] == [True, True]
    assert (options.read_only, options.v, options.logging_format) == (True, 5, "json")
    assert options.tls_cert_file == f"{mount['mountPath']}/tls.crt"
    assert options.tls_private_key_file == f"{mount['mountPath']}/tls.key"
    assert (volume["secret"], pod["nodeSelector"]) == ({"secretName": "web-tls"}, {"pool": "web"})
    assert (port["name"], port["port"]) == ("https", 443)


def test_the_notes_name_its_values_that_have_no_effect(render):
    assert (
        "custom.dashboard_read_only: custom.dashboard_enable is false"
        in render(custom={"dashboard_read_only": True}).notes
    )


def test_a_url_is_no_host_name(render):
    with pytest.raises(HelmError, match="dashboard_allowed_hosts"):
        render(custom={"dashboard_enable": True, "dashboard_allowed_hosts": ["https://pumice.example.com"]})
