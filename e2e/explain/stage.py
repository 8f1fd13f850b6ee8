"""Sets a cause up in a namespace of its own, asks `explain`, and does what it says."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from e2e.support import eventually
from pumice.api import kinds
from pumice.api.kinds import JOB, NAMESPACE, NODE, POD, POD_GROUP, QUEUE
from pumice.kube.errors import NotFound
from pumice_insight.explain import explain
from pumice_insight.explain.lookup import find
from pumice_insight.reading import read_snapshot
from pumice_sandbox.builders import manifest


def without_rights(snapshot, namespace):
    """What a user of that namespace would have read."""
    objects = {
        kind: {key: raw for key, raw in each.items() if key.namespace == namespace}
        for kind, each in snapshot.objects.items()
    }
    return replace(snapshot, objects=objects, gaps=dict.fromkeys(objects, "you may not"))


class Stage:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    async def open(self):
        await self.cluster.create(manifest(NAMESPACE, self.namespace))

    async def create(self, *objects):
        for raw in objects:
            own = {"namespace": self.namespace} if "namespace" in raw["metadata"] else {}
            await self.cluster.create(raw | {"metadata": raw["metadata"] | own})
            if raw["kind"] == QUEUE.kind:
                await eventually(lambda raw=raw: self.cluster.phase(QUEUE, raw["metadata"]["name"]))

    async def run(self, *objects):
        """Create them, and wait until the last one runs."""
        await self.create(*objects)
        await self.started(objects[-1]["metadata"]["name"], POD if objects[-1]["kind"] == POD.kind else JOB)

    async def started(self, name, kind=JOB):
        await eventually(lambda: self.cluster.phase(kind, name, self.namespace), f"{name} runs", equals="Running")

    async def sh(self, command):
        path = os.pathsep.join((str(Path(sys.executable).parent), str(self.cluster.programs), os.environ["PATH"]))
        cache = str(self.cluster.kubeconfig.parent / "kubectl")
        environment = os.environ | {"PATH": path, "KUBECONFIG": str(self.cluster.kubeconfig), "KUBECACHEDIR": cache}
        done = await asyncio.to_thread(
            subprocess.run, ["sh", "-c", command], env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"

    async def explained(self, name, cause, says="", *, by_status=None):
        """Wait until the services' own statuses tell of the cause too, or of `by_status` where they know less."""

        async def answer():
            snapshot = await read_snapshot(self.cluster.client, self.namespace)
            subject = find(snapshot, self.namespace, name)
            fallback = explain(without_rights(snapshot, self.namespace), *subject)
            assert (fallback.cause, fallback.basis[:6]) == (by_status or cause, "status"), fallback
            assert fallback.remedies, fallback
            full = explain(snapshot, *subject)
            assert (full.waiting, full.cause) == (True, cause), full
            assert says in " ".join((full.headline, *full.details)), full
            return full

        return await eventually(answer, cause)

    async def mended(self, name, cause, says="", *, remedy="", by_status=None, kind=JOB):
        """Run the first remedy's command, or that of the one whose text has these words, and see the job start."""
        answer = await self.explained(name, cause, says, by_status=by_status)
        chosen = next(each for each in answer.remedies if remedy in each.text)
        assert chosen.command, answer
        assert chosen.starts is not False, answer
        await self.sh(chosen.command)
        await self.started(name, kind)
        return answer

    async def clear(self):
        """Take away all that could bear on the next scene."""
        cluster = self.cluster
        for kind in (JOB, POD_GROUP, POD, kinds.PRIORITY_CLASS, NODE):
            for name in await cluster.names(kind, self.namespace):
                if not name.startswith("system-"):
                    with suppress(NotFound):
                        await cluster.delete(kind, name, self.namespace, grace_seconds=0, propagation="Background")
