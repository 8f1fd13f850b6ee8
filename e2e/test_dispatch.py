"""Dispatch between two real API servers. They are shared by the tests of one file, so all are here."""

import asyncio
import base64
from pathlib import Path

import pytest
import yaml

from e2e.dispatch_support import (
    FLAGS,
    command,
    every_pod,
    join,
    member_cluster,
    placement,
    sent,
    start_dispatcher,
    until,
    until_member,
)
from e2e.support import eventually, job, manifest, queue, stays, task
from e2e.support.faults import FaultProxy, lose_answer, silence, watches, writes
from pumice.api import dispatch, keys, kinds
from pumice.api.kinds import COMMAND, CONFIG_MAP, JOB, MEMBER_CLUSTER, POD, QUEUE, SECRET
from pumice.api.objects import Key
from pumice.api.rights import Right, Rights
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import ApiError
from pumice_sandbox.members import HUB_USER, kubeconfig_secret
from pumice_sandbox.services import SYSTEM_NAMESPACE, _user, grant

EXAMPLES = Path(__file__).parents[1] / "examples/multi-cluster"
MARKED = {dispatch.DISPATCH: "true"}


def example(name):
    documents = list(yaml.safe_load_all((EXAMPLES / name).read_text()))
    for document in documents:
        if document["kind"] in ("Job", "ConfigMap"):
            document["metadata"]["namespace"] = "default"
    return documents


def mounting(config_map=None, secret=None):
    volumes = [{"name": "c", "configMap": {"name": config_map}}] if config_map else []
    return {"volumes": volumes + ([{"name": "s", "secret": {"secretName": secret}}] if secret else [])}


def priority_class(name, value):
    return manifest(kinds.PRIORITY_CLASS, name, value=value)


