"""What every service gets from the framework, shown on pumice-controllers."""

import asyncio
import json
import ssl

import aiohttp
import psutil

from e2e.support import eventually, manifest, pod
from e2e.support.faults import FaultProxy, watches
from pumice.api.crd import custom_resource_definitions
from pumice.api.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CUSTOM_RESOURCE_DEFINITION, POD_GROUP
from pumice_admission.certificates import issue_serving, make_authority
from pumice_sandbox.processes import LOOPBACK

GROUPS_ONLY = "--controllers=pg-controller"


async def blocking_faults(service):
    code, report = await service.readyz()
    blocking = [f"{fault['message']}; {fault['hint']}" for fault in report["faults"] if fault["blocking"]]
    assert code == (503 if blocking else 200)
    return blocking


async def reaches(service, state):
    await eventually(lambda: service.metric("pumice_cache_state", resource=POD_GROUP.resource, state=state), equals=1)


async def test_a_crd_goes_and_comes_back_and_the_api_server_restarts(fresh_cluster):
    cluster, service = fresh_cluster, fresh_cluster.controllers
    await service.start(GROUPS_ONLY)
    await cluster.delete(CUSTOM_RESOURCE_DEFINITION, POD_GROUP.resource)
    await reaches(service, "missing")
    (fault,) = await blocking_faults(service)
    assert f"the CRD {POD_GROUP.resource} is not installed (waiting: pg-controller)" in fault
    assert await service.metric("pumice_controller_waiting", controller="pg-controller") == 1
    assert await service.healthz() == 200

    await cluster.create(pod("meanwhile"))
    await cluster.create(
        *(crd for crd in custom_resource_definitions() if crd["metadata"]["name"] == POD_GROUP.resource)
    )
    await eventually(lambda: cluster.names(POD_GROUP))
    await eventually(lambda: blocking_faults(service), equals=[])

    earlier = service.log()
    cluster.control_plane.kill_api_server()
    await cluster.control_plane.start_api_server()
    uid = (await cluster.create(pod("afterwards")))["metadata"]["uid"]
    await eventually(lambda: cluster.get(POD_GROUP, f"podgroup-{uid}"))
    since = service.log().removeprefix(earlier)
    assert "state=missing" not in since
    assert "state=forbidden" not in since


async def test_a_right_is_revoked_and_granted(cluster):
    def rules(*verbs):
        return [
            {"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [POD_GROUP.group], "resources": ["*"], "verbs": ["get", "create", "patch", *verbs]},
        ]

    async def faults_once_watches_are_renewed():
        proxy.cut(lambda request: watches(request) and request.path == POD_GROUP.path())
        return await blocking_faults(service)

    role, service = {"kind": "ClusterRole", "name": "limited"}, cluster.controllers
    await cluster.create(
        manifest(CLUSTER_ROLE, "limited", rules=rules()),
        manifest(CLUSTER_ROLE_BINDING, "limited", roleRef=role, subjects=[{"kind": "User", "name": "limited"}]),
    )
    async with FaultProxy(cluster.control_plane, cluster.control_plane.kubeconfig_for("limited")) as proxy:
        await service.start(GROUPS_ONLY, kubeconfig=proxy.kubeconfig, ready=False)
        await reaches(service, "forbidden")
        assert f"account list and watch on {POD_GROUP.resource}" in str(await blocking_faults(service))
        await cluster.patch(CLUSTER_ROLE, "limited", {"rules": rules("list", "watch")})
        await eventually(lambda: blocking_faults(service), equals=[])

        await cluster.patch(CLUSTER_ROLE, "limited", {"rules": rules("list")})
        (fault,) = await eventually(faults_once_watches_are_renewed)
        assert f"account watch on {POD_GROUP.resource}" in fault
        await reaches(service, "forbidden")
        await cluster.create(pod("meanwhile"))
        await cluster.patch(CLUSTER_ROLE, "limited", {"rules": rules("list", "watch")})
        await eventually(lambda: cluster.names(POD_GROUP))


async def test_broken_http_leaves_no_trace_and_sigterm_ends_cleanly(cluster):
    service = cluster.controllers
    await service.start("--logging-format=json")
    reader, writer = await asyncio.open_connection(*service.service.health_address.split(":"))
    writer.write(b"GET /readyz not-a-version\r\n\r\n")
    assert b" 400 " in await reader.readline()
    writer.close()
    assert await service.stop() == 0
    lines = [json.loads(line) for line in service.log().splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    assert lines[-1]["event"] == "stopped"


async def test_sigterm_ends_a_start_that_waits_for_an_exec_plugin(cluster, tmp_path):
    config = json.loads(cluster.control_plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"exec": {"command": "sh", "args": ["-c", "sleep 600; true"]}}
    (tmp_path / "config").write_text(json.dumps(config))
    service = cluster.controllers
    service.launch(kubeconfig=tmp_path / "config")
    family = psutil.Process(service.process.pid).children
    await eventually(lambda: len(family(recursive=True)), equals=2)
    plugin = family(recursive=True)
    assert await service.stop() == 0

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(lambda: all(map(has_ended, plugin)))


async def test_the_health_listener_follows_a_renewed_certificate(cluster, tmp_path):
    files = {flag: tmp_path / flag for flag in ("ca-cert-file", "tls-cert-file", "tls-private-key-file")}

    def install():
        authority = make_authority("health")
        serving = issue_serving(authority, [LOOPBACK])
        for path, pem in zip(files.values(), (authority.certificate, serving.certificate, serving.key), strict=True):
            path.write_bytes(pem)
        return ssl.create_default_context(cadata=authority.certificate.decode())

    async def status_for(trust):
        try:
            async with aiohttp.ClientSession() as http, http.get(url, ssl=trust) as response:
                return response.status
        except aiohttp.ClientError as error:
            return error

    url, first = f"https://{cluster.controllers.service.health_address}/readyz", install()
    cluster.controllers.launch(GROUPS_ONLY, *(f"--{flag}={path}" for flag, path in files.items()))
    await eventually(lambda: status_for(first), equals=200)
    second = install()
    await eventually(lambda: status_for(second), equals=200)
