"""The scheduler alone against a real API server: what it writes, and what it does when writes fail."""

import json
import signal

from e2e.support import GPU, eventually, manifest, node, pod, pod_group, queue, stays
from e2e.support.refusals import POLICY, refuse_binds
from pumice.api.kinds import NODE, POD, POD_GROUP, PRIORITY_CLASS, QUEUE
from pumice_scheduler.engine.configuration import DEFAULT


def gang(name, size, queue_name="default", group=None, **fields):
    members = (pod(f"{name}-{index}", name, **fields) for index in range(size))
    return pod_group(name, size, queue_name, **(group or {})), *members


async def condition(cluster, kind, name, type_name):
    conditions = (await cluster.status(kind, name))["conditions"]
    return {each["type"]: each for each in conditions}[type_name]


async def why(cluster, name):
    scheduled = await condition(cluster, POD, name, "PodScheduled")
    return f"{scheduled['reason']}: {scheduled['message']}"


async def says(cluster, name, text):
    async def check():
        assert text in await why(cluster, name)
        return True

    await eventually(check, f"{name} says {text!r}")


async def placed(cluster, prefix=""):
    return len(await cluster.placements(prefix))


async def reasons(cluster, name):
    return {event["reason"] for event in await cluster.events(name)}


async def versions(cluster):
    objects = [each for kind in (POD, POD_GROUP) for each in await cluster.list(kind)]
    return {each["metadata"]["uid"]: each["metadata"]["resourceVersion"] for each in objects}


async def faults(cluster):
    _, report = await cluster.scheduler.readyz()
    return " | ".join(fault["message"] for fault in report["faults"])


async def test_a_gang_waits_with_its_reason_then_starts_and_everything_is_reported(cluster):
    await cluster.create(node("n0", gpu=2), *gang("g", 3, gpu=1))
    await cluster.scheduler.start()
    await says(cluster, "g-2", "Unschedulable: 0/1 nodes are unavailable: 1 Insufficient nvidia.com/gpu.")
    await says(cluster, "g-0", "Schedulable: Pod default/g-0 can possibly be assigned to n0")
    unschedulable = await eventually(lambda: condition(cluster, POD_GROUP, "g", "Unschedulable"))
    assert unschedulable["message"].startswith("1/3 tasks in gang unschedulable")
    assert await cluster.phase(POD_GROUP, "g") == "Inqueue"
    assert await cluster.scheduler.metric("volcano_unschedule_job_count") == 1
    await eventually(lambda: reasons(cluster, "g-2"), equals={"FailedScheduling"})

    await cluster.create(node("n1", gpu=1))
    await eventually(lambda: cluster.phase(POD_GROUP, "g"), equals="Running")

    async def allocated(name):
        return (await cluster.status(QUEUE, name))["allocated"]

    for name in ("default", "root"):
        await eventually(lambda name=name: allocated(name), equals={"cpu": "3", "memory": "0", GPU: "3", "pods": "3"})
    await eventually(lambda: reasons(cluster, "g-2"), equals={"FailedScheduling", "Scheduled"})
    await eventually(lambda: reasons(cluster, "g"), equals={"Unschedulable", "Scheduled"})
    assert {event["source"]["component"] for event in await cluster.events("g-2")} == {"volcano"}
    metric = cluster.scheduler.metric
    assert await metric("volcano_queue_allocated_scalar_resources", queue_name="default", resource=GPU) == 3000
    assert await metric("volcano_task_scheduling_latency_milliseconds_count", stage="Bound") == 3
    assert await metric("volcano_job_share", job_ns="default", job_id="g") == 1

    await cluster.delete(POD_GROUP, "g")
    await eventually(lambda: allocated("default"), equals={"cpu": "0", "memory": "0"})
    assert '"g"' not in await cluster.scheduler.metrics()
    assert await metric("volcano_queue_allocated_scalar_resources", queue_name="default", resource=GPU) == 0


