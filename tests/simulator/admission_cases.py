"""Manifests with the field at fault, or None. The offline rules are held to these, and so is a real cluster."""

from pumice.api import keys, kinds
from pumice_sandbox.builders import job, manifest, pod, pod_group, pod_template, queue, task

GPU = "nvidia.com/gpu"
POD_SPEC = "spec.tasks[0].template.spec"
CONTAINER = f"{POD_SPEC}.containers[0]"

EXISTING = [
    manifest(kinds.PRIORITY_CLASS, "high", value=100),
    queue("lab", capability={"cpu": 8}, deserved={"cpu": 4}),
    queue("vision", parent="lab", annotations={keys.MAX_PRIORITY: "10"}),
    queue("private", annotations={keys.ALLOWED_NAMESPACES: "other"}),
]


def with_spec(**fields):
    return job("j", task("w", 2), **fields)


def with_pod_spec(**fields):
    made = with_spec()
    made["spec"]["tasks"][0]["template"]["spec"] |= fields
    return made


def with_container(**fields):
    return with_pod_spec(containers=[{"name": "main", "image": "busybox"} | fields])


def with_expression(**expression):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone"} | expression]}]}
    return with_pod_spec(affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})


def hyper_node(selector):
    return manifest(kinds.HYPER_NODE, "h", spec={"tier": 1, "members": [{"type": "Node", "selector": selector}]})


def deployment(selected, restart_policy="Always"):
    template = pod_template(restartPolicy=restart_policy) | {"metadata": {"labels": {"app": "a"}}}
    return manifest(kinds.DEPLOYMENT, "d", spec={"selector": {"matchLabels": {"app": selected}}, "template": template})


def cron_job(schedule):
    return manifest(kinds.CRON_JOB, "c", spec={"schedule": schedule, "jobTemplate": {"spec": with_spec()["spec"]}})


EXPRESSION = (
    f"{POD_SPEC}.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
    ".nodeSelectorTerms[0].matchExpressions[0]"
)
NAMED = {"exactMatch": {"name": "n0"}}

