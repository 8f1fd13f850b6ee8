"""The switches for the node agent, the descheduler and the dispatcher. e2e/test_chart_add_ons.py runs them."""

import json

import pytest
import yaml

from pumice.api.keys import OFFLINE_JOB_EVICTING
from pumice.api.rights import ADD_ON_RIGHTS, DISPATCH_MEMBER
from pumice_admission.registration import OFFLINE_PODS
from pumice_controllers.descheduler.policy import parse_policy
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.shell.load_settings import polling_of
from tests.chart.rendering import ADD_ONS, ADD_ONS_ON

each_add_on = pytest.mark.parametrize("add_on", ADD_ONS)
STEERED = "volcano-scheduler-configmap"
OWN_TAINT = {"key": OFFLINE_JOB_EVICTING, "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def all_on(render):
    return render(custom=ADD_ONS_ON, basic={"image": "mine:1"})


def environment(rendered):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in rendered.container("agent")["env"]}


def host_paths(rendered):
    """By path on the host, whether it is read-only."""
    paths = {volume["name"]: volume["hostPath"]["path"] for volume in rendered.pod("agent")["volumes"]}
    return {paths[mount["name"]]: mount["readOnly"] for mount in rendered.container("agent")["volumeMounts"]}


def policy(rendered):
    return rendered.mounted("descheduler", rendered.options("descheduler").policy_config_file)


def test_switching_them_on_only_adds_objects(all_on, render):
    without = render(basic={"image": "mine:1"}).objects
    added = [each["metadata"]["name"] for each in all_on.objects if each not in without]

    assert [each["metadata"]["name"] for each in without if each not in all_on.objects] == [STEERED]
    assert {name.split("-")[1] for name in added if name != STEERED} == set(ADD_ONS)
    assert not {each["metadata"]["name"].split("-")[1] for each in without} & {*ADD_ONS, "dispatch"}
    assert "no effect" not in all_on.notes


@each_add_on
def test_each_has_just_its_rights(all_on, add_on):
    name, rights = f"volcano-{add_on}", ADD_ON_RIGHTS[add_on]

    assert all_on.pod(add_on)["serviceAccountName"] == name
    assert getattr(all_on.options(add_on), "leader_elect_resource_name", rights.own_name) == rights.own_name
    for kind, granted in (("ClusterRole", rights.cluster), ("Role", rights.namespace)):
        assert all_on.named(kind)[name]["rules"] == [right.rule(rights.own_name) for right in granted]


def test_a_member_gets_an_account_and_a_role_and_nothing_else(render):
    added = [
        each for each in render(custom={"dispatch_member_enable": True}).objects if "dispatch" in str(each["metadata"])
    ]

    assert sorted(each["kind"] for each in added) == ["ClusterRole", "ClusterRoleBinding", "ServiceAccount"]
    assert [each["rules"] for each in added if "rules" in each] == [[right.rule() for right in DISPATCH_MEMBER]]


def test_the_dispatcher_reads_credentials_in_the_releases_namespace(render):
    options = render(namespace="ml", custom={"dispatcher_enable": True}).options("dispatcher")
    assert (options.install_namespace, options.leader_elect_resource_namespace) == ("ml", "ml")


def test_the_agent_is_found_as_volcano_and_the_tutorials_find_it(all_on):
    spec = all_on.deployment("agent")["spec"]

    assert spec["selector"] == {"matchLabels": {"name": "volcano-agent"}}
    assert spec["template"]["metadata"]["labels"].items() >= {"name": "volcano-agent", "app": "volcano-agent"}.items()
    assert all_on.container("agent")["ports"] == [{"name": "health", "containerPort": 3300}]
    assert all_on.pod("agent")["hostNetwork"] is True