async def test_neither_a_restart_nor_more_of_the_same_nodes_rewrites_anything(cluster):
    await cluster.create(node("n0", cpu=4), *gang("runs", 2), *gang("waits", 2, cpu=16))
    await cluster.scheduler.start()
    await says(cluster, "waits-1", "Insufficient cpu")
    await eventually(lambda: condition(cluster, POD_GROUP, "waits", "Unschedulable"))

    async def at_rest():
        before = await versions(cluster)
        await stays(lambda: versions(cluster), equals=before)
        return before

    before = await eventually(at_rest)
    assert await cluster.scheduler.stop() == 0
    await cluster.scheduler.start()
    await cluster.add_nodes(8, prefix="late", cpu=4)
    await stays(lambda: versions(cluster), equals=before, seconds=2.5)


async def test_a_status_that_an_operator_overwrites_is_put_back_and_its_spec_left_alone(cluster):
    await cluster.scheduler.start()
    created = await cluster.create(pod_group("g", 2))
    await eventually(lambda: cluster.phase(POD_GROUP, "g"), equals="Inqueue")
    await cluster.patch(POD_GROUP, "g", {"status": {"phase": "Pending"}})
    await eventually(lambda: cluster.phase(POD_GROUP, "g"), equals="Inqueue")
    assert (await cluster.get(POD_GROUP, "g"))["spec"] == created["spec"]


async def test_a_pod_whose_bind_is_refused_says_why_frees_its_room_and_is_bound_once_allowed(cluster):
    await cluster.create(node("n0", gpu=1), *gang("refused", 1, gpu=1), *gang("second", 1, gpu=1))
    await refuse_binds(cluster, "refused-0")
    await cluster.scheduler.start()
    await eventually(lambda: cluster.placements(), equals={"second-0": "n0"})
    await says(cluster, "refused-0", "SchedulerError: failed to bind to node n0")
    await cluster.kubectl("delete", "validatingadmissionpolicybinding", POLICY)
    await cluster.exit_pod("second-0")
    await eventually(lambda: placed(cluster, "refused"), equals=1)


async def test_the_configuration_is_followed_and_a_bad_one_is_named_but_not_used(cluster, tmp_path):
    conf = tmp_path / "volcano-scheduler.conf"
    conf.write_bytes(DEFAULT.replace(b", backfill", b""))
    await cluster.create(node("n0"), *gang("free", 1, cpu=None))
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    await says(cluster, "free-0", "backfill")

    conf.write_bytes(DEFAULT.replace(b"allocate", b"alocate"))
    await eventually(lambda: faults(cluster))
    assert "unknown action 'alocate'" in await faults(cluster)
    assert (await cluster.scheduler.readyz())[0] == 200
    await cluster.create(*gang("sized", 1))
    await eventually(lambda: cluster.placements(), equals={"sized-0": "n0"})

    conf.write_bytes(DEFAULT)
    await eventually(lambda: placed(cluster), equals=2)
    assert not await faults(cluster)


async def test_without_a_default_to_fall_back_on_a_bad_configuration_ends_the_process(cluster, tmp_path):
    conf = tmp_path / "volcano-scheduler.conf"
    conf.write_bytes(DEFAULT)
    await cluster.scheduler.start(f"--scheduler-conf={conf}", "--disable-default-scheduler-config")
    conf.unlink()
    await eventually(lambda: cluster.scheduler.process.exit_code, equals=1)
    assert "cannot read it" in cluster.scheduler.log()
    assert "Traceback" not in cluster.scheduler.log()


