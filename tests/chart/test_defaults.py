"""What an installation with no values consists of."""

import pytest

from pumice.api.crd import custom_resource_definitions
from pumice.api.rights import RIGHTS
from pumice_admission.hooks import HOOKS
from pumice_admission.registration import USUAL_PATHS, ServiceReference, webhook_configurations
from pumice_admission.rules import resource_groups
from pumice_scheduler.engine.configuration import DEFAULT
from tests.chart.rendering import SERVICES

each_service = pytest.mark.parametrize("service", SERVICES)


def test_objects_have_volcanos_names(default):
    own = {f"volcano-{service}" for service in SERVICES}

    assert set(default.named("Deployment")) == set(default.named("ServiceAccount")) == own
    assert set(default.named("ClusterRoleBinding")) == {f"{name}-role" for name in own}
    assert set(default.named("Service")) == {f"{name}-service" for name in own}
    assert set(default.named("ConfigMap")) == {
        f"volcano-{name}-configmap" for name in ("scheduler", "admission", "controller", "sharding")
    }
    assert set(default.named("ClusterRole")) == own | {"vcjob-viewer-role", "vcjob-editor-role", "vcqueue-viewer-role"}


@pytest.mark.parametrize(
    ("service", "app"),
    [("scheduler", "volcano-scheduler"), ("controllers", "volcano-controller"), ("admission", "volcano-admission")],
)
def test_everything_selects_pods_as_volcano_does(default, service, app):
    deployment = default.deployment(service)["spec"]
    budget = default.named("PodDisruptionBudget")[f"volcano-{service}"]["spec"]
    spread = [constraint["labelSelector"] for constraint in default.pod(service)["topologySpreadConstraints"]]

    assert [deployment["selector"], budget["selector"], *spread] == [{"matchLabels": {"app": app}}] * 3
    assert default.named("Service")[f"volcano-{service}-service"]["spec"]["selector"] == {"app": app}
    assert deployment["template"]["metadata"]["labels"]["app"] == app


@each_service
def test_probes_and_services_lead_to_where_the_service_listens(default, service):
    options, container = default.options(service), default.container(service)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = {name: container[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness")}
    exposed = default.named("Service")[f"volcano-{service}-service"]["spec"]["ports"]
    health = options.healthz_address.port

    assert {name: (probe["path"], ports[probe["port"]]) for name, probe in probes.items()} == {
        "startup": ("/healthz", health),
        "liveness": ("/healthz", health),
        "readiness": ("/readyz", health),
    }
    assert {port["name"]: port["targetPort"] for port in exposed} == (
        {"webhook": options.port, "metrics": health}
        if service == "admission"
        else {"metrics": options.listen_address.port}
    )


@each_service
def test_a_rollout_keeps_every_replica_and_a_drain_is_never_blocked(default, service):
    deployment = default.deployment(service)["spec"]
    budget = default.named("PodDisruptionBudget")[f"volcano-{service}"]["spec"]

    assert (deployment["replicas"], deployment["strategy"]["rollingUpdate"]["maxUnavailable"]) == (2, 0)
    assert (budget["maxUnavailable"], budget["unhealthyPodEvictionPolicy"]) == (1, "AlwaysAllow")


@each_service
def test_replicas_are_spread_by_a_label_that_every_node_has(default, service):
    """A second constraint, such as zones, would switch this one off on nodes without that label."""
    keys = [constraint["topologyKey"] for constraint in default.pod(service)["topologySpreadConstraints"]]
    assert keys == ["kubernetes.io/hostname"]


def test_the_webhook_is_not_killed_while_it_winds_down(default):
    options = default.options("admission")
    winding_down = options.shutdown_delay + options.graceful_shutdown_time

    assert options.shutdown_delay > 0
    assert default.pod("admission")["terminationGracePeriodSeconds"] > winding_down


@each_service
def test_containers_are_read_only_and_have_requests(default, service):
    assert default.container(service)["securityContext"]["readOnlyRootFilesystem"] is True
    assert set(default.container(service)["resources"]["requests"]) == {"cpu", "memory"}
    assert default.pod(service)["securityContext"]["runAsUser"] == 1000


@each_service
def test_a_service_has_just_its_rights_and_they_cover_its_own_object(default, service):
    name, rights, options = f"volcano-{service}", RIGHTS[service], default.options(service)
    own = options.certificate_secret if service == "admission" else options.leader_elect_resource_name

    assert default.pod(service)["serviceAccountName"] == name
    assert own == rights.own_name
    for kind, granted in (("ClusterRole", rights.cluster), ("Role", rights.namespace)):
        binding = default.named(f"{kind}Binding")[f"{name}-role"]
        assert default.named(kind)[binding["roleRef"]["name"]]["rules"] == [right.rule(own) for right in granted]
        assert binding["subjects"] == [{"kind": "ServiceAccount", "name": name, "namespace": "volcano-system"}]


def test_the_webhook_may_change_all_of_its_own_configurations_and_no_others(default):
    rules = [rule for rule in default.named("ClusterRole")["volcano-admission"]["rules"] if "update" in rule["verbs"]]
    writable = {(*rule["resources"], name) for rule in rules for name in rule["resourceNames"]}

    assert writable == {(hook.configuration_kind.plural, hook.configuration_name) for hook in HOOKS.values()}


def test_the_mounted_configurations_are_the_services_own_defaults(default):
    groups = default.mounted("admission", "/admission.local.config/configmap/volcano-admission.conf")

    assert default.mounted("scheduler", default.options("scheduler").scheduler_conf).encode() == DEFAULT.lstrip()
    assert resource_groups.parse_configuration(groups.encode()) == resource_groups.Configuration([], [])


def test_the_usual_webhooks_are_registered_and_served(default):
    service = ServiceReference("volcano-system", "volcano-admission-service")
    wanted = webhook_configurations(service, exempt_namespaces=["volcano-system", "kube-system"])

    assert default.webhooks() == {path: each["webhooks"] for path, each in zip(USUAL_PATHS, wanted, strict=True)}
    assert default.options("admission").enabled_admission.split(",") == sorted(USUAL_PATHS)


def test_the_crds_are_ours_and_nothing_may_delete_them(default):
    crds = default.named("CustomResourceDefinition")
    wanted = {crd["metadata"]["name"]: crd for crd in custom_resource_definitions()}

    assert crds.keys() == wanted.keys()
    for name, crd in crds.items():
        assert crd["spec"] == wanted[name]["spec"]
        assert crd["metadata"]["annotations"] == wanted[name]["metadata"]["annotations"] | {
            "helm.sh/resource-policy": "keep",
            "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
            "kustomize.toolkit.fluxcd.io/prune": "disabled",
        }


def test_the_notes_warn_of_the_missing_image_and_of_nothing_else(default):
    assert {default.container(service)["image"].partition("/")[0] for service in SERVICES} == {"image-not-set.invalid"}
    assert "NO IMAGE IS NAMED" in default.notes
    assert "no effect" not in default.notes
    assert "Worth a look" not in default.notes
