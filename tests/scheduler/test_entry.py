"""Who holds quota, and what counts towards admitting a job."""

import pytest

from pumice.api.podgroup import PodGroup
from pumice_scheduler.engine.arguments import ConfigurationError
from pumice_scheduler.engine.cycle import Cycle
from pumice_scheduler.engine.group_info import LAPSE_NOTE, GroupInfo
from tests.scheduler.entry import Cluster, limited, sized
from tests.scheduler.world import GPU, configuration, node, nodes, pod, pod_group, queue

HIGH, LOW = {"priorityClassName": "high"}, {"priorityClassName": "low"}
PREEMPTING = "enqueue, allocate, preempt, backfill"
INQUEUE = {"status": {"phase": "Inqueue"}}


def spark(name, queue="q", cpu=2):
    return pod_group(name, 1, queue, minResources={"cpu": cpu})


MISFITS = {
    "a pod is larger than any node": sized("odd", 1, "q", gpu=8),
    "the pods do not pack": sized("odd", 3, "q", gpu=3),
    "no node has the label": sized("odd", 2, "q", gpu=4, nodeSelector={"no": "such"}),
    "too few nodes have the label": sized("odd", 2, "q", gpu=4, nodeSelector={"pool": "a"}),
    "a claim is missing": sized(
        "odd", 2, "q", gpu=4, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "gone"}}]
    ),
}


@pytest.mark.parametrize("odd", MISFITS.values(), ids=list(MISFITS))
def test_a_job_that_fits_no_empty_cluster_gets_its_pods_and_holds_nothing(odd):
    machines = node("a", gpu=4, labels={"pool": "a"}), node("b", gpu=4), node("c", gpu=2)
    cluster = Cluster(*machines, queue("q", capability={GPU: 9}))
    assert cluster.submit(odd).run().phase("odd") == "Inqueue"
    assert "Unschedulable" in {wait.code for wait in cluster.waits.values()}
    assert "nothing is set aside" in cluster.groups["odd"].why_not
    assert cluster.submit(sized("modest", 2, "q", gpu=4)).run().running() == {"modest": 2}


def test_a_job_that_would_fit_empty_nodes_keeps_its_hold():
    busy = pod("other", schedulerName="other", nodeName="n0", cpu=8)
    cluster = Cluster(node("n0", labels={"pool": "a"}), node("n1"), busy, queue("q", capability={"cpu": 4}))
    cluster.submit(sized("first", 1, "q", cpu=4, nodeSelector={"pool": "a"})).run()
    assert cluster.submit(sized("second", 1, "q")).run().admitted() == {"first"}


def test_a_misfit_retakes_its_hold_before_it_starts_and_before_younger_jobs():
    cluster = Cluster(nodes(1), queue("q", capability={"cpu": 3}), sized("odd", 1, "q", cpu=2, gpu=1)).run()
    cluster.add(spark("app"), pod("driver", "app")).run().submit(sized("young", 1, "q", cpu=2)).run()
    assert cluster.add(node("gpus", gpu=1)).run().running() == {"app": 1}
    assert cluster.phase("odd") == "Inqueue"
    assert cluster.why("odd-w-0").startswith("WaitingForQueue")
    assert cluster.end("app").run().running() == {"odd": 1}


def test_a_job_loses_its_hold_when_its_only_node_goes():
    busy = pod("other", schedulerName="other", nodeName="big", cpu=6)
    cluster = Cluster(node("big"), nodes(2, cpu=4), busy, queue("q", capability={"cpu": 6}))
    assert not cluster.add(sized("large", 1, "q", cpu=6), sized("small", 1, "q")).run().running().get("small")
    assert cluster.remove("Node", "big").run().running().get("small") == 1


