"""A real scheduler with extenders on loopback."""

import asyncio
from functools import partial

import pytest
import yaml

from e2e.support import GPU, eventually, job, manifest, pod, pod_group, stays, task
from e2e.test_high_availability import election
from pumice.api.kinds import LEASE, POD, POD_GROUP, PRIORITY_CLASS
from pumice.api.objects import Key
from pumice_insight.explain import explain
from pumice_insight.reading import read_snapshot
from tests.scheduler.extender.server import ExtenderServer, kube, volcano
from tests.scheduler.extender.test_settings import TUTORIAL

SHARE = "example.com/share"


def write_configuration(path, *extenders, actions="enqueue, allocate, preempt"):
    entries = [
        {"name": "extender", "arguments": {f"extender.{name}": value for name, value in each.items()}}
        for each in extenders
    ]
    built_in = [{"name": name} for name in ("priority", "gang", "predicates", "proportion", "nodeorder")]
    path.write_text(yaml.safe_dump({"actions": actions, "tiers": [{"plugins": [*built_in, *entries]}]}))
    return f"--scheduler-conf={path}"


def gang(name, size, **fields):
    return pod_group(name, size, minResources={"cpu": "1"}), *(pod(f"{name}-{i}", name, **fields) for i in range(size))


async def says(cluster, name, words):
    async def check():
        assert words in (await cluster.status(POD, name))["conditions"][0]["message"]
        return True

    await eventually(check)


async def faults(cluster):
    status, report = await cluster.scheduler.readyz()
    assert status == 200
    return [fault["message"] for fault in report["faults"] if "extender" in fault["message"]]


@pytest.mark.skipif(not TUTORIAL.exists(), reason="the tutorial's file is not here")
async def test_the_tutorials_file_serves_both_kinds_of_server_and_none(cluster, tmp_path):
    server, conf = ExtenderServer(**kube(refuses={"n0"}, prefers="n2")), tmp_path / "scheduler.conf"
    file = yaml.safe_load(TUTORIAL.read_text())
    [entry] = [plugin for tier in file["tiers"] for plugin in tier["plugins"] if plugin["name"] == "extender"]
    entry["arguments"] |= {"extender.urlPrefix": server.url, "extender.httpTimeout": "30s"}
    conf.write_text(yaml.safe_dump(file))
    await cluster.add_nodes(3)
    await asyncio.gather(cluster.scheduler.start(f"--scheduler-conf={conf}"), cluster.controllers.start())
    burst = (job(f"v{index}", task("w", 2, cpu="10m"), queue="default", minAvailable=2) for index in range(10))
    await cluster.create(*burst)

    async def placed():
        return len(await cluster.placements("v"))

    await eventually(placed, equals=20)
    assert "Connection refused" in (await faults(cluster))[0]
    async with server:
        await cluster.create(*gang("a", 2, cpu=1))
        await eventually(lambda: cluster.placements("a"), equals={"a-0": "n2", "a-1": "n2"})
    await cluster.create(*gang("b", 1, cpu=1))
    await eventually(lambda: cluster.placements("b"))
    server.verbs = volcano(refuses={"n2"}, prefers="n1")
    async with server:
        await cluster.create(*gang("c", 1, cpu=1))
        await eventually(lambda: cluster.placements("c"), equals={"c-0": "n1"})
        for name, speaker, best in (("d", kube, "n2"), ("e", volcano, "n0")):
            server.verbs = speaker(refuses={"n1"}, prefers=best)
            await cluster.create(*gang(name, 1, cpu=1))
            await eventually(partial(cluster.placements, name), equals={f"{name}-0": best})