def test_the_agent_stays_on_its_node_and_has_little_of_the_host(all_on):
    pod = all_on.pod("agent")

    assert (pod["tolerations"], pod["priorityClassName"]) == ([OWN_TAINT], "system-node-critical")
    assert host_paths(all_on) == {"/sys/fs/cgroup": False, "/var/lib/kubelet/cpu_manager_state": True}
    assert pod["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert not {"hostPID", "hostIPC", "initContainers"} & set(pod)
    assert all_on.container("agent")["securityContext"] == {
        "runAsUser": 0,
        "runAsNonRoot": False,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }


def test_the_agents_values_reach_it_the_controllers_the_webhook_and_the_policy(render):
    configuration = {"globalConfig": {"cpuBurstConfig": {"enable": True}}}
    custom = {
        "colocation_enable": True,
        "colocation_namespaces": ["ops", "ml"],
        "colocation_batch_resources": True,
        "agent_config_override": configuration,
        "agent_supported_features": "CPUBurst,Eviction",
        "agent_oversubscription_ratio": 40,
        "agent_include_system_usage": True,
        "agent_extend_resource_cpu_name": "example.com/cpu",
        "agent_cgroup_mount": "/cgroup",
        "agent_kube_cgroup_root": "/cgroup/kubelet",
        "agent_cgroup_driver": "systemd",
        "agent_kubelet_root_dir": "",
        "agent_ns": {"pool": "shared"},
        "default_tolerations": [{"key": "gpu", "operator": "Exists"}],
    }
    rendered = render(custom=custom, basic={"image_registry": "r.example", "agent_image_name": "small"})
    agent, pod = rendered.options("agent"), rendered.pod("agent")
    stored = rendered.named("ConfigMap")[ADD_ON_RIGHTS["agent"].own_name]["data"]["colocation-config"]

    assert "--supported-features=CPUBurst,Eviction" in rendered.container("agent")["args"]
    assert (agent.oversubscription_ratio, agent.include_system_usage, agent.kube_cgroup_root) == (40, True, "/kubelet")
    for service in ("agent", "controllers"):
        assert rendered.options(service).colocation_namespaces
        assert "--colocation-namespaces=ops,ml" in rendered.container(service)["args"]
    assert agent.extend_resource_cpu_name == rendered.options("admission").extend_resource_cpu_name == "example.com/cpu"
    assert "example.com/cpu" in str(rendered.named("ValidatingAdmissionPolicy")["volcano-agent"])
    assert (environment(rendered)["CGROUP_DRIVER"], host_paths(rendered)) == ("systemd", {"/cgroup": False})
    assert (pod["nodeSelector"], pod["tolerations"]) == (
        {"pool": "shared"},
        [*custom["default_tolerations"], OWN_TAINT],
    )
    assert json.loads(stored) == configuration
    assert rendered.container("agent")["image"].startswith("r.example/small:")
    assert rendered.container("controllers")["image"].startswith("r.example/pumice:")


@pytest.mark.parametrize(("listed", "narrowed"), [("/jobs/validate", True), ("/pods/mutate", False)])
def test_the_rule_for_offline_pods_sends_no_other_pod_to_the_webhook(render, listed, narrowed):
    rendered = render(custom={"colocation_batch_resources": True, "enabled_admissions": listed})
    options = rendered.options("admission")

    assert options.batch_resources is True
    assert {"/jobs/mutate", "/pods/mutate"} <= set(options.enabled_admission.split(",")) == set(rendered.webhooks())
    assert [OFFLINE_PODS in each["matchConditions"] for each in rendered.webhooks()["/pods/mutate"]] == [narrowed] * 2
    assert "no node offers" in rendered.notes


@pytest.mark.parametrize(
    ("values", "strategies", "metrics"),
    [
        ({"metrics": {"address": "http://p"}}, ["LoadAware"], [{"type": "prometheus", "address": "http://p"}]),
        ({"free_nodes_for_gangs": True}, ["FreeNodesForGangs"], []),
        (
            {"metrics": {"type": "prometheus_adaptor"}, "free_nodes_for_gangs": True},
            ["LoadAware", "FreeNodesForGangs"],
            [{"type": "prometheus_adaptor"}],
        ),
    ],
)
def test_the_shipped_policy_has_the_strategies_that_can_work(render, values, strategies, metrics):
    text = policy(render(custom={f"descheduler_{key}": value for key, value in (values | {"enable": True}).items()}))
    [profile] = yaml.safe_load(text)["profiles"]

    assert not parse_policy(text.encode()).remarks
    assert profile["plugins"]["balance"]["enabled"] == strategies
    assert [each["args"]["metrics"] for each in profile["pluginConfig"] if each["name"] == "LoadAware"] == metrics


def test_the_scheduler_steers_replacements_or_the_notes_say_that_it_does_not(all_on, render):
    steering = parse_configuration(all_on.mounted("scheduler", all_on.options("scheduler").scheduler_conf).encode())
    own = render(custom=ADD_ONS_ON | {"scheduler_config_override": "actions: allocate"})
    polling, remarks = polling_of(steering)

    assert (steering.tiers[-1][-1].name, polling.source.url, remarks) == ("usage", "http://prometheus:9090", [])
    assert own.named("ConfigMap")[STEERED]["data"] == {"volcano-scheduler.conf": "actions: allocate"}
    assert ["lacks the plugin usage" in each.notes for each in (all_on, own)] == [False, True]


def test_a_policy_of_your_own_is_passed_on_and_its_idle_strategy_named(render):
    enabled = {"balance": {"enabled": ["LoadAware", "FreeNodesForGangs"]}}
    text = yaml.safe_dump({"kind": "DeschedulerPolicy", "profiles": [{"name": "mine", "plugins": enabled}]})
    own = {"descheduler_config_override": text, "descheduler_cron": "0 3 * * *", "descheduler_dry_run": True}
    rendered = render(
        custom=ADD_ONS_ON | own | {"agent_admission_policy": False, "descheduler_admission_policy": False}
    )
    options = rendered.options("descheduler")

    assert policy(rendered) == text
    assert (options.descheduling_interval, options.descheduling_interval_cron_expression) == (0, "0 3 * * *")
    assert options.dry_run is True
    assert rendered.named("ValidatingAdmissionPolicy") == {}
    for words in ("profile mine has no metrics.type", "replaces the shipped policy", "only logs", "evict any pod"):
        assert words in rendered.notes


def test_the_notes_say_what_the_agent_needs_and_what_keeps_it_off_nodes(all_on, render):
    pinned = {"colocation_enable": True, "default_ns": {"pool": "infra"}}
    warning = "custom.default_ns holds for the agent too"

    for words in ("pod-security.kubernetes.io/enforce=privileged", "Switching an add-on off"):
        assert words in all_on.notes
    assert warning in render(custom=pinned).notes
    assert warning not in render(custom=pinned | {"agent_ns": {"pool": "shared"}}).notes + all_on.notes


def test_the_notes_name_values_whose_switch_is_off(render):
    notes = render(custom={"agent_oversubscription_ratio": 40, "descheduler_interval": "1m"}).notes

    assert "custom.agent_oversubscription_ratio: custom.colocation_enable is false" in notes
    assert "custom.descheduler_interval: custom.descheduler_enable is false" in notes