CASES = {
    "a plain job": (with_spec(), None),
    "a job with plugins": (with_spec(plugins={"ssh": [], "pytorch": ["--master=w"]}), None),
    "nulls are absent": (with_spec(policies=None, minAvailable=None), None),
    "the status of a new job is dropped": (with_spec() | {"status": {"running": -1}}, None),
    "a misspelt field": (with_spec(minAvailible=1), "spec.minAvailible"),
    "a misspelt field of the metadata": (with_spec() | {"metadata": {"name": "j", "lables": {}}}, "metadata.lables"),
    "a number in quotes": (job("j", task("w", "2")), "spec.tasks[0].replicas"),
    "a CRD takes more than 32 bits": (with_spec(maxRetry=2**31), None),
    "negative replicas": (job("j", task("w", -1)), "spec.tasks[0].replicas"),
    "a map for a list": (with_spec(policies={"event": "PodFailed"}), "spec.policies"),
    "an empty item": (with_spec(policies=[None]), "spec.policies[0]"),
    "an unknown event": (with_spec(policies=[{"event": "Oops", "action": "AbortJob"}]), "spec.policies[0].event"),
    "no task": (job("j"), "spec.tasks"),
    "two tasks of one name": (job("j", task("w", 1), task("w", 1)), "spec.tasks[1].name"),
    "a gang larger than the job": (with_spec(minAvailable=3), "spec.minAvailable"),
    "an unknown plugin": (with_spec(plugins={"shh": []}), "spec.plugins[shh]"),
    "a capital in a name": (job("Train", task("w", 1)), "metadata.name"),
    "a space in a label": (job("j", task("w", 1), labels={"team": "a b"}), "metadata.labels[team]"),
    "two slashes in a key": (job("j", task("w", 1), annotations={"a/b/c": ""}), "metadata.annotations[a/b/c]"),
    "a leaf queue": (with_spec(queue="vision"), None),
    "a missing queue": (with_spec(queue="nowhere"), "spec.queue"),
    "a queue with children": (with_spec(queue="lab"), "spec.queue"),
    "the root queue": (with_spec(queue="root"), "spec.queue"),
    "a queue of another namespace": (with_spec(queue="private"), "spec.queue"),
    "a priority above the queue's": (with_spec(queue="vision", priorityClassName="high"), "spec.priorityClassName"),
    "no container": (with_pod_spec(containers=[]), f"{POD_SPEC}.containers"),
    "no image": (with_container(image=""), f"{CONTAINER}.image"),
    "a misspelt field of a container": (with_container(resource={}), f"{CONTAINER}.resource"),
    "a command that is no list": (with_container(command="sleep 1"), f"{CONTAINER}.command"),
    "a fraction of a CPU": (with_container(resources={"limits": {"cpu": 0.5}}), None),
    "a bad quantity": (
        with_container(resources={"limits": {"memory": "1GB"}}),
        f"{CONTAINER}.resources.limits[memory]",
    ),
    "half a GPU": (with_container(resources={"limits": {GPU: 0.5}}), f"{CONTAINER}.resources.limits[{GPU}]"),
    "a GPU with no domain": (with_container(resources={"limits": {"gpu": 1}}), f"{CONTAINER}.resources.limits[gpu]"),
    "a GPU with no limit": (with_container(resources={"requests": {GPU: 1}}), f"{CONTAINER}.resources.requests[{GPU}]"),
    "a request above its limit": (
        with_container(resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}}),
        f"{CONTAINER}.resources.requests[cpu]",
    ),
    "a mount with no volume": (
        with_container(volumeMounts=[{"name": "x", "mountPath": "/x"}]),
        f"{CONTAINER}.volumeMounts[0].name",
    ),
    "a port too high": (with_container(ports=[{"containerPort": 70000}]), f"{CONTAINER}.ports[0].containerPort"),
    "a probe on a named port": (with_container(readinessProbe={"tcpSocket": {"port": "http"}}), None),
    "a volume with a size": (with_pod_spec(volumes=[{"name": "x", "emptyDir": {"sizeLimit": 1024}}]), None),
    "a volume with two sources": (
        with_pod_spec(volumes=[{"name": "x", "emptyDir": {}, "hostPath": {"path": "/x"}}]),
        f"{POD_SPEC}.volumes[0]",
    ),
    "a restart policy in lower case": (with_pod_spec(restartPolicy="never"), f"{POD_SPEC}.restartPolicy"),
    "a toleration of everything": (with_pod_spec(tolerations=[{"operator": "Exists"}]), None),
    "a toleration with no key": (with_pod_spec(tolerations=[{"value": "x"}]), f"{POD_SPEC}.tolerations[0].operator"),
    "an affinity": (with_expression(operator="In", values=["a"]), None),
    "an affinity with no values": (with_expression(operator="In"), f"{EXPRESSION}.values"),
    "an unknown operator": (with_expression(operator="Equals"), f"{EXPRESSION}.operator"),
    "a queue": (queue("q", 0, capability={"cpu": "0.5", "memory": "1Gi"}), None),
    "a fraction in a queue": (queue("q", capability={"cpu": 0.5}), "spec.capability[cpu]"),
    "a negative weight": (queue("q", -1), "spec.weight"),
    "more deserved than allowed": (queue("q", capability={"cpu": 1}, deserved={"cpu": 2}), "spec.deserved[cpu]"),
    "a missing parent": (queue("q", parent="nowhere"), "spec.parent"),
    "a child above its parent": (queue("q", parent="lab", capability={"cpu": 9}), "spec.capability[cpu]"),
    "a group": (pod_group("g", 2, minResources={"cpu": 2}), None),
    "a group in a missing queue": (pod_group("g", 2, "nowhere"), "spec.queue"),
    "a pod": (pod("p", gpu=1, priorityClassName="high"), None),
    "a pod of a system class": (pod("p", priorityClassName="system-node-critical"), None),
    "a pod of a missing class": (pod("p", priorityClassName="nowhere"), "spec.priorityClassName"),
    "a pod that sets its own priority": (pod("p", priority=5), "spec.priority"),
    "too high a class": (manifest(kinds.PRIORITY_CLASS, "c", value=2 * 10**9), "value"),
    "a node": (manifest(kinds.NODE, "n") | {"status": {"capacity": {"cpu": 4}}}, None),
    "a taint with no effect": (manifest(kinds.NODE, "n", spec={"taints": [{"key": "a"}]}), "spec.taints[0].effect"),
    "a Deployment": (deployment("a"), None),
    "a Deployment that selects other pods": (deployment("b"), "spec.template.metadata.labels"),
    "a Deployment whose pods end": (deployment("a", "Never"), "spec.template.spec.restartPolicy"),
    "a schedule": (cron_job("0 * * * *"), None),
    "a bad schedule": (cron_job("hourly"), "spec.schedule"),
    "a HyperNode": (hyper_node(NAMED), None),
    "an empty selector": (hyper_node({}), "spec.members[0].selector"),
    "two selectors in one": (hyper_node(NAMED | {"regexMatch": {"pattern": "n"}}), "spec.members[0].selector"),
    "a VolcanoJob before its queue": (with_spec(queue="nowhere") | {"kind": "VolcanoJob"}, None),
    "a kind in another version": (queue("q") | {"apiVersion": "scheduling.volcano.sh/v1"}, "apiVersion"),
    "a misspelt kind": (queue("q") | {"kind": "Qeueu"}, "kind"),
}

ONLY_A_CLUSTER_KNOWS = {
    "a missing queue",
    "a missing parent",
    "a group in a missing queue",
    "a pod of a missing class",
    "a pod that sets its own priority",
}
