"""Probes, lifecycle hooks and Services of containers that really run."""

import asyncio
import socket
import sys

import aiohttp
import pytest

from e2e.support import eventually, manifest
from e2e.support.containers import UNTIL_DELETED, container, ends, first_status, pod, prints
from pumice.api.kinds import POD, SECRET, SERVICE
from pumice_sandbox.control_plane import succeeds
from pumice_sandbox.processes import free_port

PORTS = [{"name": "web", "containerPort": 8000}]
# A GET finds a file of /tmp, or answers 404. A POST to /NAME makes that file, and a DELETE removes it.
SERVER = """
import http.server, os, pathlib, ssl, sys
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self, change=pathlib.Path.touch):
        change(pathlib.Path("." + self.path)); self.send_response(204); self.end_headers()
    def do_DELETE(self):
        self.do_POST(pathlib.Path.unlink)
os.chdir("/tmp")
pathlib.Path("name").write_text(os.environ["HOSTNAME"])
server = http.server.ThreadingHTTPServer((os.environ["PUMICE_LISTEN_HOST"], 8000), Handler)
if sys.argv[1:]:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); tls.load_cert_chain(*sys.argv[1:])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


@pytest.fixture
async def cluster(cluster, bubblewrap):
    await cluster.run_commands(bubblewrap)
    await cluster.add_nodes(1)
    return cluster


def server(*arguments, **fields):
    return {**container("", ports=PORTS, **fields), "command": [sys.executable, "-c", SERVER, *arguments]}


def probe(failures=1, **handler):
    return {"periodSeconds": 1, "timeoutSeconds": 30, "failureThreshold": failures, **handler}


def get(path, **fields):
    return {"httpGet": {"path": path, "port": "web", **fields}}


def run(script):
    return {"exec": {"command": ["sh", "-ec", script]}}


def service(name, selector, *ports):
    return manifest(SERVICE, name, spec={"selector": selector, "ports": ports})


async def call(method, address, path):
    """The body of the answer; None if there is none."""
    try:
        async with aiohttp.request(method, f"http://{address}{path}") as response:
            return await response.text()
    except aiohttp.ClientError:
        return None


async def tell(cluster, name, method, path):
    async def told():
        return await call(method, f"{(await cluster.status(POD, name))['podIP']}:8000", path) is not None

    await eventually(told, f"{name} takes {method} {path}")


async def is_ready(cluster, name):
    conditions = (await cluster.status(POD, name)).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


async def evict(cluster, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    return await succeeds(cluster.client.request("POST", POD.path("default", name, "eviction"), eviction))


async def warns(cluster, name, reason, words):
    async def warned():
        return any(each["reason"] == reason and words in each["message"] for each in await cluster.events(name))

    await eventually(warned, f"{name} has the event {reason}: {words}")


async def test_probes_decide_when_a_container_has_started_is_ready_and_must_restart(cluster):
    certificate, key = cluster.control_plane.serving_files("probed")
    keys = {"name": "keys", "secret": {"secretName": "keys"}}
    # An exec probe shares the container's files, user, name and variables, and has no more rights than it.
    same_place = 'test -e /tmp/made -a "$(id -u) $(uname -n) $WORD" = "1000 by-command $(WORD)"; test ! -w /usr'
    same_place += "; grep -q 'CapEff:.0*$' /proc/self/status"
    await cluster.create(
        manifest(SECRET, "keys", stringData={"crt": certificate.read_text(), "key": key.read_text()}),
        pod(
            "staged",
            server(
                startupProbe=probe(600, **get("/started")),
                readinessProbe=probe(**get("/ready")),
                livenessProbe=probe(**get("/started")),
            ),
            restartPolicy="Always",
        ),
        pod("by-socket", server(readinessProbe=probe(tcpSocket={"port": 8000}))),
        pod(
            "by-tls",
            server("/k/crt", "/k/key", mounts=[("keys", "/k")], readinessProbe=probe(**get("/", scheme="HTTPS"))),
            volumes=[keys],
        ),
        pod(
            "by-command",
            container(
                f"touch /tmp/made; {UNTIL_DELETED}",
                env=[{"name": "WORD", "value": "sesame"}],
                securityContext={"runAsUser": 1000},
                readinessProbe=probe(**run(same_place)),
            ),
        ),
        pod("slow", container(UNTIL_DELETED, readinessProbe=probe(**run("sleep 600"), timeoutSeconds=1))),
        pod("no-port", container(UNTIL_DELETED, readinessProbe=probe(**get("/")))),
        pod(
            "deaf",
            container(
                "trap '' TERM; sleep 600", livenessProbe=probe(2, **run("false"), terminationGracePeriodSeconds=1)
            ),
            terminationGracePeriodSeconds=600,
        ),
    )
    await tell(cluster, "staged", "POST", "/ready")
    await warns(cluster, "staged", "Unhealthy", "/started answered with status 404")
    status = await first_status(cluster, "staged")
    assert (status["started"], status["ready"], status["restartCount"]) == (False, False, 0)
    await tell(cluster, "staged", "POST", "/started")
    for name in ("staged", "by-socket", "by-tls", "by-command"):
        await eventually(lambda name=name: is_ready(cluster, name), name)
    await tell(cluster, "staged", "DELETE", "/ready")
    await eventually(lambda: is_ready(cluster, "staged"), equals=False)
    assert (await first_status(cluster, "staged"))["restartCount"] == 0
    await tell(cluster, "staged", "DELETE", "/started")
    await warns(cluster, "staged", "Killing", "failed its liveness probe")

    async def restarts():
        return (await first_status(cluster, "staged"))["restartCount"]

    await eventually(restarts, equals=1)
    await warns(cluster, "slow", "Unhealthy", "timed out after 1s")
    await warns(cluster, "no-port", "Unhealthy", 'no port named "web"')
    assert not await is_ready(cluster, "slow")
    await ends(cluster, "deaf", "Failed")
    assert (await first_status(cluster, "deaf"))["state"]["terminated"]["exitCode"] == 137


async def test_hooks_run_after_the_start_and_before_the_signal(cluster):
    tidy = "trap 'cat /tmp/notes; exit' TERM; echo up; sleep 600 & wait"
    hooks = {"postStart": run("echo after start >> /tmp/notes"), "preStop": run("echo before stop >> /tmp/notes")}
    names = ("tidy", "called", "patient")
    pods = [
        pod("tidy", container(tidy, lifecycle=hooks)),
        pod("called", server(lifecycle={"preStop": get("/goodbye")}, readinessProbe=probe(**get("/")))),
        pod("patient", container(UNTIL_DELETED, lifecycle={"preStop": {"sleep": {"seconds": 30}}})),
    ]
    for each in pods:
        each["metadata"]["finalizers"] = ["example.com/keep-for-its-status"]
    await cluster.create(*pods, pod("broken", container("sleep 600", lifecycle={"postStart": run("echo no; exit 3")})))
    await prints(cluster, "tidy", "up")
    for name in names:
        await eventually(lambda name=name: is_ready(cluster, name), name)
        await cluster.delete(POD, name, grace_seconds=600)

    await prints(cluster, "tidy", "after start\nbefore stop\n")
    await warns(cluster, "called", "FailedPreStopHook", "/goodbye answered with status 404")
    await ends(cluster, "called", "Failed")
    await warns(cluster, "broken", "FailedPostStartHook", "exited with 3: no")
    await ends(cluster, "broken", "Failed")
    assert await cluster.phase(POD, "patient") == "Running"
    await cluster.delete(POD, "patient", grace_seconds=1)
    await ends(cluster, "patient", "Failed")


async def test_a_cluster_ip_leads_to_the_ready_pods(cluster):
    member = server(readinessProbe=probe(**get("/ready")))
    web = await cluster.create(
        *(pod(name, member, labels={"app": "web"}) for name in ("one", "two")),
        service("same-port", {"app": "web"}, {"port": 8000}),
        service("web", {"app": "web"}, {"port": 8080, "targetPort": "web"}),
    )
    front = f"{web['spec']['clusterIP']}:8080"

    async def answering():
        return set(await asyncio.gather(*(call("GET", front, "/name") for _ in range(20))))

    assert await answering() == {None}
    await tell(cluster, "one", "POST", "/ready")
    await eventually(answering, equals={"one"})
    await tell(cluster, "two", "POST", "/ready")
    await eventually(answering, equals={"one", "two"})
    await tell(cluster, "one", "DELETE", "/ready")
    await eventually(answering, equals={"two"})

    budget = ["create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1"]
    assert (await cluster.kubectl(*budget)).returncode == 0
    await eventually(lambda: evict(cluster, "one"), "a pod that is not ready may go")
    assert not await evict(cluster, "two")

    fetch = "import sys, urllib.request as r; print(*(r.urlopen(url).read().decode() for url in sys.argv[1:]))"
    urls = ["http://web:8080/name", "http://same-port.default.svc.cluster.local:8000/name"]
    await cluster.create(pod("asker", {**container(""), "command": [sys.executable, "-c", fetch, *urls]}))
    await ends(cluster, "asker", "Succeeded")
    assert await cluster.logs("asker") == "two two\n"

    port = free_port()
    with socket.create_server((web["spec"]["clusterIP"], port)):
        ports = [{"name": "taken", "port": port, "targetPort": "web"}, {"name": "udp", "port": port, "protocol": "UDP"}]
        await cluster.patch(SERVICE, "web", {"spec": {"ports": ports}})
        await warns(cluster, "web", "CannotListen", f"TCP port {port} of {web['spec']['clusterIP']}: Address already")
        await warns(cluster, "web", "CannotListen", "relays only TCP")
    assert await answering() == {None}
    front = f"{web['spec']['clusterIP']}:{port}"
    await eventually(answering, equals={"two"})
