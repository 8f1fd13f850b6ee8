"""Pods whose commands really run on the node `n0`, and what to expect of them."""

from e2e.support.waiting import eventually
from pumice.api.kinds import POD
from pumice_sandbox.builders import manifest

UNTIL_DELETED = "trap exit TERM; sleep 600 & wait"
# A name that is not known yet is then asked of nobody outside this machine.
NO_DNS = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.254"]}}


def container(script, name="main", mounts=(), **fields):
    """Each of `mounts` is a volume's name, its path, and perhaps a subPath."""
    volume_mounts = [dict(zip(("name", "mountPath", "subPath"), mount, strict=False)) for mount in mounts]
    return {"name": name, "image": "any", "command": ["sh", "-ec", script], "volumeMounts": volume_mounts, **fields}


def pod(name, *containers, labels=None, **spec):
    spec = {"nodeName": "n0", "restartPolicy": "Never", "containers": containers, **NO_DNS, **spec}
    return manifest(POD, name, labels=labels, spec=spec)


async def first_status(cluster, name):
    return (await cluster.status(POD, name))["containerStatuses"][0]


async def ends(cluster, name, phase):
    async def ended():
        return await cluster.phase(POD, name) in ("Succeeded", "Failed")

    await eventually(ended, f"{name} ends")
    assert await cluster.phase(POD, name) == phase, await cluster.kubectl("logs", name, "--all-containers")


async def prints(cluster, name, text):
    async def printed():
        return text in await cluster.logs(name)

    await eventually(printed, f"{name} prints {text!r}")
