"""Each value reaches what it is meant for."""

import pytest

from pumice import __version__
from pumice_admission.hooks import HOOKS
from pumice_admission.registration import ServiceReference, webhook_configurations
from tests.chart.rendering import FLAGS, SERVICES

AWKWARD = "a: b # {{ .c }} 'd' \"e\"\n---\n\t- f\\"
CONFIGURATION = f"  # begins indented\nactions: allocate\n# {AWKWARD}"
BATCH_ONLY = {"key": "workload", "operator": "In", "values": ["batch"]}
PREFIXES = dict(zip(SERVICES, ("scheduler", "controller", "admission"), strict=True))
BASIC = {
    "image": "registry.example.com/pumice@sha256:0123",
    "image_pull_policy": "Never",
    "image_pull_secret": "123",
    "admission_secret_name": "certificates",
    "admission_port": "9443",
    "admission_service_port": 7443,
}
CUSTOM = {
    "scheduler_name": "no",
    "scheduler_replicas": "3",
    "controller_replicas": 0,
    "admission_replicas": 4,
    "scheduler_config_override": CONFIGURATION,
    "admission_config_override": AWKWARD,
    "enabled_admissions": ", ".join(HOOKS),
    "webhooks_namespace_selector_expressions": [BATCH_ONLY],
    "scheduler_kube_api_qps": 1_000_000,
    "scheduler_kube_api_burst": 2_000_000,
    "scheduler_schedule_period": "250ms",
    "scheduler_metrics_enable": "false",
    "scheduler_log_level": 0,
    "scheduler_feature_gates": "PriorityClass=false",
    "scheduler_extra_args": [f"--default-queue={AWKWARD}"],
    "ignored_provisioners": "a.example.com,b.example.com",
    "controller_kube_api_qps": 0.5,
    "controller_kube_api_burst": "7",
    "controller_enabled_controllers": "*,-cronjob-controller",
    "controller_worker_threads": 11,
    "controller_worker_threads_for_gc": 12,
    "controller_worker_threads_for_podgroup": 13,
    "controller_log_level": "5",
    "controller_feature_gates": "WorkLoadSupport=false",
    "admission_log_level": 6,
    "admission_extra_args": ["--max-queue-depth", "9"],
    "priority_class_name": "",
    "default_affinity": {"nodeAffinity": {}},
    "scheduler_affinity": {"podAntiAffinity": {}},
    "default_tolerations": [{"operator": "Exists"}],
    "scheduler_tolerations": [{"key": "gpu", "value": "true"}],
    "default_ns": {"system": True},
    "scheduler_ns": {"pool": 7},
    "default_sc": {"runAsUser": None, "fsGroup": 1_000_660_000},
    "scheduler_sc": {"runAsUser": 3000},
    "default_csc": {"runAsGroup": 5},
    "scheduler_main_csc": {"readOnlyRootFilesystem": False},
    "scheduler_resources": {"limits": {"memory": "100Mi"}},
    "controller_resources": {"requests": {"cpu": 2}},
    "common_labels": {"team": 12_345_678, "app": "mine"},
    "aggregationRule_labels": {"aggregate-to-researcher": True},
    **{f"{prefix}_labels": {"deployment": prefix} for prefix in PREFIXES.values()},
    **{f"{prefix}_podLabels": {"pod": prefix} for prefix in PREFIXES.values()},
}
OPTIONS = {
    "scheduler": {
        "kube_api_qps": 1_000_000,
        "kube_api_burst": 2_000_000,
        "schedule_period": 0.25,
        "enable_metrics": False,
        "v": 0,
        "feature_gates": FLAGS["scheduler"]().gate_defaults | {"PriorityClass": False},
        "default_queue": AWKWARD,
        "ignored_provisioners": ["a.example.com,b.example.com"],
        "leader_elect_resource_namespace": "007",
    },
    "controllers": {
        "kube_api_qps": 0.5,
        "kube_api_burst": 7,
        "controllers": "*,-cronjob-controller",
        "worker_threads": 11,
        "worker_threads_for_gc": 12,
        "worker_threads_for_podgroup": 13,
        "v": 5,
        "leader_elect_resource_namespace": "007",
    },
    "admission": {
        "port": 9443,
        "v": 6,
        "max_queue_depth": 9,
        "certificate_secret": "certificates",
        "webhook_namespace": "007",
        "webhook_service_name": "batch-admission-service",
    },
}


