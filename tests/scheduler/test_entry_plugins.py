"""The plugins resourcequota and sla."""

import pytest

from pumice.api import keys
from pumice.api.objects import format_time
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.quotas import QuotaInfo
from tests.scheduler.entry import Cluster, sized
from tests.scheduler.world import START, configuration, gang, node, nodes, pod, pod_group, queue

QUOTAS = configuration(tiers=[["priority", "gang"], ["resourcequota", "overcommit", "predicates", "proportion"]])


def quota(hard, used=None, namespace="default"):
    metadata = {"name": "team", "namespace": namespace}
    return {"kind": "ResourceQuota", "metadata": metadata, "status": {"hard": hard, "used": used or {}}}


def wants(name, needs, **fields):
    return pod_group(name, 2, minResources=needs, **fields)


TWO = {"cpu": 2, "requests.cpu": 2, "limits.cpu": 4, "pods": 2, "count/pods": 2}
ADMISSIONS = {
    "admitted jobs count": ([quota({"requests.cpu": 5})], {"a", "b"}),
    "so does what is used": ([quota({"cpu": 5}, {"cpu": "1500m"})], {"a"}),
    "limits": ([quota({"limits.cpu": 4})], {"a"}),
    "the number of pods": ([quota({"count/pods": 1})], set()),
    "a key that the jobs do not name": ([quota({"memory": 0})], {"a", "b", "c"}),
    "another namespace's quota": ([quota({"cpu": 0}, namespace="other")], {"a", "b", "c"}),
    "one that is not counted yet": ([quota({}) | {"spec": {"hard": {"cpu": 2}}}], {"a"}),
    "a job that its queue refuses books nothing": (
        [quota({"cpu": 4}), queue("q", capability={"cpu": 1}), wants("refused", TWO, queue="q")],
        {"a", "b"},
    ),
}


@pytest.mark.parametrize(("objects", "want"), ADMISSIONS.values(), ids=list(ADMISSIONS))
def test_three_jobs_of_two_cpus(objects, want):
    assert Cluster(nodes(2), *objects, *(wants(name, TWO) for name in "abc"), config=QUOTAS).run().admitted() == want


def test_a_job_is_booked_until_its_pods_count_and_then_not_twice():
    cluster = Cluster(nodes(1), quota({"cpu": 4, "limits.cpu": 8}), wants("a", TWO), config=QUOTAS).run(100)
    cluster.add(wants("large", {"cpu": 3})).run().restart().run()
    assert (
        "resource quota insufficient, requested: cpu=3, used: cpu=2, limited: cpu=4" in cluster.groups["large"].why_not
    )
    cluster.add(pod("a-0", "a"), pod("a-1", "a"), quota({"cpu": 4, "limits.cpu": 8}, {"cpu": 2, "limits.cpu": 4}))
    assert cluster.add(wants("b", TWO)).run().admitted() == {"a", "b"}
    assert "large" not in cluster.end("b").run().admitted()
    assert "large" in cluster.end("a").add(quota({"cpu": 4})).run().admitted()


def test_deleting_an_admitted_group_lets_the_next_in():
    cluster = Cluster(nodes(1), quota({"cpu": 2}), wants("a", TWO), wants("b", TWO), config=QUOTAS).run()
    assert cluster.end("a").run().admitted() == {"b"}


def test_pods_that_exist_before_admission_are_not_asked_for_again():
    assert Cluster(nodes(1), quota({"cpu": 2}, {"cpu": 2}), sized("a", 2), config=QUOTAS).run().running() == {"a": 2}


def test_a_job_that_an_earlier_tier_admits_is_booked():
    config = configuration(tiers=[["sla"], ["resourcequota"]])
    late = wants("late", TWO, annotations={keys.SLA_WAITING_TIME: "1s"})
    assert Cluster(nodes(1), quota({"cpu": 2}), wants("a", TWO), late, config=config).run().admitted() == {"late"}


