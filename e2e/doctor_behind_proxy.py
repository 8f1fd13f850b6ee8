"""Has the doctor read a pod's /readyz through a real API server's proxy. `test_doctor.py` runs this as a program.

The API server proxies to no loopback address. So this runs in a network namespace of its own, in which
POD_ADDRESS is one more address of `lo` and nothing leads outside.
"""

import asyncio
import socket
import sys
from pathlib import Path

from e2e.support import manifest
from e2e.support.doctor import Doctor, deployment
from pumice.api import kinds
from pumice.api.objects import Key
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.processes import Workspace
from pumice_sandbox.services import SYSTEM_NAMESPACE, Service, install_crds

POD_ADDRESS = "192.0.2.77"
HEALTH_PORT = 11251


async def add_scheduler_pod(client):
    """No kubelet or controller runs, so the pod and its status are written here."""
    command = ["pumice-scheduler", "--leader-elect=false"]  # or the doctor would wait for a leader each time
    owner = deployment("scheduler", SYSTEM_NAMESPACE, image="pumice", command=command)
    await client.create(kinds.DEPLOYMENT, owner)
    template = owner["spec"]["template"]
    spec = template["spec"] | {"nodeName": "n0"}
    pod = manifest(kinds.POD, "scheduler-0", namespace=SYSTEM_NAMESPACE, **template["metadata"], spec=spec)
    await client.create(kinds.POD, pod)
    status = {"phase": "Running", "podIP": POD_ADDRESS, "conditions": [{"type": "Ready", "status": "True"}]}
    await client.patch(kinds.POD, Key.of(pod), {"status": status}, subresource="status")


async def main(programs):
    with Workspace() as workspace:
        control_plane = ControlPlane(workspace, programs)
        await control_plane.start()
        async with control_plane.client() as client:
            await install_crds(control_plane, client)
            await add_scheduler_pod(client)
            doctor = Doctor(control_plane.kubeconfig)
            await doctor.says("/readyz of 1 pod is out of reach")

            Service("scheduler", control_plane).launch(f"--healthz-address={POD_ADDRESS}:{HEALTH_PORT}")
            await doctor.says("scheduler has 1 replica, ready")

            await client.delete(kinds.CUSTOM_RESOURCE_DEFINITION, Key("", kinds.POD_GROUP.resource))
            await doctor.says(f"scheduler is not ready: the CRD {kinds.POD_GROUP.resource} is not installed")


if __name__ == "__main__":
    with socket.create_server((POD_ADDRESS, HEALTH_PORT)):  # fails unless the address is our own
        pass
    asyncio.run(main(Path(sys.argv[1])))
