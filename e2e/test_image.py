"""The Dockerfile's own steps, in a clean virtual environment. No image is built."""

import importlib.util
import shutil
from functools import partial
from pathlib import Path

import aiohttp
import pytest
import yaml

from e2e.support import dockerfile, manifest
from e2e.support.visitors import Visitor
from hack.generate import ROOT
from pumice.api import kinds
from pumice_sandbox.processes import LOOPBACK, free_port

COMMANDS = ("pumice-scheduler", "pumice-controllers", "pumice-admission", "pumice-dashboard")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    yield dockerfile.build(ROOT, folder)
    shutil.rmtree(folder)


def program(image, command):
    return Path(shutil.which(command, path=image.environment["PATH"]))


def test_it_holds_compiled_services_and_no_tools(image):
    (packages,) = program(image, COMMANDS[0]).parents[1].glob("lib/*/site-packages")
    sources = list(packages.glob("pumice*/**/*.py"))

    assert image.user == "1000:1000"
    assert packages / "pumice_scheduler" / "main.py" in sources
    assert [path for path in sources if not Path(importlib.util.cache_from_source(path)).exists()] == []
    assert not {"pip", "rattler", "rich", "pytest"} & {path.name for path in packages.iterdir()}


async def token_kubeconfig(cluster, folder):
    """As in a pod. A client certificate would have to pass through a temporary file."""
    await cluster.create(manifest(kinds.SERVICE_ACCOUNT, "image"))
    await cluster.kubectl(
        "create", "clusterrolebinding", "image", "--clusterrole=cluster-admin", "--serviceaccount=default:image"
    )
    kubeconfig = yaml.safe_load(cluster.control_plane.kubeconfig.read_bytes())
    kubeconfig["users"][0]["user"] = {"token": (await cluster.kubectl("create", "token", "image")).stdout.strip()}
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    return folder / "kubeconfig"


async def is_ready(address):
    try:
        async with aiohttp.request("GET", f"http://{address}/readyz") as response:
            return response.status == 200
    except aiohttp.ClientError:
        return False


async def test_each_service_gets_ready_as_its_user_with_nothing_to_write_to(image, cluster, bubblewrap, tmp_path):
    user = image.user.partition(":")[0]
    confined = [bubblewrap, *f"--unshare-user --uid {user} --ro-bind / / --clearenv --die-with-parent".split()]
    kubeconfig = await token_kubeconfig(cluster, tmp_path)
    webhook_flags = [
        *(f"--listen-address={LOOPBACK}", f"--port={free_port()}", "--certificate-secret=image"),
        *("--webhook-namespace=volcano-system", "--webhook-service-name=image"),
    ]
    web = f"{LOOPBACK}:{free_port()}"
    own_flags = {"pumice-admission": webhook_flags, "pumice-dashboard": [f"--web-address={web}"]}
    started = {}
    try:
        for command in COMMANDS:
            address = f"{LOOPBACK}:{free_port()}"
            flags = own_flags.get(command, [f"--listen-address={address}"])
            line = [program(image, command), f"--kubeconfig={kubeconfig}", f"--healthz-address={address}", *flags]
            started[address] = cluster.control_plane.workspace.spawn(f"image-{command}", [*confined, *line])
        for address, process in started.items():
            await process.wait_until(partial(is_ready, address))
        assert [await Visitor(f"http://{web}").status(path) for path in ("/sign-in", "/static/live.js")] == [200, 200]
    finally:
        for process in started.values():
            process.kill()
