"""Who may command a Queue, and what goes on while the webhook stops or is away."""

import asyncio
import json
import signal
import ssl
from functools import partial

import aiohttp
import pytest
import yaml

from e2e.support import eventually, manifest, pod, queue
from e2e.support.faults import FaultProxy, answer, status
from e2e.test_admission import DRY_RUN, denial, review_of
from pumice.api import kinds
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import ApiError

TOLERATION = {"key": "pool", "operator": "Exists"}


def command(kind, target, namespace="default", **target_fields):
    reference = {"apiVersion": kind.api_version, "kind": kind.kind, "name": target, "uid": "u", **target_fields}
    return manifest(kinds.COMMAND, f"on-{target}", namespace=namespace, action="CloseQueue", target=reference)


async def test_a_command_on_a_queue_needs_the_right_to_update_that_queue(cluster):
    rules = [
        {"apiGroups": [kinds.COMMAND.group], "resources": ["commands"], "verbs": ["create", "patch"]},
        {"apiGroups": [kinds.QUEUE.group], "resources": ["queues"], "resourceNames": ["mine"], "verbs": ["update"]},
    ]
    binding = {"roleRef": {"kind": "ClusterRole", "name": "team"}, "subjects": [{"kind": "Group", "name": "team"}]}
    await cluster.create(
        queue("default"),
        manifest(kinds.CLUSTER_ROLE, "team", rules=rules),
        manifest(kinds.CLUSTER_ROLE_BINDING, "team", **binding),
    )
    await cluster.admission.start()

    async with Client(load_cluster(cluster.control_plane.kubeconfig_for("ada", "team"))) as ada:
        create = partial(ada.create, kinds.COMMAND)
        for namespace in ("default", "kube-system", "volcano-system"):
            refusal = await denial(create(command(kinds.QUEUE, "theirs", namespace)))
            assert "user 'ada' may not update queues.scheduling.volcano.sh 'theirs'" in refusal
        for allowed in (command(kinds.QUEUE, "mine"), command(kinds.JOB, "j")):
            await create(allowed)
            key, retargeted = ("default", allowed["metadata"]["name"]), command(kinds.QUEUE, "theirs")["target"]
            assert "may not update" in await denial(ada.patch(kinds.COMMAND, key, {"target": retargeted}))
    await cluster.create(command(kinds.QUEUE, "theirs"))


async def test_an_outage_blocks_only_our_pods_and_commands_on_queues(cluster, tmp_path):
    conf = tmp_path / "admission.conf"
    group = {"resourceGroup": "g", "schedulerName": "third", "tolerations": [TOLERATION]}
    conf.write_text(yaml.safe_dump({"resourceGroups": [group]}))
    await cluster.create(queue("default"))
    await cluster.admission.start(f"--admission-conf={conf}", hooks=["/pods/mutate", "/pods/validate"])

    async def admitted(scheduler):
        grouped = pod("p", schedulerName=scheduler, annotations={"volcano.sh/resource-group": "g"})
        spec = (await cluster.client.create(kinds.POD, grouped, query=DRY_RUN))["spec"]
        return spec["schedulerName"], spec["tolerations"].count(TOLERATION)

    assert await admitted("volcano") == await admitted("") == ("third", 1)

    cluster.admission.kill()
    assert await admitted("") == ("default-scheduler", 0)
    await cluster.create(
        command(kinds.JOB, "j"),
        command(kinds.QUEUE, "q", apiVersion="other.example/v1"),
        manifest(kinds.COMMAND, "aimless"),
    )
    for blocked in (pod("p"), command(kinds.QUEUE, "default")):
        with pytest.raises(ApiError, match="failed calling webhook"):
            await cluster.create(blocked)


async def test_it_stays_ready_without_the_api_server_and_answers_for_a_while_after_sigterm(cluster):
    replica = cluster.admission
    tls = ssl.create_default_context(cadata=cluster.control_plane.authority.certificate.decode())

    async def ask(http, path, body):
        async with http.post(replica.service.url + path, json=json.loads(review_of(body)), ssl=tls) as reply:
            return (await reply.json())["response"], reply.headers.get("Connection")

    async def readiness():
        code, report = await replica.readyz()
        return code, report["caches"][kinds.QUEUE.resource]["synced"]

    async with FaultProxy(cluster.control_plane) as proxy, aiohttp.ClientSession() as http:
        replica.launch("--shutdown-delay=3s", kubeconfig=proxy.kubeconfig)
        await replica.service.wait_ready()
        proxy.inject(answer(403, status(403, "Forbidden")), lambda request: request.path != "/readyz")
        proxy.cut()
        await eventually(readiness, equals=(200, False))
        response, connection = await ask(http, "/commands/validate", command(kinds.QUEUE, "q"))
        assert (response["allowed"], response["status"]["code"], connection) == (False, 503, None)

        idle, writer = await asyncio.open_connection(*replica.service.url.removeprefix("https://").split(":"), ssl=tls)
        replica.process.send_signal(signal.SIGTERM)
        await eventually(readiness, equals=(503, False))
        for _ in ("on the open connection", "on a new one"):
            response, connection = await ask(http, "/queues/mutate", queue("q"))
            assert (response["allowed"], connection) == (True, "close")
        assert await idle.read() == b""
        writer.close()
        await eventually(lambda: replica.process.exit_code, equals=0)