def test_with_no_nodes_an_autoscaler_sees_pods_in_order_up_to_the_capability():
    cluster = Cluster(queue("q", capability={GPU: 4})).submit(*(sized(name, 2, "q", gpu=1) for name in "abc")).run()
    assert [cluster.reason(name) for name in "abc"] == ["Unschedulable", "Unschedulable", "WaitingForQueue"]
    assert "4 of 4 nvidia.com/gpu" in cluster.why("c-w-0")
    cluster.submit(sized("urgent", 2, "q", gpu=1, group=HIGH)).run()
    assert [cluster.reason(name) for name in ("urgent", "a", "b")] == ["Unschedulable"] * 2 + ["WaitingForQueue"]
    assert cluster.end("a").run().reason("b") == "Unschedulable"
    assert cluster.add(nodes(2, gpu=4)).run().running() == {"urgent": 2, "b": 2}


def test_a_parents_capability_limits_what_an_autoscaler_sees():
    tree = queue("dept", capability={"cpu": 2}), queue("x", parent="dept"), queue("y", parent="dept")
    cluster = Cluster(*tree, sized("a", 2, "x"), sized("b", 2, "y")).run()
    assert [cluster.reason(name) for name in "ab"] == ["Unschedulable", "WaitingForQueue"]


def test_a_job_of_small_pods_that_is_larger_than_the_cluster_gets_no_pods():
    cluster = Cluster(nodes(1)).submit(sized("wide", 20)).run()
    assert not cluster.pods()
    assert "overused cpu" in cluster.groups["wide"].why_not


def test_misfits_pile_up_only_to_a_limit_which_stops_no_job_of_another_size():
    cluster = Cluster(nodes(1), config=configuration(enqueue={"maxUnplaceablePods": 10}))
    cluster.submit(*(sized(f"j{index}", 2, gpu=1) for index in range(30))).run()
    assert len(cluster.pods()) == 10
    assert "maxUnplaceablePods" in cluster.groups["j29"].why_not
    assert cluster.submit(sized("plain")).run().running() == {"plain": 1}
    assert "j5" in cluster.end("j0").run().admitted()


def two_pools(**settings):
    return Cluster([node(pool, cpu=4, labels={"pool": pool}) for pool in "ab"], **settings)


def in_pool(name, pool, cpu=2):
    return sized(name, cpu=cpu, nodeSelector={"pool": pool})


def test_the_backlog_of_a_full_pool_does_not_keep_jobs_from_an_idle_one():
    cluster = two_pools().submit(*(in_pool(f"a{index}", "a") for index in range(20)), in_pool("b", "b")).run()
    assert cluster.running() == {"a0": 1, "a1": 1, "b": 1}
    assert cluster.restart().run().end("a0").run().running() == {"a1": 1, "a2": 1, "b": 1}


def test_such_a_backlog_gets_pods_only_up_to_the_limit():
    cluster = two_pools(config=configuration(enqueue={"maxUnplaceablePods": 5}))
    cluster.submit(*(in_pool(f"a{index}", "a") for index in range(40))).run(60)
    assert 5 <= len(cluster.waits) <= 6
    assert cluster.submit(in_pool("b", "b", cpu=1)).run().running()["b"] == 1


def test_jobs_that_fit_no_fragment_stay_pending_and_a_small_one_uses_it():
    cluster = Cluster(nodes(4, cpu=4)).submit(*(sized(f"j{index}", cpu=3) for index in range(20))).run()
    assert len(cluster.pods()) == 5
    assert cluster.submit(sized("small", 4)).run().running()["small"] == 4


def test_room_that_is_set_aside_for_executors_is_never_looked_past():
    cluster = two_pools().submit(*(in_pool(f"a{index}", "a") for index in range(4))).run()
    cluster.add(spark("app", "default", cpu=4), pod("driver", "app")).run()
    assert "app" in cluster.running()
    assert "late" not in cluster.submit(in_pool("late", "b")).run().admitted()