async def test_all_of_volcanos_verbs(cluster, tmp_path):
    is_ready = False
    verbs = volcano(refuses={"n0"}, prefers="n1") | dict.fromkeys(("open", "close", "allocate", "free"), lambda _: {})
    verbs |= {
        "admit": lambda _: {"status": 1},
        "overused": lambda _: {"overused": False},
        "ready": lambda _: {"status": is_ready},
        "preemptable": lambda body: {"status": 1, "victims": [t for t in body["evictees"] if t["Name"] == "a-0"]},
    }
    names = {
        "onSessionOpenVerb": "open",
        "onSessionCloseVerb": "close",
        "jobEnqueueableVerb": "admit",
        "predicateVerb": "predicate",
        "prioritizeVerb": "prioritize",
        "queueOverusedVerb": "overused",
        "jobReadyVerb": "ready",
        "allocateFuncVerb": "allocate",
        "deallocateFuncVerb": "free",
        "preemptableVerb": "preemptable",
    }
    await cluster.add_nodes(2)
    async with ExtenderServer(**verbs) as server:
        arguments = {"urlPrefix": server.url, "httpTimeout": "30s", **names}
        await cluster.scheduler.start(write_configuration(tmp_path / "conf", arguments), "--schedule-period=400ms")
        await cluster.create(*gang("a", 2, cpu=4, annotations={"example.com/note": "kept"}))
        await says(cluster, "a-0", "the extender says that the job is not ready")
        assert not await cluster.placements()
        is_ready = True
        await eventually(cluster.placements, equals={"a-0": "n1", "a-1": "n1"})

        sent = server.requests
        assert len(sent["allocate"]) - len(sent["free"]) == 2
        asked, whole_node = sent["predicate"][-1]["task"], sent["predicate"][-1]["node"]["Node"]
        assert asked["Pod"]["metadata"]["annotations"]["example.com/note"] == "kept"
        assert whole_node["status"]["allocatable"]["cpu"] == "8"
        group = sent["admit"][0]["job"]["PodGroup"]
        assert (group["Version"], group["spec"]["minMember"]) == ("v1beta1", 2)
        assert sent["overused"][0]["queue"]["Queue"]["spec"]["weight"] == 1
        assert set(sent["open"][0]) == {"Jobs", "Nodes", "Queues", "NamespaceInfo", "RevocableNodes", "NodeList"}
        assert (set(sent["open"][0]["Jobs"]), set(sent["open"][0]["Nodes"])) == ({"default/a"}, {"n0", "n1"})

        await cluster.patch(POD_GROUP, "a", {"spec": {"minMember": 1}})
        await cluster.create(manifest(PRIORITY_CLASS, "high", value=100))
        await cluster.create(pod_group("urgent", 1, priorityClassName="high"), pod("urgent-0", "urgent", cpu=4))
        await eventually(cluster.placements, equals={"a-1": "n1", "urgent-0": "n1"})
        assert sent["free"][-1]["task"]["Name"] == "a-0"

        await eventually(lambda: len(sent["close"]) == len(sent["open"]))
        await stays(lambda: sum(map(len, sent.values())), "at rest", equals=sum(map(len, sent.values())))
    assert not await faults(cluster)


async def test_a_hung_or_dead_extender_holds_only_its_own_jobs_and_not_the_lease(cluster, tmp_path):
    async def hang(_):
        await asyncio.Future()

    async def bind(body):
        await cluster.client.bind(Key(body["PodNamespace"], body["PodName"]), body["PodUID"], body["Node"])
        return {"Error": ""}

    hung, dead = ExtenderServer(predicate=hang), ExtenderServer(**kube(refuses={"n0"}, prefers=""), bind=bind)
    of_hung = {"urlPrefix": hung.url, "predicateVerb": "predicate", "httpTimeout": "1h", "managedResources": [GPU]}
    of_dead = {"urlPrefix": dead.url, "filterVerb": "predicate", "bindVerb": "bind", "nodeCacheCapable": True}
    of_dead["managedResources"] = [{"name": SHARE, "ignoredByScheduler": True}]
    conf = tmp_path / "conf"
    await cluster.add_nodes(2, gpu=1)
    async with hung:
        flags = write_configuration(conf, of_hung, of_dead), "--schedule-period=400ms", *election(60)
        await cluster.scheduler.start(*flags)
        sharing = [{"name": "main", "image": "busybox", "resources": {"limits": {SHARE: 1}}}]
        await cluster.create(*gang("gpu", 1, gpu=1), *gang("share", 1, containers=sharing))
        await says(cluster, "gpu-0", "2 node(s) await the extender's answer")
        await says(cluster, "share-0", f"the extender failed: cannot connect to {dead.url}: Connection refused")
        await cluster.create(*gang("plain", 1, cpu=1))
        await eventually(lambda: cluster.placements("plain"))
        renewals = set()

        async def is_renewed():
            [lease] = await cluster.list(LEASE, "volcano-system")
            renewals.add(lease["spec"]["renewTime"])
            return len(renewals) > 3

        await eventually(is_renewed)
        assert len(hung.requests["predicate"]) == 1  # the one call has been open all the while
        assert (await cluster.scheduler.metric("pumice_leader"), await cluster.scheduler.healthz()) == (1, 200)
        assert dead.url in (await faults(cluster))[0]
        snapshot = await read_snapshot(cluster.client, "default")
        assert explain(snapshot, POD, Key("default", "share-0")).cause == "extender-failed"
        assert await cluster.scheduler.metric("pumice_extender_calls_total", extender=dead.url, result="error")

        async with dead:
            await eventually(lambda: cluster.placements("share"), equals={"share-0": "n1"})
        assert (len(dead.requests["bind"]), await faults(cluster)) == (1, [])

        write_configuration(conf)
        await eventually(lambda: cluster.placements("gpu"))
        assert await cluster.scheduler.stop() == 0
    assert "Traceback" not in cluster.scheduler.log()
