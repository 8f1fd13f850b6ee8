"""Manifests that several operators make. They name no namespace: the tenant that creates them adds its own."""

from e2e.support import manifest, pod_template
from pumice.api.kinds import BATCH_JOB, POD, POD_GROUP, STATEFUL_SET

# Spelt out here and not imported, because the clients spell them out too.
GROUP = "scheduling.k8s.io/group-name"
ROLE = "volcano.sh/task-spec"


def owned_by(body, owner):
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }
    return {**body, "metadata": {**body["metadata"], "ownerReferences": [reference]}}


def group(name, spec, **fields):
    return manifest(POD_GROUP, name, namespace="", spec=spec, **fields)


def member(group_name, role=None, **fields):
    """The template of a group's pods, with the arguments of `pod_template`."""
    annotations = {GROUP: group_name} | ({ROLE: role} if role else {})
    return pod_template(annotations=annotations, **{"schedulerName": "volcano", **fields})


def pod(name, template):
    return manifest(POD, name, namespace="", **template["metadata"], spec=template["spec"])


def batch_job(name, template, pods=1, **spec):
    spec = {"parallelism": pods, "completions": pods, "template": template, **spec}
    return manifest(BATCH_JOB, name, namespace="", spec=spec)


def stateful_set(name, template, replicas=1, **spec):
    labels = {"set": name}
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {**template["metadata"], "labels": labels},
            "spec": {**template["spec"], "restartPolicy": "Always"},
        },
        **spec,
    }
    return manifest(STATEFUL_SET, name, namespace="", spec=spec)
