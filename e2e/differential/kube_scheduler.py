"""The real kube-scheduler, set up so that equal input gives equal answers, and so that it tells all of each answer.

- It finds the whole wave waiting, and takes the pods by priority. It evicts nobody, and retries nobody within an hour.
- An extender hears which nodes have passed its filters. It refuses none, and breaks ties by name, as Pumice does.
- No claim is bound before the last pod has been through the filters.
"""

import asyncio
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import orjson
from aiohttp import web

from e2e.differential.random_nodes import NAMES
from e2e.differential.random_storage import BIND_COMPLETED
from e2e.support import GPU, eventually
from pumice.api.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, POD
from pumice.api.objects import Key
from pumice_sandbox.control_plane import KUBE_SCHEDULER_NAME
from pumice_sandbox.processes import LOOPBACK, free_port
from pumice_sandbox.tasks import for_each, in_background
from pumice_scheduler.engine.storage.inputs import SELECTED_NODE
from tests.scheduler.storage import volume

_PATIENCE_SECONDS = 300
# Kubernetes' defaults, which are also nodeorder's.
_WEIGHTS = {
    "NodeResourcesFit": 1,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
    "NodeAffinity": 2,
    "InterPodAffinity": 2,
    "PodTopologySpread": 2,
    "TaintToleration": 3,
}
_ABOVE_ANY_TIE_BREAK = 1000


class Answer(NamedTuple):
    node: str | None
    feasible: frozenset[str]
    refusal: str


class KubeScheduler:
    def __init__(self, plane, client, extender_port):
        self._plane, self._client = plane, client
        self._configuration = plane.workspace.write("kube-scheduler.json", _configuration(plane, extender_port))
        self._feasible, self._nodes, self._refusals = {}, {}, {}

    async def schedule(self, pods):
        """Run it until these pods, given by key, are bound or refused. Returns the Answer for each."""
        command = [
            self._plane.programs / "kube-scheduler",
            f"--config={self._configuration}",
            "--secure-port=0",
            "--feature-gates=SchedulerPopFromBackoffQ=false",  # or else it ignores the back-off when it is idle
        ]
        process = self._plane.workspace.spawn("kube-scheduler", command)

        async def until(what, reached):
            def check():
                process.check_running()
                return [key.name for key in pods if key not in reached and key not in self._refusals]

            await eventually(check, what, equals=[], seconds=_PATIENCE_SECONDS)

        try:
            async with in_background(self._follow_pods()):
                await until("every pod is filtered", self._feasible)
                await self._bind_claims()
                async with in_background(self._bind_late_claims()):
                    await until("every pod that fits is bound", self._nodes)
        finally:
            process.kill()
        heard = [key for key in self._feasible if key in pods]
        assert heard == [key for key in pods if key not in self._refusals], "it took each pod once, and in turn"
        return [
            Answer(self._nodes.get(key), self._feasible.get(key, frozenset()), self._refusals.get(key, ""))
            for key in pods
        ]

    async def _follow_pods(self):
        while True:  # a watch that falls behind is dropped
            listing = await self._client.request("GET", POD.path(""), query={"resourceVersion": "0"})
            for pod in listing["items"]:
                self._note(pod)
            since = {"resourceVersion": listing["metadata"]["resourceVersion"]}
            async with aclosing(self._client.watch(POD, since, silence=_PATIENCE_SECONDS)) as watch:
                async for events in watch:
                    for pod in (event["object"] for event in events if event["type"] != "BOOKMARK"):
                        self._note(pod)

    def _note(self, pod):
        if node := pod["spec"].get("nodeName"):
            self._nodes[Key.of(pod)] = node
        for condition in pod["status"].get("conditions", ()):
            if condition["type"] == "PodScheduled" and condition["status"] == "False":
                self._refusals[Key.of(pod)] = condition["message"]

    async def _bind_claims(self):
        """Do the part of Kubernetes' volume controller and of a provisioner."""
        client = self._client
        volumes, claims = await asyncio.gather(client.list(PERSISTENT_VOLUME), client.list(PERSISTENT_VOLUME_CLAIM))
        chosen = {
            Key(reference["namespace"], reference["name"]): each["metadata"]["name"]
            for each in volumes
            if (reference := each["spec"].get("claimRef"))
        }

        async def bind(claim):
            key = Key.of(claim)
            if key not in chosen and SELECTED_NODE in claim["metadata"].get("annotations", ()):
                chosen[key] = f"pv-{key.name}"
                await client.create(PERSISTENT_VOLUME, volume(chosen[key], claimRef=key._asdict()))
            if key in chosen:
                bound = {"metadata": {"annotations": BIND_COMPLETED}, "spec": {"volumeName": chosen[key]}}
                await client.patch(PERSISTENT_VOLUME_CLAIM, key, bound)

        await for_each((claim for claim in claims if "volumeName" not in claim["spec"]), bind)

    async def _bind_late_claims(self):
        """The choices for the last pods may not have been written yet."""
        while True:
            await asyncio.sleep(0.7)
            await self._bind_claims()

    async def filter(self, request):
        question = orjson.loads(await request.read())
        self._feasible[Key.of(question["Pod"])] = frozenset(question["NodeNames"])
        return web.json_response({"NodeNames": question["NodeNames"]})


async def _prioritize(request):
    names = orjson.loads(await request.read())["NodeNames"]
    return web.json_response([{"Host": name, "Score": len(NAMES) - NAMES.index(name)} for name in names])


@asynccontextmanager
async def open_kube_scheduler(plane, client):
    port = free_port()
    scheduler, extender = KubeScheduler(plane, client, port), web.Application()
    extender.add_routes([web.post("/filter", scheduler.filter), web.post("/prioritize", _prioritize)])
    runner = web.AppRunner(extender, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        yield scheduler
    finally:
        await runner.cleanup()


def _configuration(plane, extender_port):
    plugins = {
        # These go first, in Pumice's order, which tells only the first of them that refuses a node. The rest follow.
        "filter": {"enabled": [{"name": name} for name in ("NodeUnschedulable", "NodeAffinity", "TaintToleration")]},
        "postFilter": {"disabled": [{"name": "*"}]},
        "score": {"enabled": [{"name": name, "weight": w * _ABOVE_ANY_TIE_BREAK} for name, w in _WEIGHTS.items()]},
    }
    # As in Volcano, the required terms of pods on nodes add nothing to a score, and GPUs are balanced too.
    balanced = [{"name": name, "weight": 1} for name in ("cpu", "memory", GPU)]
    arguments = [
        {"name": "InterPodAffinity", "args": {"hardPodAffinityWeight": 0}},
        {"name": "NodeResourcesBalancedAllocation", "args": {"resources": balanced}},
    ]
    extender = {
        "urlPrefix": f"http://{LOOPBACK}:{extender_port}",
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "weight": 1,
        "nodeCacheCapable": True,
        "httpTimeout": f"{_PATIENCE_SECONDS}s",
    }
    return orjson.dumps(
        {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 10000, "burst": 10000},
            "leaderElection": {"leaderElect": False},
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
            "profiles": [{"schedulerName": KUBE_SCHEDULER_NAME, "plugins": plugins, "pluginConfig": arguments}],
            "extenders": [extender],
        }
    )