@pytest.fixture(scope="module")
def changed(render):
    service = {"ipFamilyPolicy": "PreferDualStack", "ipFamilies": ["IPv6", "IPv4"]}
    values = {"basic": BASIC, "custom": CUSTOM, "service": service, "userRoles": {"aggregate": False}}
    return render(release="batch", namespace="007", **values)


@pytest.mark.parametrize("service", SERVICES)
def test_flags(changed, service):
    options, wanted = vars(changed.options(service)), OPTIONS[service] | {"scheduler_name": ["no"]}
    assert {name: options[name] for name in wanted} == wanted


def test_feature_gates_are_laid_over_the_services_defaults(changed):
    assert [name for name, on in changed.options("controllers").feature_gates.items() if not on] == ["WorkLoadSupport"]


def test_configurations_arrive_as_they_were_written(changed):
    assert changed.mounted("scheduler", changed.options("scheduler").scheduler_conf) == CONFIGURATION
    assert changed.mounted("admission", changed.options("admission").admission_conf) == AWKWARD


def test_webhooks_follow_the_release_the_schedulers_name_and_the_namespaces(changed):
    service = ServiceReference("007", "batch-admission-service", 7443)
    wanted = [each["webhooks"] for each in webhook_configurations(service, b"", HOOKS, ["007", "kube-system"], ["no"])]
    for webhook in (each for webhooks in wanted for each in webhooks if "namespaceSelector" in each):
        webhook["namespaceSelector"]["matchExpressions"].append(BATCH_ONLY)

    assert changed.webhooks() == dict(zip(HOOKS, wanted, strict=True))
    assert "namespaceSelector" not in changed.webhooks()["/commands/validate"][0]


def test_services_and_rights_follow(changed):
    services = changed.named("Service")
    admission = services["batch-admission-service"]["spec"]

    assert set(services) == {"batch-admission-service", "batch-controllers-service"}
    assert admission["ports"][0] == {"name": "webhook", "protocol": "TCP", "port": 7443, "targetPort": 9443}
    assert (admission["ipFamilyPolicy"], admission["ipFamilies"]) == ("PreferDualStack", ["IPv6", "IPv4"])
    assert changed.named("Role")["batch-admission"]["rules"][-1]["resourceNames"] == ["certificates"]
    assert {each["metadata"].get("namespace") for each in changed.objects} == {None, "007"}


def test_a_services_own_placement_replaces_the_default_one(changed):
    def placement(service):
        return [changed.pod(service).get(key) for key in ("affinity", "tolerations", "nodeSelector")]

    assert placement("scheduler") == [{"podAntiAffinity": {}}, [{"key": "gpu", "value": "true"}], {"pool": "7"}]
    assert placement("admission") == [{"nodeAffinity": {}}, [{"operator": "Exists"}], {"system": "true"}]
    assert [changed.deployment(service)["spec"]["replicas"] for service in SERVICES] == [3, 0, 4]
    assert "priorityClassName" not in changed.pod("admission")


def test_security_contexts_are_laid_over_the_hardened_ones(changed):
    pod = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, "fsGroup": 1_000_660_000}
    container = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsGroup": 5}

    assert changed.pod("admission")["securityContext"] == pod
    assert changed.pod("scheduler")["securityContext"] == pod | {"runAsUser": 3000}
    assert changed.container("admission")["securityContext"] == container | {"readOnlyRootFilesystem": True}
    assert changed.container("scheduler")["securityContext"] == container | {"readOnlyRootFilesystem": False}


