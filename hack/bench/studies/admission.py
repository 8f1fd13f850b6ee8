"""Creates of vcjobs on a real API server, with the webhooks registered as the chart does it, and without them."""

import itertools
import math
import statistics
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from hack.bench.options import Options
from hack.bench.report import markdown, milliseconds
from pumice.api import kinds
from pumice.api.keys import DEFAULT_QUEUE
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import KubeError
from pumice_admission.registration import ServiceReference, webhook_configurations
from pumice_sandbox.builders import job, manifest, queue, task
from pumice_sandbox.control_plane import ControlPlane, succeeds
from pumice_sandbox.errors import SandboxError
from pumice_sandbox.processes import Workspace, free_port
from pumice_sandbox.services import SYSTEM_NAMESPACE, Admission, install_crds
from pumice_sandbox.tasks import for_each, run_until_signal

_SERVICE = "volcano-admission-service"
_WARM_UP_SHARE = 0.1
_CONFIGURATION_KINDS = {kind.kind: kind for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)}
_DRY_RUN = {"dryRun": "All"}
_PROBE, _FAULTY_PROBE = job("probe", task("a", 1)), job("probe", task("a", 1), queue="nowhere")
_serials = itertools.count()


def _plain(serial: int) -> JsonObject:
    """Like all the jobs here, it leaves its defaults out, so the webhook has a patch to make."""
    return job(f"job-{serial}", task("worker", 4, memory="1Gi"))


def _training(serial: int, **more: str) -> JsonObject:
    memory = f"{serial + 1}Mi"
    tasks = task("master", 1, memory=memory), task("worker", 3, memory=memory, gpu=1)
    own = {"image": f"train:{serial}", "command": ["python", "train.py"], "args": [f"--seed={serial}"]}
    for each in tasks:
        each["template"]["spec"]["containers"][0] |= own | more
    policies = [{"event": "PodEvicted", "action": "RestartJob"}]
    return job(f"job-{serial}", *tasks, plugins={"pytorch": []}, policies=policies)


class Case(NamedTuple):
    name: str
    at_once: int
    creates: int
    build: Callable[[int], JsonObject]


CASES = (
    Case("one task", 50, 1500, _plain),
    Case("a PyTorch sweep: two tasks, own arguments, image and memory", 50, 1000, _training),
    Case("the same with new templates, so two dry runs each", 50, 400, lambda n: _training(n, name=f"run-{n}")),
    Case("one task", 1, 300, _plain),
)


@dataclass
class Timings:
    seconds: list[float] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


Results = dict[Case, tuple[Timings, Timings]]
"""With the webhook off, and on."""


def report(options: Options) -> str:
    results = run_until_signal(_on_a_fresh_cluster(options))
    headings = ("Jobs", "At a time", "Off: median", "Off: slowest", "On: median", "On: slowest", "Ratio", "Errors")
    rows = [
        (
            *(case.name, str(case.at_once)),
            *(milliseconds(figure) for each in (off, on) for figure in (each.median, max(each.seconds))),
            *(f"{on.median / off.median:.2f}", str((off.errors + on.errors).total())),
        )
        for case, (off, on) in results.items()
    ]
    errors = sum((each.errors for pair in results.values() for each in pair), Counter[str]())
    causes = "".join(f"\n{count} times: {cause}" for cause, count in errors.most_common(3))
    return f"the time of a create, with the webhook off and on\n\n{markdown(headings, rows)}\n{causes}".rstrip()


async def _on_a_fresh_cluster(options: Options) -> Results:
    with Workspace() as workspace:
        plane = ControlPlane(workspace, options.programs)
        await plane.start()
        async with plane.client() as client:
            await install_crds(plane, client)
            return await measure(plane, client, options.repeats, options.scale)


async def measure(plane: ControlPlane, client: Client, repeats: int, scale: float) -> Results:
    """Off and on take turns, so that both meet the same machine and the same store."""
    results = {case: (Timings(), Timings()) for case in CASES}
    await client.create(kinds.QUEUE, queue(DEFAULT_QUEUE))
    async with _serving(plane, client) as webhook:
        for hooked in (False, True) * repeats:
            await webhook.switch(client, on=hooked)
            for case, timings in results.items():
                creates = math.ceil(case.creates * scale)
                await _create(client, case, round(creates * _WARM_UP_SHARE), Timings(), hooked=hooked)
                await _create(client, case, creates, timings[hooked], hooked=hooked)
    return results


async def _create(client: Client, case: Case, count: int, timings: Timings, *, hooked: bool) -> None:
    async def create(body: JsonObject) -> None:
        began = time.perf_counter()
        try:
            stored = await client.create(kinds.JOB, body)
        except KubeError as error:  # a timeout is one of these
            timings.errors[str(error)[:200]] += 1
        else:
            if ("minAvailable" in stored["spec"]) != hooked:
                raise SandboxError(f"the webhook {'missed' if hooked else 'changed'} {Key.of(stored)}")
        timings.seconds.append(time.perf_counter() - began)

    await for_each([case.build(next(_serials)) for _ in range(count)], create, case.at_once)


class _Webhook(NamedTuple):
    service: Admission
    configurations: list[JsonObject]

    async def switch(self, client: Client, *, on: bool) -> None:
        """Returns when the API server acts on both of the job's hooks, or on neither."""
        for body in self.configurations:
            kind = _CONFIGURATION_KINDS[body["kind"]]
            await (client.create(kind, body) if on else succeeds(client.delete(kind, Key.of(body))))

        async def in_force() -> bool:
            try:
                is_defaulted = "minAvailable" in (await client.create(kinds.JOB, _PROBE, query=_DRY_RUN))["spec"]
            except KubeError:
                return False
            is_checked = not await succeeds(client.create(kinds.JOB, _FAULTY_PROBE, query=_DRY_RUN))
            return is_defaulted == is_checked == on

        await self.service.process.wait_until(in_force, "get switched on or off")


@asynccontextmanager
async def _serving(plane: ControlPlane, client: Client) -> AsyncIterator[_Webhook]:
    """The webhook listens on its Service's address, makes its own certificates, and has the chart's rights."""
    service, port = Admission(plane), free_port()
    front = manifest(kinds.SERVICE, _SERVICE, namespace=SYSTEM_NAMESPACE, spec={"ports": [{"port": port}]})
    address = (await client.create(kinds.SERVICE, front))["spec"]["clusterIP"]
    service.launch(
        *(f"--listen-address={address}", f"--port={port}", "--tls-cert-file=", "--tls-private-key-file="),
        *("--certificate-secret=volcano-admission-secret", f"--webhook-namespace={SYSTEM_NAMESPACE}"),
        f"--webhook-service-name={_SERVICE}",
    )
    try:
        await service.wait_ready()
        reference, exempt = ServiceReference(SYSTEM_NAMESPACE, _SERVICE, port), ("kube-system", SYSTEM_NAMESPACE)
        yield _Webhook(service, webhook_configurations(reference, exempt_namespaces=exempt))
    finally:
        service.process.kill()
