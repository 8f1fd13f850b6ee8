"""Random pods. Each takes a few rules of every sort, from so few labels that the rules often bite."""

from e2e.differential import random_nodes
from e2e.differential.random_nodes import HOST, IMAGE_MEBIBYTES, NAMES, PREFERRED, RACK, RACKS, REQUIRED, ZONE, ZONES
from pumice.api import keys, kinds
from pumice_sandbox.builders import manifest
from pumice_sandbox.nodes import GPU

NAMESPACES = ["red", "green", "blue"]
RUN = "run"
"""The label that only `matchLabelKeys` and `mismatchLabelKeys` name."""

_POD_LABELS = {"app": ["db", "web", "cache", "train", "serve"], "tier": ["front", "back"]}
_NAMESPACE_LABELS = {"team": ["ml", "ops"]}
_DOMAINS = {HOST: len(NAMES), RACK: len(RACKS), ZONE: len(ZONES)}
_RUNTIME_CLASS = kinds.Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)


def fixtures():
    """By kind, what the pods refer to. A Service gives its pods the default spread."""
    overhead = {"podFixed": {"cpu": "750m", "memory": "1Gi"}}
    service = {"clusterIP": "None", "selector": {"app": "web"}}
    return [
        (_RUNTIME_CLASS, manifest(_RUNTIME_CLASS, "heavy", handler="heavy", overhead=overhead)),
        (kinds.SERVICE, manifest(kinds.SERVICE, "web", namespace=NAMESPACES[0], spec=service)),
    ]


def random_namespace(dice, name):
    return manifest(kinds.NAMESPACE, name, labels=dice.fields(team=(0.8, dice.choice(_NAMESPACE_LABELS["team"]))))


def random_labels(dice):
    app, tier = map(dice.choice, _POD_LABELS.values())
    return dice.fields(app=(0.95, app), tier=(0.7, tier), **{RUN: (0.85, dice.one_of("1", "2"))})


def random_pod(dice, name):
    labels = random_labels(dice)
    affinity = {
        "nodeAffinity": random_nodes.node_affinity(dice),
        "podAffinity": _pod_affinity(dice, labels, 0.2, [HOST, RACK, ZONE]),
        "podAntiAffinity": _pod_affinity(dice, labels, 0.2, [HOST, HOST, HOST, RACK, RACK, ZONE]),
    }
    spread_keys = dice.some([HOST, RACK, ZONE]) if dice.chance(0.55) else []
    spec = {
        **_workload(dice),
        "affinity": {side: rules for side, rules in affinity.items() if rules},
        "topologySpreadConstraints": [_spread(dice, labels, key) for key in spread_keys],
        **dice.fields(
            nodeSelector=(0.35 if spread_keys else 0.08, random_nodes.node_selector(dice)),
            tolerations=(0.45, dice.several(random_nodes.toleration, 3)),
            runtimeClassName=(0.12, "heavy"),
        ),
    }
    group = {keys.GROUP_NAME: name}
    return manifest(kinds.POD, name, namespace=dice.choice(NAMESPACES), labels=labels, annotations=group, spec=spec)


def _workload(dice):
    containers = dice.several(_container)
    starters = dice.several(_init_container, 3) if dice.chance(0.25) else []
    everything = [*starters, *containers]
    for index, container in enumerate(everything):
        container["name"] = f"c{index}"
    if dice.chance(0.1):
        containers[0]["resources"].setdefault("limits", {})[GPU] = dice.one_of("1", "2")
    spec = {"containers": containers, "initContainers": starters}
    if dice.chance(0.18):
        port = {"containerPort": dice.one_of(80, 443), **dice.fields(protocol=(0.25, "UDP"))}
        spec["hostNetwork"] = dice.chance(0.2)
        if not spec["hostNetwork"]:
            port |= {"hostPort": port["containerPort"], **dice.fields(hostIP=(0.4, f"127.0.0.{dice.randint(1, 2)}"))}
        dice.choice(everything)["ports"] = [port]
    if not starters and dice.chance(0.15):  # it may not be less than what the containers ask for together
        spec["resources"] = {"requests": dice.one_of({"cpu": "3"}, {"memory": "7Gi"}, {"cpu": "4", "memory": "6Gi"})}
    return spec