def test_a_default_request_never_exceeds_a_limit(changed):
    assert changed.container("scheduler")["resources"] == {"limits": {"memory": "100Mi"}, "requests": {"cpu": "500m"}}
    assert changed.container("controllers")["resources"] == {"requests": {"cpu": 2, "memory": "256Mi"}}


def test_labels_are_text_and_cannot_break_a_selector(changed):
    assert {each["metadata"]["labels"]["team"] for each in changed.objects} == {"12345678"}
    for service, prefix in PREFIXES.items():
        deployment = changed.deployment(service)
        pod_labels = deployment["spec"]["template"]["metadata"]["labels"]
        assert deployment["metadata"]["labels"]["deployment"] == prefix
        assert (pod_labels["pod"], pod_labels["team"], pod_labels["app"]) == (prefix, "12345678", f"volcano-{prefix}")


def test_user_roles_can_aggregate_to_the_users_roles_instead(changed):
    for name in ("vcjob-viewer-role", "vcjob-editor-role"):
        labels = changed.named("ClusterRole")[name]["metadata"]["labels"]
        assert {key: value for key, value in labels.items() if "aggregate" in key} == {
            "aggregate-to-researcher": "true"
        }


def test_the_image_by_its_whole_name(changed):
    for service in SERVICES:
        container = changed.container(service)
        assert (container["image"], container["imagePullPolicy"]) == (BASIC["image"], "Never")
        assert changed.pod(service)["imagePullSecrets"] == [{"name": "123"}]
    assert "NO IMAGE" not in changed.notes
    assert "no effect" not in changed.notes


def test_the_image_by_volcanos_values(render):
    basic = {"image_registry": "r.example/ml/", "controller_image_name": "other", "admission_image_tag_version": "a"}
    rendered = render("--set=basic.controller_image_tag_version=20260101", basic=basic)

    assert [rendered.container(service)["image"] for service in SERVICES] == [
        f"r.example/ml/pumice:{__version__}",
        "r.example/ml/other:20260101",
        "r.example/ml/pumice:a",
    ]


def test_an_images_name_needs_no_registry_and_the_notes_name_who_has_none(render):
    rendered = render(basic={"scheduler_image_name": "ml/volcano-scheduler", "image_tag_version": "v2"})

    assert rendered.container("scheduler")["image"] == "ml/volcano-scheduler:v2"
    assert "NO IMAGE IS NAMED for the controller, admission pods" in rendered.notes


def test_the_notes_warn_of_a_release_where_people_submit_jobs(render):
    assert "default, are never checked" in render(namespace="default").notes


def test_scheduling_gates_bring_their_webhook_and_the_notes_name_what_they_lack(render):
    gate = "SchedulingGatesQueueAdmission"
    on = {"admission_feature_gates": f"{gate}=true"}
    both = render(custom=on | {"scheduler_feature_gates": f"PriorityClass=true, {gate}=true"})
    assert [both.options(service).feature_gates[gate] for service in ("admission", "scheduler")] == [True, True]
    assert ("/pods/mutate" in both.webhooks(), gate in both.notes) == (True, False)

    notes = render(custom=on | {"enabled_admissions": "/jobs/validate"}).notes
    assert f"{gate} in custom.admission_feature_gates: custom.enabled_admissions does not list" in notes
    assert f"{gate} is on in only one" in notes


def test_services_can_be_left_out(render):
    rendered = render("--set=custom.scheduler_enable=false,custom.admission_enable=false")

    assert set(rendered.named("Deployment", "Role")) == {"volcano-controllers"}
    assert set(rendered.named("ConfigMap")) == {"volcano-controller-configmap", "volcano-sharding-configmap"}
    assert rendered.webhooks() == rendered.named("CustomResourceDefinition") == {}
    assert "can close any Queue" in rendered.notes


def test_null_means_the_default_even_for_a_whole_section(render, default):
    rendered = render(
        basic=None, custom={"scheduler_replicas": None, "scheduler_name": ""}, certificates=None, crds=None
    )
    assert rendered.objects == default.objects