async def test_jobs_run_whole_on_one_member_that_fits_them(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await hub.add_nodes(3, cpu=3)
    await member.add_nodes(1, cpu=8)
    await two_clusters.store_member_kubeconfig("west")
    async with every_pod(hub, member) as (on_hub, on_member):
        await hub.create(*example("members.yaml"), *example("job.yaml"))
        await until(hub, "roaming", "Pending", reason="WaitingForDispatcher")
        dispatcher = await start_dispatcher(hub)

        # The hub has 9 CPUs, but no node with 4.
        await until(hub, "roaming", "Completed")
        assert (await placement(hub, "roaming")).member == "west"
        there, here = await member.status(JOB, "roaming"), await hub.status(JOB, "roaming")
        assert here["succeeded"] == 2
        assert here | {"controlledResources": {}} == there | {"controlledResources": {}}

        # An owner follows its job wherever that runs.
        await hub.create(
            manifest(
                kinds.VOLCANO_JOB, "owned", spec={"queue": "global", "tasks": [task("w", 1, cpu=4, run_time="0s")]}
            )
        )
        await until(member, "owned", "Completed")
        await eventually(lambda: hub.phase(kinds.VOLCANO_JOB, "owned"), equals="Completed")

        await hub.create(
            sent("home", 2, to="east"),
            sent("chosen", marks={dispatch.CLUSTER_SELECTOR: "region in (west)"}),
            sent("huge", cpu=9),
            sent("nowhere", to="north"),
        )
        await until(hub, "home", "Running")
        await until(hub, "chosen", "Running")
        await until(hub, "nowhere", "Pending", reason="NoMemberCluster", saying="north")
        state = await until(hub, "huge", "Pending", reason="NoClusterFits")
        assert "east: the pods need cpu 9, and 7 is free. west: the pods need cpu 9, and 7 is free" in state["message"]
        assert await dispatcher.metric("pumice_dispatch_waiting_jobs", reason="NoClusterFits") == 1

        async def room():
            status = await hub.status(MEMBER_CLUSTER, "west")
            return status["nodes"], status["allocatable"]["cpu"], status["free"]["cpu"], status["jobs"]

        await eventually(room, equals=(1, "8", "7", 1))
        await member.add_nodes(1, "big", cpu=9)
        await until(hub, "huge", "Running")
        assert sorted(on_hub) == ["home-w-0", "home-w-1"]
        assert sorted(on_member) == ["chosen-w-0", "huge-w-0", "owned-w-0", "roaming-worker-0", "roaming-worker-1"]
        assert await dispatcher.metric("pumice_dispatch_placements_total", member="west") == 4
        assert await dispatcher.metric("pumice_dispatch_member_ready") == 2

    async def versions():
        return [each["metadata"]["resourceVersion"] for kind in (JOB, MEMBER_CLUSTER) for each in await hub.list(kind)]

    # At rest nothing is written.
    await eventually(room, equals=(2, "17", "7", 2))
    before = await versions()
    await stays(versions, equals=before, seconds=1)


async def test_one_order_and_one_capability_hold_for_all_members(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    await hub.create(priority_class("urgent", 100), queue("q", annotations=MARKED, capability={"cpu": 4}))
    tasks = task("a", 1, cpu=1), task("b", 1, cpu=2)
    await hub.create(
        job("low", *tasks, queue="q", annotations={dispatch.CLUSTERS: "a"}),
        job("high", *tasks, queue="q", priorityClassName="urgent", annotations={dispatch.CLUSTERS: "b"}),
        job("over", task("a", 5), queue="q"),
    )
    await start_dispatcher(hub)
    await until(hub, "high", "Running")
    state = await until(hub, "low", "Pending", reason="WaitingForQueue")
    assert state["message"] == "the job needs cpu 3, and queue q has a capability of 4, of which dispatched jobs hold 3"
    await until(hub, "over", "Pending", reason="ExceedsCapability")
    assert not await hub.pods()

    # A suspended job gives its share up, and has to wait for it again. That holds for one on the hub too.
    await hub.create(command("c1", "AbortJob", "high"))
    await until(hub, "high", "Aborted")
    await until(hub, "low", "Running")
    await hub.create(command("c2", "ResumeJob", "high"))
    await eventually(lambda: _has_event(hub, "high", "cannot be resumed yet"))
    assert await member.phase(JOB, "high") == "Aborted"
    await hub.create(command("c3", "AbortJob", "low"))
    await until(hub, "high", "Running")
    await hub.create(command("c4", "ResumeJob", "low"))
    await eventually(lambda: _has_event(hub, "low", "cannot be resumed yet"))
    assert await hub.phase(JOB, "low") == "Aborted"
    for pod in await member.pods():
        await member.exit_pod(pod)
    await until(hub, "high", "Completed")
    await until(hub, "low", "Running")

    # Commands also reach a job that waits, and a closed queue releases none.
    await hub.create(command("c5", "AbortJob", "over"))
    await until(hub, "over", "Aborted")
    aim = {"apiVersion": QUEUE.api_version, "kind": "Queue", "name": "q", "uid": "any"}
    await hub.create(manifest(COMMAND, "c6", action="CloseQueue", target=aim), command("c7", "ResumeJob", "over"))
    await until(hub, "over", "Pending", reason="QueueNotOpen")
    await eventually(lambda: hub.names(COMMAND), equals=[])


async def _has_event(cluster, name, text):
    return any(text in event["message"] for event in await cluster.events(name))


async def _scale(hub, name, replicas):
    tasks = (await hub.get(JOB, name))["spec"]["tasks"]
    tasks[0] |= {"replicas": replicas, "minAvailable": replicas}
    await hub.patch(JOB, name, {"spec": {"tasks": tasks, "minAvailable": replicas}})


async def test_scaling_up_waits_for_the_capability_and_a_large_job_gets_room_kept(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    await start_dispatcher(hub, "--reserve-after=1ms")
    await hub.create(queue("q", capability={"cpu": 4}))
    await hub.create(sent("here", 1, to="a", spec={"queue": "q"}), sent("there", 3, to="b", spec={"queue": "q"}))
    await until(hub, "here", "Running")
    await until(hub, "there", "Running")
    await _scale(hub, "here", 3)
    await eventually(lambda: _has_event(hub, "here", "cannot be scaled up yet"))
    assert (await hub.names(POD), await hub.phase(JOB, "here")) == (["here-w-0"], "Running")
    await _scale(hub, "there", 1)
    await eventually(lambda: hub.names(POD), equals=["here-w-0", "here-w-1", "here-w-2"])
    await _scale(hub, "there", 2)
    await eventually(lambda: _has_event(hub, "there", "cannot be scaled up yet"))
    await eventually(lambda: member.names(POD), equals=["there-w-0"])
    await hub.delete(JOB, "here")
    await eventually(lambda: member.names(POD), equals=["there-w-0", "there-w-1"])

    await hub.create(sent("large", cpu=8))
    await until(hub, "large", reason="NoClusterFits")
    await hub.create(sent("small", to="b"))
    await until(hub, "small", reason="NoClusterAvailable", saying="b: reserved for a job that has been passed over")
    await hub.delete(JOB, "there")
    await until(hub, "large", "Running")
    await until(hub, "small", reason="NoClusterFits")


async def test_a_suspend_does_not_overtake_a_resume_that_waits(two_clusters):
    hub = two_clusters.hub
    await join(two_clusters)
    await start_dispatcher(hub)
    await hub.create(queue("q", capability={"cpu": 2}))
    for name in "ab":
        await hub.create(sent(name, to=name, spec={"queue": "q"}))
        await until(hub, name, "Running")
        await hub.create(command(f"{name}1", "AbortJob", name))
        await until(hub, name, "Aborted")
    await hub.create(sent("full", 2, spec={"queue": "q"}))
    await until(hub, "full", "Running")
    for name in "ab":
        await hub.create(command(f"{name}2", "ResumeJob", name))
        await hub.create(command(f"{name}3", "AbortJob", name))
        await eventually(lambda name=name: _has_event(hub, name, "cannot be resumed yet"))
    await hub.delete(JOB, "full")
    await eventually(lambda: hub.names(COMMAND), equals=[])
    for name in "ab":
        await until(hub, name, "Aborted", saying=f"command {name}3")


async def test_a_standby_takes_over_the_jobs_of_a_flow_and_a_cron_job(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters, cpu_a=1)
    leader, standby = hub.replica("dispatcher", "a"), hub.replica("dispatcher", "b")
    await leader.start(*FLAGS, "--leader-elect", "--leader-elect-retry-period=200ms")
    await eventually(lambda: leader.metric("pumice_leader"), equals=1)
    await standby.start(*FLAGS, "--leader-elect", "--leader-elect-retry-period=200ms")
    spec = {"queue": "q", "tasks": [task("w", 1, cpu=2)]}
    steps = [{"name": "one"}, {"name": "two", "dependsOn": {"targets": ["one"]}}]
    cron = {"schedule": "@every 1s", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": spec}}
    async with every_pod(hub, member) as (on_hub, on_member):
        await hub.create(queue("q", annotations=MARKED))
        await hub.create(*(manifest(kinds.JOB_TEMPLATE, name, spec=spec) for name in ("one", "two")))
        await hub.create(manifest(kinds.JOB_FLOW, "f", spec={"flows": steps}), manifest(kinds.CRON_JOB, "c", spec=cron))
        await until(hub, "f-one", "Running")
        (run,) = await eventually(lambda: member.pods("c-"))
        await hub.patch(kinds.CRON_JOB, "c", {"spec": {"suspend": True}})
        assert await standby.metric("pumice_dispatch_member_ready") is None
        assert await leader.stop() == 0
        for pod in (run, "f-one-w-0"):
            await member.exit_pod(pod)
        await until(hub, "f-two", "Running")
        await member.exit_pod("f-two-w-0")
        await eventually(lambda: hub.phase(kinds.JOB_FLOW, "f"), equals="Succeed")

        async def cron_job_succeeded():
            return (await hub.status(kinds.CRON_JOB, "c")).get("lastSuccessfulTime")

        await eventually(cron_job_succeeded)
    assert (on_hub, sorted(on_member)) == ([], [run, "f-one-w-0", "f-two-w-0"])


async def test_a_job_gets_no_more_on_a_member_than_on_the_hub(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    level = "pod-security.kubernetes.io/enforce"
    await member.create(manifest(kinds.NAMESPACE, "lax"), manifest(kinds.SERVICE_ACCOUNT, "admin"), queue("q"))
    await hub.create(manifest(kinds.NAMESPACE, "lax", labels={level: "baseline"}), queue("q"))
    await hub.create(
        sent("escaping", to="b", namespace="lax"),
        sent("borrowing", to="b", serviceAccountName="admin"),
        sent("barred", to="b", spec={"queue": "q"}),
    )
    await hub.patch(QUEUE, "q", {"metadata": {"annotations": {keys.ALLOWED_NAMESPACES: "other"}}})
    await start_dispatcher(hub)
    await until(hub, "escaping", reason="CopyRefused", saying=f"needs the label {level}=baseline", namespace="lax")
    await until(hub, "borrowing", reason="CopyRefused", saying="ServiceAccount admin does not exist on the hub")
    await until(hub, "barred", reason="WaitingForQueue", saying="takes no jobs from namespace default")
    assert await member.names(JOB) == await member.names(JOB, "lax") == []
    await member.patch(kinds.NAMESPACE, "lax", {"metadata": {"labels": {level: "baseline"}}})
    await until(hub, "escaping", "Running", namespace="lax")


async def test_promised_room_is_not_given_twice_and_groups_start_together(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters, cpu_a=4, cpu_b=4)
    await member.scheduler.stop()
    dispatcher = await start_dispatcher(hub)
    await hub.create(sent("first", 3, to="b"))
    await until(hub, "first", "Pending", reason="Starting")
    dispatcher.kill()
    await hub.create(sent("second", 2, to="b"))
    await dispatcher.start(*FLAGS)
    await until(hub, "second", reason="NoClusterFits", saying="b: the pods need cpu 2, and 1 is free")
    await hub.delete(JOB, "second")
    member.scheduler.launch()

    template = {"tasks": [task("w", 3)]}
    spec = {"minAvailable": 2, "replicatedJobs": [{"name": "r", "replicas": 2, "templateSpec": template}]}
    await hub.create(manifest(kinds.HYPER_JOB, "pair", spec=spec))
    for child in ("pair-r-0", "pair-r-1"):
        await until(hub, child, reason="WaitingForGroup", saying="1 of the 2 jobs that must start together fit")
    assert not await hub.pods()
    await hub.delete(JOB, "first")
    for child in ("pair-r-0", "pair-r-1"):
        await until(hub, child, "Running")
    assert {(await placement(hub, child)).member for child in ("pair-r-0", "pair-r-1")} == {"a", "b"}


async def test_what_a_job_needs_is_copied_and_nothing_unrelated_is_touched(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    dispatcher = await start_dispatcher(hub)
    password = base64.b64encode(b"hunter2-hunter2").decode()
    level = {"pod-security.kubernetes.io/enforce": "baseline"}
    token = {"kubernetes.io/service-account.name": "default"}
    await hub.create(
        manifest(kinds.NAMESPACE, "team", labels=level),
        priority_class("urgent", 100) | {"globalDefault": True},
        queue("org"),
        queue("q", parent="org", annotations=MARKED | {keys.MAX_RUN_TIME: "1h"}, capability={"cpu": 6}),
        manifest(CONFIG_MAP, "settings", namespace="team", data={"k": "hub"}),
        manifest(SECRET, "login", namespace="team", data={"password": password}),
        manifest(SECRET, "unused", namespace="team", data={"password": password}),
    )
    spec = {"queue": "q", "priorityClassName": "urgent", "ttlSecondsAfterFinished": 0, "plugins": {"svc": []}}
    for name in ("one", "two"):
        original = await hub.create(sent(name, to="b", namespace="team", spec=spec, **mounting("settings", "login")))
        await until(hub, name, "Running", namespace="team")

    copy = await member.get(JOB, "two", "team")
    assert copy["metadata"]["labels"][dispatch.HUB_UID] == original["metadata"]["uid"] != copy["metadata"]["uid"]
    assert copy["metadata"]["annotations"] == {dispatch.ATTEMPT: "1", keys.MAX_RUN_TIME: "1h0m0s"}
    assert level.items() <= (await member.get(kinds.NAMESPACE, "team"))["metadata"]["labels"].items()
    assert "globalDefault" not in await member.get(kinds.PRIORITY_CLASS, "urgent")
    copied_queue = await member.get(QUEUE, "q")
    assert (copied_queue["spec"]["parent"], copied_queue["spec"]["capability"]) == ("org", {"cpu": 6})
    assert dispatch.DISPATCH not in copied_queue["metadata"]["annotations"]
    assert await member.names(SECRET, "team") == ["login"]
    assert (await member.get(SECRET, "login", "team"))["data"] == {"password": password}

    # Edits go out. What is shared goes with its last user, here by the hub's TTL.
    scaled = await hub.get(JOB, "two", "team")
    scaled["spec"]["tasks"][0]["replicas"] = 2
    await hub.patch(JOB, "two", {"spec": {"tasks": scaled["spec"]["tasks"]}}, "team")
    await hub.delete(JOB, "one", "team")
    await eventually(lambda: hub.names(JOB, "team"), equals=["two"])
    await eventually(lambda: member.names(POD, "team"), equals=["two-w-0", "two-w-1"])
    assert (await member.get(CONFIG_MAP, "settings", "team"))["data"] == {"k": "hub"}
    for pod in ("two-w-0", "two-w-1"):
        await member.exit_pod(pod, namespace="team")
    await eventually(lambda: hub.names(JOB, "team"), equals=[])
    await eventually(lambda: member.names(SECRET, "team"), equals=[])

    theirs = [
        await member.create(manifest(CONFIG_MAP, "clash", data={"k": "theirs"})),
        await member.create(job("namesake", task("theirs", 1))),
    ]
    restricted = {"kubernetes.io/enforce-mountable-secrets": "true"}
    await hub.create(
        manifest(CONFIG_MAP, "clash", data={"k": "hub"}),
        manifest(SECRET, "login", data={"password": password}),
        manifest(SECRET, "token", annotations=token, type="kubernetes.io/service-account-token"),
        manifest(kinds.SERVICE_ACCOUNT, "strict", annotations=restricted),
        sent("clashing", to="b", **mounting("clash")),
        sent("namesake"),
        sent("early", to="b", **mounting("late")),
        sent("token", to="b", **mounting(secret="token")),
        sent("strict", to="b", serviceAccountName="strict", **mounting(secret="login")),
        sent("inside", to="b", namespace=SYSTEM_NAMESPACE, **mounting(secret="b")),
    )
    await until(hub, "clashing", reason="CopyRefused", saying="b: it has a ConfigMap default/clash of its own")
    await until(hub, "token", reason="CopyRefused", saying="is never copied")
    await until(hub, "strict", reason="CopyRefused", saying="does not let its pods mount Secret login")
    await until(hub, "inside", reason="CopyRefused", saying="never copied", namespace=SYSTEM_NAMESPACE)
    await until(hub, "early", reason="CopyRefused", saying="ConfigMap late does not exist on the hub")
    await hub.create(manifest(CONFIG_MAP, "late"))
    await until(hub, "early", "Running")
    await until(hub, "namesake", "Running")
    assert (await placement(hub, "namesake")).member == "a"
    for name in ("namesake", "clashing"):
        await hub.delete(JOB, name)
    await eventually(lambda: member.names(JOB), equals=["early", "namesake"])
    assert await member.get(CONFIG_MAP, "clash") == theirs[0]
    assert (await member.get(JOB, "namesake"))["spec"] == theirs[1]["spec"]
    assert await member.names(SECRET) == []
    assert password not in dispatcher.log()


async def test_members_credentials_are_checked_and_followed(two_clusters, tmp_path):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    dispatcher = await start_dispatcher(hub)
    assert (await until_member(hub, "b", "Connected"))["observedGeneration"] == 1

    def with_user(**user):
        config = yaml.safe_load(two_clusters.member_kubeconfig)
        config["users"][0]["user"] = user
        return yaml.safe_dump(config).encode()

    ran = tmp_path / "ran"
    elsewhere = kubeconfig_secret("elsewhere", two_clusters.member_kubeconfig)
    elsewhere["metadata"]["namespace"] = "default"
    await hub.create(
        elsewhere,
        kubeconfig_secret("program", with_user(exec={"command": "touch", "args": [str(ran)]})),
        kubeconfig_secret("file", with_user(tokenFile=str(tmp_path / "token"))),
        kubeconfig_secret("stale", with_user(token="not-accepted-here")),
        kubeconfig_secret("loop", two_clusters.hub_kubeconfig),
        *(member_cluster(name, secretName=name) for name in ("elsewhere", "program", "file", "stale")),
    )
    await until_member(hub, "elsewhere", "SecretNotFound")
    assert "users[0].user.exec" in (await until_member(hub, "program", "InvalidKubeconfig"))["message"]
    assert "users[0].user.tokenFile" in (await until_member(hub, "file", "InvalidKubeconfig"))["message"]
    await until_member(hub, "stale", "Unauthorized")
    assert not ran.exists()
    status, report = await dispatcher.readyz()
    assert status == 200
    assert any("member stale is not ready" in fault["message"] for fault in report["faults"])

    # New credentials are taken up, and a second name for one cluster adds no room.
    rotated = kubeconfig_secret("stale", two_clusters.member_kubeconfig)
    await hub.patch(SECRET, "stale", {"data": rotated["data"]}, SYSTEM_NAMESPACE)
    assert "MemberCluster b" in (await until_member(hub, "stale", "Duplicate"))["message"]
    await hub.create(sent("far", to="b"))
    await until(hub, "far", "Running")

    # The job stays with its cluster when the name leads elsewhere, and the hub by kubeconfig is still the hub.
    await hub.delete(MEMBER_CLUSTER, "a")
    await hub.patch(MEMBER_CLUSTER, "b", {"spec": {"secretName": "loop"}})
    await until_member(hub, "stale", "Connected")
    await hub.create(sent("near", to="b"))
    await until(hub, "near", "Running")
    await hub.delete(MEMBER_CLUSTER, "stale")
    await until(hub, "far", "Running", reason="MemberGone", saying="leads to another cluster")
    assert (await hub.names(POD), await member.names(POD)) == (["near-w-0"], ["far-w-0"])

    # Without its member a job can be deleted. Its copy goes when the cluster is a member again.
    await hub.delete(JOB, "far")
    await eventually(lambda: hub.names(JOB), equals=["near"])
    assert await member.names(JOB) == ["far"]
    await hub.create(member_cluster("back", secretName="b"))
    await eventually(lambda: member.names(JOB), equals=[])
    assert "not-accepted-here" not in dispatcher.log()


async def test_users_cannot_forge_the_marks(two_clusters):
    hub = two_clusters.hub
    await join(two_clusters)
    await start_dispatcher(hub)
    editing = Right(JOB.group, JOB.plural, ("get", "create", "update", "patch"))
    await grant(hub.client, "alice", Rights((editing,), (), ""))
    await hub.create(queue("q", annotations=MARKED))
    forged = {dispatch.PLACEMENT: dispatch.Placement(member="a", in_place=True).encode()}
    forged |= {dispatch.CLUSTERS: "b", dispatch.DISPATCH: "false"}
    async with Client(load_cluster(hub.control_plane.kubeconfig_for("alice"))) as alice:
        created = await alice.create(JOB, job("mine", task("w", 1), queue="q", annotations=forged))
        assert created["metadata"]["annotations"] == {dispatch.CLUSTERS: "b"} | MARKED
        await until(hub, "mine", "Running")
        placed = await placement(hub, "mine")
        moved = placed.model_copy(update={"in_place": True}).encode()
        for part, marks, why in [
            ("annotations", {dispatch.PLACEMENT: moved}, "only a dispatcher may write it"),
            ("annotations", {dispatch.DISPATCH: "false"}, "settled when it is created"),
            ("labels", {dispatch.HUB_UID: "x"}, "settled when it is created"),
            ("annotations", {dispatch.AGAIN_AFTER: "soon"}, "is not valid"),
        ]:
            with pytest.raises(ApiError, match=why):
                await alice.patch(JOB, Key("default", "mine"), {"metadata": {part: marks}})
        for name in ("q", "default"):
            with pytest.raises(ApiError, match="only a dispatcher may write it"):
                await alice.create(JOB, job("posing", task("w", 1), queue=name, labels={dispatch.HUB_UID: "x"}))
        await alice.patch(JOB, Key("default", "mine"), {"metadata": {"annotations": None, "finalizers": None}})
    assert await placement(hub, "mine") == placed

    # Not even an administrator's saved manifest takes it back.
    earlier = (placed.model_copy(update=change).encode() for change in ({"copy_uid": ""}, {"attempt": 0}))
    for text in (*earlier, forged[dispatch.PLACEMENT], "{"):
        await hub.patch(JOB, "mine", {"metadata": {"annotations": {dispatch.PLACEMENT: text}}})
        assert await placement(hub, "mine") == placed

    async def finalizers():
        return (await hub.get(JOB, "mine"))["metadata"]["finalizers"]

    await eventually(finalizers, equals=[dispatch.FINALIZER])

    # TorchX cancels a job by writing its phase.
    await hub.patch(JOB, "mine", {"status": {"state": {"phase": "Aborted"}}}, subresource="status")
    await until(two_clusters.member, "mine", "Aborted")
    await until(hub, "mine", "Aborted", reason="CommandIssued")
    assert not await hub.pods()


async def test_a_lost_member_gets_no_jobs_and_its_jobs_no_second_copy(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    await start_dispatcher(hub)
    await until_member(hub, "b", "Connected")
    await hub.create(sent("stays"), sent("moves", marks={dispatch.AGAIN_AFTER: "1s"}), sent("goes"), sent("cut"))
    for name in ("stays", "moves", "goes", "cut"):
        await until(hub, name, "Running")
    assert await member.names(JOB) == ["cut", "goes", "moves", "stays"]
    await member.patch(JOB, "cut", {"metadata": {"finalizers": ["example.com/slow"]}})
    await member.delete(JOB, "cut")
    await until(hub, "cut", "Running", reason="CopyDeleted", saying="is being deleted")
    await member.patch(JOB, "cut", {"metadata": {"finalizers": None}})
    await until(hub, "cut", "Failed", reason="CopyDeleted")
    pod = await member.get(POD, "stays-w-0")

    two_clusters.stop_member()
    await hub.create(sent("new"), sent("wants-b", to="b"), command("c", "AbortJob", "goes"))
    await hub.delete(JOB, "goes")
    assert (await until_member(hub, "b", "Unreachable"))["status"] == "False"
    await until(hub, "stays", "Running", reason="MemberNotReady")
    await until(hub, "goes", reason="MemberNotReady", saying="the job goes when it is back")
    await until(hub, "wants-b", "Pending", reason="NoClusterAvailable", saying="b: not ready (Unreachable)")
    await eventually(lambda: hub.names(POD), equals=["moves-w-0", "new-w-0"])

    await two_clusters.start_member()
    await eventually(lambda: hub.names(JOB), equals=["cut", "moves", "new", "stays", "wants-b"])
    await eventually(lambda: member.names(POD), equals=["stays-w-0", "wants-b-w-0"])
    await eventually(lambda: member.names(JOB), equals=["stays", "wants-b"])
    assert "reason" not in (await hub.status(JOB, "stays"))["state"]
    assert (await member.get(POD, "stays-w-0"))["metadata"]["uid"] == pod["metadata"]["uid"]
    assert await hub.names(POD) == ["moves-w-0", "new-w-0"]


async def _through_proxy(two_clusters, proxy):
    await two_clusters.hub.patch(
        SECRET, "b", {"data": kubeconfig_secret("b", proxy.kubeconfig.read_bytes())["data"]}, SYSTEM_NAMESPACE
    )


def _proxy_to(cluster, user):
    return FaultProxy(cluster.control_plane, cluster.control_plane.kubeconfig_for(user))


async def test_killing_the_dispatcher_after_each_write_repeats_nothing(two_clusters):
    """Dying just before a write is the same as dying just after the one before."""
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    dispatcher, killed, steps = hub.replica("dispatcher", ""), asyncio.Event(), []

    def dying(side):
        async def fault(exchange):
            if killed.is_set():
                return exchange.hang_up()
            killed.set()
            async with await exchange.send_upstream() as answer:
                if answer.ok:
                    steps.append(f"{side} {exchange.request.method} {exchange.request.path.split('/default/')[1]}")
            dispatcher.kill()
            return exchange.hang_up()

        return fault

    def is_step(request):
        return writes(request) and "/default/" in request.path and "/events" not in request.path

    async def restart_until(check):
        async def done():
            if dispatcher.process.exit_code is not None:
                killed.clear()
                dispatcher.launch(*FLAGS, kubeconfig=to_hub.kubeconfig)
            return await check()

        await eventually(done, seconds=120)

    async def is_running(retries):
        status = await hub.status(JOB, "j")
        return (status["state"]["phase"], status["running"], status.get("retryCount", 0)) == ("Running", 1, retries)

    async def lacks(kind):
        return not await hub.names(kind)

    async with (
        _proxy_to(hub, _user("dispatcher")) as to_hub,
        _proxy_to(member, HUB_USER) as to_member,
        every_pod(hub, member) as (on_hub, on_member),
    ):
        await _through_proxy(two_clusters, to_member)
        to_hub.inject(dying("hub"), is_step)
        to_member.inject(dying("member"), is_step)
        await hub.create(
            manifest(CONFIG_MAP, "settings"), sent("j", to="b", spec={"maxRetry": 9}, **mounting("settings"))
        )
        dispatcher.launch(*FLAGS, kubeconfig=to_hub.kubeconfig)
        await restart_until(lambda: is_running(0))
        assert on_member == ["j-w-0"]
        await hub.create(command("again", "RestartJob", "j"))
        await restart_until(lambda: lacks(COMMAND))
        await restart_until(lambda: is_running(1))
        await hub.delete(JOB, "j")
        await restart_until(lambda: lacks(JOB))

    assert (on_hub, on_member) == ([], ["j-w-0", "j-w-0"])
    assert await member.names(JOB) == await member.names(POD) == []
    assert [step for step in steps if not step.endswith("/status")] == [
        "hub PATCH jobs/j",  # the choice
        "member POST jobs",
        "member POST configmaps",
        "hub PATCH jobs/j",  # the copy's UID
        "member PATCH jobs/j",  # its start
        "member PATCH jobs/j",  # the command
        "hub DELETE commands/again",
        "member DELETE jobs/j",
        "hub PATCH jobs/j",  # the finalizer
    ]


async def test_a_create_that_is_lost_or_late_starts_no_second_copy(two_clusters):
    hub, member = two_clusters.hub, two_clusters.member
    await join(two_clusters)
    held = asyncio.Queue()

    async def keep(exchange):
        await held.put(await exchange._incoming.json())
        await asyncio.Event().wait()

    def creates_job(request):
        return request.method == "POST" and request.path.endswith("/jobs")

    async with _proxy_to(member, HUB_USER) as proxy, every_pod(hub, member) as (on_hub, on_member):
        await _through_proxy(two_clusters, proxy)
        await start_dispatcher(hub)
        proxy.inject(lose_answer, creates_job, times=1)
        await hub.create(sent("lost", to="b"))
        await until(hub, "lost", "Running")

        # While one member hangs, the other takes jobs.
        proxy.inject(keep, creates_job, times=1)
        await hub.create(sent("late"))
        late = await asyncio.wait_for(held.get(), 30)
        await hub.create(sent("other", to="a"))
        await until(hub, "other", "Running")
        proxy.cut(creates_job)
        await until(hub, "late", "Running")
        await member.create(late)
        await eventually(lambda: member.names(JOB), equals=["lost"])

        # A namesake is another job.
        first = await member.get(JOB, "lost")
        await hub.delete(JOB, "lost")
        await eventually(lambda: hub.names(JOB), equals=["late", "other"])
        await hub.create(sent("lost", to="b"))
        await until(hub, "lost", "Running")
        assert (await placement(hub, "lost")).copy_uid != first["metadata"]["uid"]
        assert (sorted(on_hub), on_member) == (["late-w-0", "other-w-0"], ["lost-w-0", "lost-w-0"])

        # A member whose watches stay open while it answers nothing does not keep the jobs that were meant for it.
        proxy.inject(silence, lambda request: not watches(request))
        await hub.create(*(sent(f"j{index}", cpu="100m") for index in range(3)))
        await until_member(hub, "b", "Unreachable")
        for index in range(3):
            await until(hub, f"j{index}", "Running")
