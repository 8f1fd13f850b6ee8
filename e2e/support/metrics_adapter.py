"""A loopback server behind the real API server, which answers as prometheus-adapter does for nodes."""

import ssl
import time
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from e2e.support.waiting import eventually
from pumice.api.objects import format_time

GROUP = "custom.metrics.k8s.io"
_REGISTRATIONS = "/apis/apiregistration.k8s.io/v1/apiservices"


@asynccontextmanager
async def custom_metrics(cluster, usage, version="v1beta2"):
    """`usage` has the quantities of CPU and memory by node, and may be changed."""

    async def answer(request):
        for index, resource in enumerate(("cpu", "memory")):
            if request.path == f"/apis/{GROUP}/{version}/nodes/*/node_{resource}_usage_avg":
                now = format_time(time.time())
                items = [
                    {"describedObject": {"kind": "Node", "name": name}, "timestamp": now, "value": figures[index]}
                    for name, figures in usage.items()
                ]
                return web.json_response({"kind": "MetricValueList", "items": items})
        if request.path == f"/apis/{GROUP}/{version}":
            return web.json_response({"kind": "APIResourceList", "groupVersion": f"{GROUP}/{version}", "resources": []})
        return web.Response(status=404)

    async def is_available():
        return (await cluster.client.request("GET", registration))["status"]["conditions"][0]["status"] == "True"

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*cluster.control_plane.serving_files("adapter"))
    server, registration = RawTestServer(answer, host="127.0.0.1"), f"{_REGISTRATIONS}/{version}.{GROUP}"
    await server.start_server(ssl=tls)
    service = {"name": "adapter", "namespace": "default"}
    external = {"type": "ExternalName", "externalName": "localhost"}
    spec = {"group": GROUP, "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {**service, "port": server.port}, "insecureSkipTLSVerify": True}
    try:
        await cluster.create({"apiVersion": "v1", "kind": "Service", "metadata": service, "spec": external})
        await cluster.client.request("POST", _REGISTRATIONS, {"metadata": {"name": f"{version}.{GROUP}"}, "spec": spec})
        try:
            await eventually(is_available)
            yield
        finally:
            await cluster.client.request("DELETE", registration)
    finally:
        await server.close()
