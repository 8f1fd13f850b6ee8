"""The counter of resource-seconds."""

import itertools

from prometheus_client.parser import text_string_to_metric_families

from pumice.kube.store import Store
from pumice.runtime.metrics import render
from pumice_scheduler.shell import meter
from pumice_scheduler.shell.caches import Scope
from tests.scheduler.world import GPU, pod, pod_group

SCOPE = Scope(["volcano"], "default", [])


class Metered:
    def __init__(self):
        self.now = 1000.0
        self._stores = {"Pod": Store(SCOPE.pod), "PodGroup": Store(SCOPE.group)}
        self._versions = itertools.count()

    def take_over(self):
        meter.Meter(self._stores["Pod"], self._stores["PodGroup"], lambda: self.now)
        return self

    def put(self, *objects, phase="Running", **metadata):
        for raw in objects:
            identity = {"uid": raw["metadata"]["name"], "resourceVersion": str(next(self._versions))}
            status = {"phase": phase} if raw["kind"] == "Pod" else {}
            self._stores[raw["kind"]].put(raw | {"metadata": raw["metadata"] | identity | metadata, "status": status})
        return self

    def remove(self, raw):
        self._stores[raw["kind"]].remove(raw)
        return self

    def wait(self, seconds):
        self.now += seconds
        return self

    def counted(self, resource=GPU, leading=True):
        return {
            (sample.labels["queue_name"], sample.labels["namespace_name"]): sample.value
            for family in text_string_to_metric_families(render(leading=leading).decode())
            for sample in family.samples
            if sample.name == "pumice_resource_seconds_total" and sample.labels["resource"] == resource
        }


def bound(name, group="g", **fields):
    return pod(name, group, nodeName="n0", **{"gpu": 1, **fields})


def test_a_pod_counts_from_its_bind_until_it_has_left_its_node():
    group, running = pod_group("g", 1, "q"), bound("p", cpu="500m", memory="1Ki", gpu=2)
    cluster = Metered().take_over().put(group).put(pod("p", "g", gpu=2), phase="Pending")
    assert cluster.wait(100).counted() == {}
    assert cluster.put(running, phase="Pending").wait(1).counted() == {("q", "default"): 2}
    assert cluster.put(running).wait(4).counted() == {("q", "default"): 10}
    cluster.remove(group).put(running, deletionTimestamp="2027-01-01T00:00:00Z").wait(5).remove(running).wait(100)
    totals = {resource: cluster.counted(resource)["q", "default"] for resource in ("cpu", "memory", GPU, "pods")}
    assert totals == {"cpu": 5, "memory": 10240, GPU: 20, "pods": 10}


def test_finished_pods_and_those_of_other_schedulers_do_not_count():
    cluster = Metered().take_over().put(pod_group("g", 1), bound("good"), bound("bad"), bound("other", None)).wait(1)
    cluster.put(bound("good"), phase="Succeeded").wait(1).put(bound("bad"), phase="Failed").wait(1)
    assert cluster.remove(bound("good")).wait(1).counted() == {("default", "default"): 3}


def test_queues_and_namespaces_are_counted_apart():
    cluster = Metered().take_over()
    for gpus, (queue, namespace) in enumerate([("q", "a"), ("q", "b"), ("r", "a")], start=1):
        cluster.put(pod_group(queue, 1, queue, namespace=namespace), bound(queue, queue, namespace=namespace, gpu=gpus))
    cluster.put(bound("orphan", "gone", gpu=4))
    assert cluster.wait(1).counted() == {("q", "a"): 1, ("q", "b"): 2, ("r", "a"): 3, ("", "default"): 4}


def test_a_resized_pod_counts_at_each_size_for_its_time():
    cluster = Metered().take_over().put(pod_group("g", 1), bound("p", cpu=1)).wait(10).put(bound("p", cpu=3)).wait(1)
    assert cluster.counted("cpu") == {("default", "default"): 13}


def test_a_new_leader_starts_from_zero_and_a_standby_exports_nothing():
    cluster = Metered().put(pod_group("g", 1), bound("p")).wait(100).take_over()
    assert cluster.counted() == {("default", "default"): 0}
    assert cluster.wait(7).counted() == {("default", "default"): 7}
    assert cluster.counted(leading=False) == {}


def test_only_the_series_that_have_been_idle_longest_go(monkeypatch):
    monkeypatch.setattr(meter, "MOST_IDLE_ACCOUNTS", 2)
    cluster = Metered().take_over()
    for namespace in "ab":
        cluster.put(bound("p", namespace=namespace)).wait(1).remove(bound("p", namespace=namespace))
    cluster.put(bound("p", namespace="a"))
    for namespace in "cd":
        cluster.put(bound("p", namespace=namespace)).wait(1).remove(bound("p", namespace=namespace))
    assert cluster.counted() == {("", "a"): 3, ("", "c"): 1, ("", "d"): 1}
