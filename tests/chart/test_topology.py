"""The values for topology discovery, node shards and the LLDP collector."""

from pumice_controllers.lldp.collector import collector_flags


def test_the_controllers_find_their_config_maps_in_any_release(render):
    custom = {
        "controller_config_override": "networkTopologyDiscovery: []\n",
        "controller_enabled_controllers": "*,+sharding-controller",
        "sharding_configmap_data": "schedulerConfigs: [{name: big}]",
        "scheduler_sharding_mode": "hard",
        "scheduler_sharding_name": "big",
    }
    rendered = render(release="batch", namespace="ml", custom=custom)
    maps, controllers = rendered.named("ConfigMap"), rendered.options("controllers")
    environment = {each["name"]: each["value"] for each in rendered.container("controllers")["env"]}
    arguments = rendered.container("scheduler")["args"]

    assert environment == {"HELM_RELEASE_NAME": "batch", "KUBE_POD_NAMESPACE": "ml"}
    assert maps["batch-controller-configmap"]["data"] == {"volcano-controller.conf": "networkTopologyDiscovery: []\n"}
    assert maps[controllers.sharding_configmap]["data"] == {"sharding.yaml": custom["sharding_configmap_data"]}
    assert maps[controllers.sharding_configmap]["metadata"]["namespace"] == controllers.sharding_configmap_namespace
    assert {"--scheduler-sharding-mode=hard", "--scheduler-sharding-name=big"} <= set(arguments)
    assert "shard" not in rendered.notes


def test_by_default_nothing_is_written_over_and_nothing_runs_on_the_nodes(default):
    assert [default.named("ConfigMap")[f"volcano-{n}-configmap"].get("data") for n in ("controller", "sharding")] == [
        None
    ] * 2
    assert default.named("DaemonSet", "ValidatingAdmissionPolicy") == {}


def test_the_notes_say_that_the_sharding_controller_is_off(render):
    notes = render(custom={"sharding_configmap_data": "a: b", "scheduler_sharding_mode": "soft"}).notes

    assert "leaves sharding-controller off" in notes
    assert "write the scheduler's NodeShard yourself" in notes


def test_the_collector_gets_lldpds_socket_and_nothing_else_of_the_host(render):
    rendered = render(lldpCollector={"enabled": True, "image": "mine:1", "socketGroup": 117, "interval": "5m"})
    pod = rendered.named("DaemonSet")["volcano-lldp-collector"]["spec"]["template"]["spec"]
    [container], flags = pod["containers"], collector_flags()
    options = flags.parse(container["args"])

    assert (container["command"], options.interval) == ([flags.program], 300)
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == [options.socket]
    assert [volume["hostPath"] for volume in pod["volumes"]] == [{"path": "/run/lldpd.socket", "type": "Socket"}]
    assert not {"hostNetwork", "hostPID"} & set(pod)
    assert (pod["securityContext"]["runAsUser"], pod["securityContext"]["supplementalGroups"]) == (1000, [117])
    assert rendered.named("ClusterRole")[pod["serviceAccountName"]]["rules"] == [
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]}
    ]