def _container(dice):
    amounts = dice.fields(
        cpu=(0.85, dice.one_of("100m", "250m", "500m", "1", "1500m")),
        memory=(0.75, dice.one_of("128Mi", "500M", "1Gi", "3Gi")),
    )
    image = dice.one_of(*IMAGE_MEBIBYTES, "tools", "absent:1")
    return {"image": image, "resources": {dice.one_of("requests", "requests", "limits"): amounts}}


def _init_container(dice):
    if dice.chance(0.5):
        return _container(dice) | {"restartPolicy": "Always"}
    return _container(dice) | {"resources": {"requests": dice.one_of({"cpu": "2"}, {"cpu": "3"}, {"memory": "5Gi"})}}


def _pod_affinity(dice, labels, probability, topology_keys):
    def term(dice):
        return _term(dice, labels) | {"topologyKey": dice.choice(topology_keys)}

    preferences = [{"weight": dice.randint(1, 100), "podAffinityTerm": each} for each in dice.several(term)]
    return dice.fields(**{REQUIRED: (probability, dice.several(term)), PREFERRED: (0.1, preferences)})


def _term(dice, labels):
    term = dice.fields(
        labelSelector=(0.97, _pod_selector(dice, labels)),
        namespaces=(0.25, dice.some(NAMESPACES)),
        namespaceSelector=(0.25, {} if dice.chance(0.3) else _namespace_selector(dice)),
    )
    if "labelSelector" in term and dice.chance(0.5):
        term[dice.one_of("matchLabelKeys", "matchLabelKeys", "mismatchLabelKeys")] = [RUN]
    return term


def _spread(dice, labels, topology_key):
    binding = dice.chance(0.8)
    rule = {
        "topologyKey": topology_key,
        "maxSkew": dice.one_of(1, 1, 1, 1, 2),
        "whenUnsatisfiable": "DoNotSchedule" if binding else "ScheduleAnyway",
        **dice.fields(
            labelSelector=(0.97, _pod_selector(dice, labels, wide=0.75)),
            minDomains=(0.45 if binding else 0, _DOMAINS[topology_key] + dice.one_of(-1, 0, 1, 1)),
            nodeAffinityPolicy=(0.7, dice.one_of("Honor", "Ignore", "Ignore")),
            nodeTaintsPolicy=(0.8, dice.one_of("Honor", "Honor", "Honor", "Ignore")),
        ),
    }
    return rule | dice.fields(matchLabelKeys=(0.3 if "labelSelector" in rule else 0, [RUN]))


def _pod_selector(dice, labels, wide=0.15):
    """Often it picks the pod itself, as most real ones do."""
    if dice.chance(wide):
        return {} if dice.chance(0.05) else _selector(dice, _POD_LABELS)
    apps = _POD_LABELS["app"]
    return {"matchLabels": {"app": labels.get("app", apps[0]) if dice.chance(0.6) else dice.choice(apps)}}


def _namespace_selector(dice):
    """It asks for a label that every namespace has, to keep clear of a fault in kube-scheduler 1.34.

    There, if the selector of a waiting pod would match a namespace without labels, it is taken to match all.
    """
    named = {"key": "kubernetes.io/metadata.name", "operator": "Exists"}
    return {"matchExpressions": [named, *_selector(dice, _NAMESPACE_LABELS)["matchExpressions"]]}


def _selector(dice, vocabulary):
    key, operator = (
        dice.choice(list(vocabulary)),
        dice.one_of("In", "In", "NotIn", "NotIn", "Exists", "Exists", "DoesNotExist"),
    )
    values = dice.some(vocabulary[key]) if "In" in operator else []
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