async def test_an_unmended_gang_gives_its_nodes_back_when_told_to(cluster, tmp_path):
    conf = tmp_path / "volcano-scheduler.conf"
    conf.write_bytes(
        DEFAULT + b"configurations: [{name: allocate, arguments: {mendTimeout: 1s, releaseUnmended: true}}]"
    )
    group = await cluster.create(node("n0", gpu=1), pod_group("g", 2))
    owner = {key: group[key] for key in ("apiVersion", "kind")} | {"name": "g", "uid": group["metadata"]["uid"]}
    members = pod("g-0", "g", gpu=1, nodeName="n0"), pod("g-1", "g", gpu=1)
    for member in members:
        member["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    await cluster.create(*members, *gang("next", 1, gpu=1))
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    await eventually(lambda: cluster.placements(), equals={"next-0": "n0"})
    await eventually(lambda: reasons(cluster, "g-0"), equals={"Evict"})


async def test_stages_are_sampled_by_the_batch_or_the_pod(cluster):
    def samples(name, **labels):
        return cluster.scheduler.metric(f"volcano_{name}_milliseconds_count", **labels)

    await cluster.create(node("n0", cpu=8), *gang("g", 8))
    await cluster.scheduler.start()
    await eventually(lambda: samples("scheduling_stage_duration", stage="Bind"), equals=8)
    assert await samples("scheduling_stage_duration", stage="PreBind") == 0
    assert 0 < await samples("scheduling_stage_duration", stage="Predicate") < 8
    assert await samples("plugin_scheduling_latency", OnSession="OnSessionClose") is None


async def test_priority_classes_order_jobs(cluster):
    await cluster.create(
        manifest(PRIORITY_CLASS, "usual", value=5, globalDefault=True), manifest(PRIORITY_CLASS, "low", value=1)
    )
    await cluster.create(
        node("n0", gpu=1), *gang("a", 1, group={"priorityClassName": "low"}, gpu=1), *gang("b", 1, gpu=1)
    )
    await cluster.scheduler.start()
    await eventually(lambda: cluster.placements(), equals={"b-0": "n0"})


async def test_flags_choose_the_pods_the_nodes_and_the_default_queue(cluster):
    await cluster.create(node("theirs"), node("z-ours", cpu=1, labels={"pool": "batch"}), queue("q"))
    await cluster.create(*gang("mine", 1, "q", schedulerName="batch"), *gang("other", 1, "q"))
    flags = "--scheduler-name=batch", "--node-selector=pool:batch", "--default-queue=house"
    await cluster.scheduler.start(*flags, environment={"BATCH_BIND_NUM": "9"})
    assert 'has no effect" variable=BATCH_BIND_NUM' in cluster.scheduler.log()
    await eventually(lambda: cluster.placements(), equals={"mine-0": "z-ours"})
    await eventually(lambda: cluster.names(QUEUE), equals=["house", "q", "root"])

    await cluster.patch(NODE, "z-ours", {"metadata": {"labels": {"pool": None}}})
    await cluster.create(*gang("later", 1, "q", schedulerName="batch"))
    await says(cluster, "later-0", "the cluster has no nodes")


async def test_signals_dump_the_caches_to_a_file_and_to_the_log(cluster, tmp_path):
    await cluster.create(node("n0"), pod_group("g", 1), pod("g-0", "g", cpu="1500m", nodeName="n0"))
    await cluster.scheduler.start(f"--cache-dump-dir={tmp_path}")
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        cluster.scheduler.process.send_signal(number)
    await eventually(lambda: all(text in cluster.scheduler.log() for text in ("cache dumped", "name=default/g")))
    (file,) = tmp_path.glob("snapshot-*.json")
    dump = json.loads(file.read_text())
    assert (dump["nodes"]["n0"]["used"]["cpu"], dump["nodes"]["n0"]["pods"]) == ("1500m", ["default/g-0"])
    assert dump["podGroups"]["default/g"]["pods"]["g-0"]["node"] == "n0"

    for count in (2, 3):
        cluster.scheduler.process.send_signal(signal.SIGUSR1)
        await eventually(lambda: cluster.scheduler.log().count("cache dumped"), equals=count)
    assert len([*tmp_path.glob("snapshot-*.json")]) == 3


async def test_a_group_that_does_not_parse_is_named_and_stops_no_other(cluster):
    await cluster.create(node("n0"), *gang("bad", 1, group={"minResources": {"cpu": "1e999"}}), *gang("good", 1))
    await cluster.scheduler.start()
    await eventually(lambda: cluster.placements(), equals={"good-0": "n0"})
    assert "PodGroup default/bad is skipped" in await faults(cluster)
    await eventually(lambda: reasons(cluster, "bad"), equals={"Unreadable"})


async def test_scheduling_goes_on_after_the_api_server_has_crashed_in_the_middle_of_it(fresh_cluster):
    cluster = fresh_cluster
    await cluster.add_nodes(10, cpu=20)
    await cluster.create(*(each for index in range(11) for each in gang(f"g{index:02}", 20)))
    await cluster.scheduler.start()
    cluster.control_plane.kill_api_server()
    await cluster.control_plane.start_api_server()
    await eventually(lambda: placed(cluster), equals=200)
    await says(cluster, "g10-0", "Insufficient cpu")
    nodes = list((await cluster.placements()).values())
    assert {nodes.count(name) for name in nodes} == {20}
    assert not await placed(cluster, "g10")