def test_nothing_is_admitted_while_quotas_cannot_be_read():
    cluster = Cluster(nodes(1), wants("a", TWO), config=QUOTAS).tell(Readability(QuotaInfo, False)).run()
    assert "cannot read resourcequotas" in cluster.groups["a"].why_not
    assert cluster.tell(Readability(QuotaInfo, True)).run().admitted() == {"a"}


def sla(waiting_time=None, actions=None):
    tiers = [["priority", "sla"], ["gang"], ["overcommit", "predicates", "proportion"]]
    return configuration(actions, tiers, arguments={"sla": {"sla-waiting-time": waiting_time}})


def new(job, waiting_time=None, key=keys.SLA_WAITING_TIME):
    """Created just now."""
    group, *pods = job
    fields = {"creationTimestamp": format_time(START), "annotations": {key: waiting_time} if waiting_time else {}}
    return [group | {"metadata": group["metadata"] | fields}, *pods]


def test_the_job_whose_time_ends_first_goes_first():
    bare = new(gang("c", 1), "2h", keys.BARE_SLA_WAITING_TIME)
    cluster = Cluster(nodes(1), new(gang("a", 1)), new(gang("b", 1), "3h"), bare, config=sla()).run()
    assert cluster.binds == [["c-w-0"], ["b-w-0"], ["a-w-0"]]


@pytest.mark.parametrize(("own", "default"), [("1m", None), (None, "1m"), ("1m", "1h"), ("-5s", "1m")])
def test_a_job_is_admitted_at_its_moment_and_never_passes_a_capability(own, default):
    cluster = Cluster(nodes(1), queue("q", capability={"cpu": 3}), sized("busy", 2, "q"), config=sla(default)).run(0)
    cluster.submit(new(sized("late", 2, "q"), own))
    assert "late" not in cluster.run(59).admitted()
    assert "late" in cluster.run(5).admitted()
    assert cluster.running() == {"busy": 2}


def test_an_overdue_gang_keeps_the_room_that_it_finds():
    small = [gang(f"s{index}", 1) for index in range(6)]
    cluster = Cluster(node("n", cpu=3), *small[:3], config=sla()).run().add(new(gang("wide", 3), "1m"), *small[3:])
    assert "s3" in cluster.run().end("s0").run().running()
    assert cluster.run(60).end("s1").run().end("s2").run().running() == {"s3": 1}
    assert cluster.end("s3").run().running() == {"wide": 3}


@pytest.mark.parametrize(("size", "spec"), [(5, {}), (4, {"capability": {"cpu": 3}})])
def test_an_overdue_gang_that_can_never_start_keeps_no_room(size, spec):
    cluster = Cluster(node("n", cpu=4), queue("q", **spec), new(gang("huge", size, queue="q"), "1s"), config=sla())
    assert cluster.run().add(gang("small", 2, queue="q")).run().running() == {"small": 2}


@pytest.mark.parametrize(("room", "evicted"), [(2, 2), (1, 0)])
def test_an_overdue_gang_evicts_only_if_all_of_it_then_fits(room, evicted):
    low, high = ({"priorityClassName": name} for name in ("low", "high"))
    running = gang("low", room, 1, group=low), gang("peer", 3 - room, group=high)
    cluster = Cluster(node("n", cpu=3), *running, config=sla(actions="enqueue, allocate, preempt")).run()
    assert len(cluster.add(new(gang("late", 2, group=high), "1s")).run().evictions) == evicted


def test_an_overdue_gang_that_holds_part_of_its_room_still_evicts_for_the_rest():
    low, high = ({"priorityClassName": name} for name in ("low", "high"))
    cluster = Cluster(node("n", cpu=3), gang("low", 2, 1, group=low), config=sla(actions="enqueue, allocate, preempt"))
    cluster.run().change_pod("low-w-1", deleting=True).add(new(gang("late", 3, group=high), "1s"))
    assert cluster.run().evictions == ["low-w-0"]


def test_a_waiting_job_says_that_its_waiting_time_cannot_be_read():
    cluster = Cluster(nodes(1), new(gang("a", 9), "soon"), config=sla()).run()
    assert "sla-waiting-time is ignored: 'soon'" in cluster.groups["a"].why_not