PODLESS = {
    "no pods": ([pod_group("idle", 2, "q", minResources={"cpu": 2})], [pod("p0", "idle"), pod("p1", "idle")]),
    "a quota lets only some be created": (sized("idle", 2, "q")[:2], sized("idle", 2, "q")[2:]),
}


@pytest.mark.parametrize(("first", "later"), PODLESS.values(), ids=list(PODLESS))
def test_a_group_without_its_pods_loses_its_hold_after_ten_minutes_and_retakes_it(first, later):
    cluster = Cluster(nodes(1), queue("q", capability={"cpu": 3}), first, spark("app"), pod("driver", "app"))
    assert not cluster.run(599).running()
    assert cluster.run(5).running() == {"app": 1}
    assert cluster.phase("idle") == "Inqueue"
    assert LAPSE_NOTE in cluster.groups["idle"].why_not
    assert cluster.engine.next_deadline() is None
    assert cluster.add(later).run().running() == {"app": 1}
    assert cluster.end("app").run().running() == {"idle": 2}


def test_a_new_leader_does_not_give_a_lapsed_hold_back():
    config = configuration(enqueue={"holdTimeout": "30s"})
    cluster = Cluster(nodes(1), queue("q", capability={"cpu": 2}), spark("idle"), config=config).run(40)
    assert cluster.restart().run().add(sized("next", 2, "q")).run().running() == {"next": 2}


def test_the_lapse_is_read_from_the_groups_condition():
    conditions = [{"type": "Unschedulable", "status": "True", "message": f"1/1 tasks. Meanwhile {LAPSE_NOTE}."}]
    groups = spark("a") | INQUEUE, spark("a") | {"status": {"phase": "Inqueue", "conditions": conditions}}
    assert [GroupInfo.of(PodGroup.model_validate(group)).lapsed for group in groups] == [False, True]


def test_a_running_driver_keeps_its_hold_for_good():
    cluster = Cluster(nodes(1), queue("q", capability={"cpu": 2}), spark("app"), pod("driver", "app")).run()
    assert cluster.add(sized("rival", 1, "q")).run(3600).running() == {"app": 1}


def test_after_a_restart_more_groups_are_inqueue_than_fit_and_they_run_in_turn():
    apps = [[spark(name) | INQUEUE, pod(f"{name}-driver", name)] for name in "abc"]
    cluster = Cluster(nodes(1), queue("q", capability={"cpu": 3}), *apps)
    for name in "abc":
        assert cluster.run().running() == {name: 1}
        assert cluster.phase("c") != "Pending"
        cluster.end(name).restart()


def test_drivers_that_waited_for_nodes_do_not_take_each_others_room():
    cluster = Cluster(*([spark(name, "default", cpu=4), pod(f"{name}-driver", name)] for name in "abcd")).run()
    assert cluster.add(node("n", cpu=4)).run().running() == {"a": 1}


@pytest.mark.parametrize("replaced", [False, True])
def test_a_gang_that_loses_a_pod_keeps_its_hold(replaced):
    cluster = Cluster(nodes(2, cpu=2), queue("q", capability={"cpu": 4}), sized("gang", 2, "q", cpu=2)).run()
    cluster.submit(sized("rival", 1, "q")).run().finish("gang-w-1", phase="Failed")
    if replaced:
        cluster.add(pod("again", "gang", cpu=2, nodeSelector={"not": "yet"}))
    assert cluster.run().admitted() == {"gang"}
    assert ("rival" in cluster.run(20).admitted()) is not replaced


def test_a_job_that_restarts_in_a_closing_queue_says_so_and_starts_when_it_opens():
    cluster = Cluster(nodes(1), sized("job", 2)).run().add(queue("default") | {"status": {"state": "Closing"}})
    assert "is Closing" in cluster.end("job").submit(sized("again", 2)).run().groups["again"].why_not
    assert cluster.add(queue("default")).run().running() == {"again": 2}


