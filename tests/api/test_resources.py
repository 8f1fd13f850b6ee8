import pytest

from pumice.api.resources import (
    format_resources,
    is_node_resource,
    parse_resources,
    pod_limits,
    pod_requests,
    quota_usage,
)


def container(name="main", limits=None, **requests):
    return {"name": name, "resources": {"requests": requests, "limits": limits}}


def sidecar(**requests):
    return container("sidecar", **requests) | {"restartPolicy": "Always"}


REQUESTS = {
    "containers add up": ({"containers": [container(cpu=1), container(cpu="500m", memory="1Gi")]}, "1500m", "1Gi"),
    "a limit stands in for a missing request": (
        {"containers": [container(cpu=1, limits={"cpu": 4, "memory": "1G"})]},
        "1",
        "1G",
    ),
    "a request of zero is not missing": ({"containers": [container(cpu=0, limits={"cpu": 4})]}, "0", None),
    "a null is missing": ({"containers": [container(cpu=None, limits={"cpu": 4}), {"resources": None}]}, "4", None),
    "the largest init container counts, resource by resource": (
        {"initContainers": [container(cpu=3), container(memory="1Mi")], "containers": [container(cpu=1, memory="2Mi")]},
        "3",
        "2Mi",
    ),
    "a sidecar runs beside the containers": (
        {"initContainers": [sidecar(cpu=1)], "containers": [container(cpu=2)]},
        "3",
        None,
    ),
    "an init container runs beside earlier sidecars only": (
        {"initContainers": [sidecar(cpu=1), container(cpu=5), sidecar(cpu=2)], "containers": [container(cpu=1)]},
        "6",
        None,
    ),
    "overhead is added": ({"containers": [container(cpu=1)], "overhead": {"cpu": "250m"}}, "1250m", None),
    "a pod-level request replaces the sum": (
        {"containers": [container(cpu=1, memory="1Gi")], "resources": {"requests": {"cpu": 4}}},
        "4",
        "1Gi",
    ),
    "a pod-level limit stands in only where no container asks": (
        {"containers": [container(cpu=1)], "resources": {"limits": {"cpu": 4, "memory": "1Gi"}}},
        "1",
        "1Gi",
    ),
}


@pytest.mark.parametrize(("spec", "cpu", "memory"), REQUESTS.values(), ids=list(REQUESTS))
def test_pod_requests(spec, cpu, memory):
    assert pod_requests(spec) == parse_resources({"cpu": cpu, "memory": memory})


def resized(has, granted=None, **status):
    entry = {"name": "main", "resources": {"requests": {"cpu": has}}, "allocatedResources": {"cpu": granted or has}}
    return {"containerStatuses": [entry], **status}


RESIZES = {
    "a shrinking container holds what it has": (resized(4), 4),
    "a growing container holds what it asks for": (resized(1), 2),
    "what was granted counts": (resized(1, granted=3), 3),
    "an infeasible resize is left out": (
        resized(1, conditions=[{"type": "PodResizePending", "reason": "Infeasible"}]),
        1,
    ),
    "a status without resources changes nothing": ({"containerStatuses": [{"name": "main"}]}, 2),
}


@pytest.mark.parametrize(("status", "cpu"), RESIZES.values(), ids=list(RESIZES))
def test_requests_during_a_resize(status, cpu):
    assert pod_requests({"containers": [container(cpu=2)]}, status) == parse_resources({"cpu": cpu})


def test_overhead_limits_only_what_has_a_limit():
    spec = {"containers": [container(limits={"cpu": 1})], "overhead": {"cpu": 1, "memory": "1Gi"}}
    assert format_resources(pod_limits(spec)) == {"cpu": "2"}


def test_of_the_names_under_kubernetes_io_only_batch_resources_are_counted():
    limits = {"kubernetes.io/batch-cpu": 500, "deviceclass.resource.kubernetes.io/gpu": 1}
    usage = quota_usage({"containers": [container(limits=limits)]})
    assert usage.keys() == {"pods", "count/pods", "kubernetes.io/batch-cpu"}


def test_quota_usage():
    limits = {"cpu": 2, "memory": "1Gi", "nvidia.com/gpu": 1, "hugepages-2Mi": "4Mi"}
    assert format_resources(quota_usage({"containers": [container(cpu="500m", limits=limits)]})) == {
        "pods": "1",
        "count/pods": "1",
        "cpu": "500m",
        "requests.cpu": "500m",
        "limits.cpu": "2",
        "memory": "1Gi",
        "requests.memory": "1Gi",
        "limits.memory": "1Gi",
        "nvidia.com/gpu": "1",
        "requests.nvidia.com/gpu": "1",
        "hugepages-2Mi": "4Mi",
        "requests.hugepages-2Mi": "4Mi",
    }


def test_bytes_get_the_shorter_spelling():
    written = {"memory": "10G", "ephemeral-storage": "10Gi", "cpu": "1024"}
    assert format_resources(parse_resources(written)) == written


def test_node_resources():
    offered = ["cpu", "pods", "hugepages-1Gi", "attachable-volumes-csi-x", "nvidia.com/gpu", "kubernetes.io/batch-cpu"]
    quota_only = ["count/pods", "requests.cpu", "limits.memory", "requests.nvidia.com/gpu", "services"]
    assert [name for name in offered + quota_only if is_node_resource(name)] == offered