def full_of_low_jobs(actions=PREEMPTING, **spec):
    low = (sized(f"low{index}", 1, "q", cpu=2, group=LOW) for index in range(2))
    return Cluster(node("n", cpu=4), queue("q", **spec), *low, config=configuration(actions)).run()


@pytest.mark.parametrize("spec", [{}, {"capability": {"cpu": 4}}])
def test_what_can_be_evicted_admits_as_many_jobs_as_it_holds(spec):
    cluster = full_of_low_jobs(**spec).submit(sized("peer", 1, "q", cpu=2, group=LOW))
    cluster.submit(*(sized(f"high{index}", 1, "q", cpu=2, group=HIGH) for index in range(5))).run()
    assert cluster.admitted() - {"low0", "low1"} == {"high0", "high1"}


def test_without_an_evicting_action_priority_admits_nobody():
    cluster = full_of_low_jobs("enqueue, allocate").submit(sized("high", 1, "q", cpu=2, group=HIGH))
    assert "high" not in cluster.run().admitted()


def test_relief_is_worked_out_only_after_a_refusal_and_once_for_twins(monkeypatch):
    asked, relief = [], Cycle.relief
    monkeypatch.setattr(Cycle, "relief", lambda cycle, job: asked.append(job.key.name) or relief(cycle, job))
    Cluster(node("n", cpu=4)).add(*(sized(f"j{index}", cpu=2) for index in range(30))).run()
    assert set(asked) == {"j2"}


@pytest.mark.parametrize("arguments", [{"holdTimeout": "soon"}, {"maxUnplaceablePods": -1}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ConfigurationError, match=next(iter(arguments))):
        Cluster(config=configuration(enqueue=arguments))


NO_USE_FOR_A_SHARE = {
    "it fits no node": ([queue("a"), sized("x", 1, "a", cpu=5)], 0),
    "it has too many pods": ([queue("a"), sized("x", 9, "a")], 0),
    "its namespace may not submit": ([limited("a", {"allowed-namespaces": "other"}), sized("x", 4, "a")], 0),
    "it has no seat": ([limited("a", {"max-running-jobs": 1}), *(sized(name, 2, "a") for name in "xyz")], 2),
    "it is behind a head that fits no node": (
        [queue("a", dequeueStrategy="fifo"), sized("x", 1, "a", cpu=5), sized("y", 4, "a")],
        0,
    ),
}


@pytest.mark.parametrize(("objects", "usable"), NO_USE_FOR_A_SHARE.values(), ids=list(NO_USE_FOR_A_SHARE))
def test_a_job_that_no_share_would_start_keeps_none_from_other_queues(objects, usable):
    cluster = Cluster(nodes(2, cpu=4), *objects, queue("b"), sized("b", 8, "b")[1:])
    cluster.add(pod_group("b", 1, "b")).run()
    assert (len(cluster.placed()), len(cluster.placed("b-"))) == (8, 8 - usable)
    assert cluster.queues["b"].standing.deserved["cpu"] == 1000 * (8 - usable)


def test_a_misfit_hears_what_the_nodes_lack_and_has_its_share_as_soon_as_it_fits():
    cluster = Cluster(nodes(2, cpu=4), queue("a"), queue("b"), sized("x", 9, "a")).run()
    assert "Insufficient cpu" in cluster.groups["x"].why_not
    cluster.add(node("large", cpu=10), pod_group("b", 1, "b"), sized("b", 18, "b")[1:]).run()
    assert cluster.running() == {"x": 9, "b": 9}


def test_an_autoscaler_stops_seeing_a_misfit_while_others_use_the_capability():
    cluster = Cluster(nodes(2, cpu=4), queue("q", capability={"cpu": 6}), sized("x", 1, "q", cpu=5)).run()
    assert cluster.reason("x") == "Unschedulable"
    assert cluster.add(sized("small", 2, "q")).run().reason("x") == "WaitingForQueue"
    assert cluster.end("small").run().reason("x") == "Unschedulable"
