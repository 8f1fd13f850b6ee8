"""One replay's corner of the cluster: a namespace and a queue of the same name."""

from collections import Counter
from contextlib import asynccontextmanager
from itertools import count

from e2e.replays.objects import group
from e2e.support import eventually, manifest, queue
from pumice.api.kinds import CONFIG_MAP, NAMESPACE, POD, POD_GROUP
from pumice.kube.errors import Conflict

CAPABILITY = 10
"""The CPUs that a tenant's queue may have."""


def _clients_part(pod_group):
    return pod_group["spec"], pod_group["metadata"].get("ownerReferences")


class Tenant:
    """Remembers each PodGroup as its client last wrote it, and fails if Pumice has changed its spec or owners since."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.namespace = self.queue = name
        self._written = {}
        self._rivals = count()

    async def set_up(self):
        await self.cluster.create(
            manifest(NAMESPACE, self.namespace), queue(self.queue, capability={"cpu": CAPABILITY})
        )

    async def owner(self, name):
        """Stands in for the operator's own object, such as a RayCluster. Pumice never reads that."""
        return await self.create(manifest(CONFIG_MAP, name))

    def _here(self, body):
        return {**body, "metadata": {**body["metadata"], "namespace": self.namespace}}

    def _note(self, stored):
        if stored["kind"] == POD_GROUP.kind:
            self._written[stored["metadata"]["name"]] = _clients_part(stored)
        return stored

    async def create(self, *objects):
        """Create these in order. Returns the last one as stored."""
        created = [self._note(await self.cluster.create(self._here(body))) for body in objects]
        return created[-1]

    async def apply(self, pod_group, manager):
        """A forced server-side apply."""
        stored = await self.cluster.client.request(
            "PATCH",
            POD_GROUP.path(self.namespace, pod_group["metadata"]["name"]),
            self._here(pod_group),
            content_type="application/apply-patch+yaml",
            query={"fieldManager": manager, "force": "true"},
        )
        return self._note(stored)

    async def put(self, name, spec, annotations=None):
        """Read a PodGroup, replace its spec and write it back whole, status included, as a Go client does."""
        while True:
            stored = await self.group(name)
            if annotations:
                stored["metadata"]["annotations"] = annotations
            try:
                return self._note(await self.cluster.client.replace(POD_GROUP, {**stored, "spec": spec}))
            except Conflict:
                continue

    async def get(self, kind, name):
        return await self.cluster.get(kind, name, self.namespace)

    async def names(self, kind):
        return await self.cluster.names(kind, self.namespace)

    async def patch(self, kind, name, body):
        return await self.cluster.patch(kind, name, body, self.namespace)

    async def delete(self, kind, *names):
        for name in names:
            if kind is POD_GROUP:
                await self.group(name)
            await self.cluster.delete(kind, name, self.namespace)

    async def pods(self, prefix=""):
        return await self.cluster.pods(prefix, self.namespace)

    async def finish(self, prefix, code=0):
        for name in await self.pods(prefix):
            await self.cluster.exit_pod(name, code, self.namespace)

    async def group(self, name):
        stored = await self.get(POD_GROUP, name)
        if _clients_part(stored) != self._written[name]:
            # No AssertionError, which a wait would take for "not yet".
            raise RuntimeError(f"PodGroup {name} was changed from {self._written[name]} to {_clients_part(stored)}")
        return stored

    async def check_groups(self):
        for name in self._written.keys() & await self.names(POD_GROUP):
            await self.group(name)

    async def phase(self, name):
        return (await self.group(name)).get("status", {}).get("phase")

    async def reaches(self, name, phase):
        await eventually(lambda: self.phase(name), f"the phase of {name}", equals=phase)

    async def says(self, name, text):
        """Waits until a group's reason for waiting contains this."""

        async def check():
            conditions = {each["type"]: each for each in (await self.group(name))["status"]["conditions"]}
            assert text in conditions["Unschedulable"]["message"]
            return True

        await eventually(check, f"{name} says {text!r}")

    async def pods_are(self, prefix="", **counts):
        """Waits for these numbers of pods: by phase if they have a node, and else by their reason for having none."""

        def state(pod):
            conditions = {each["type"]: each for each in pod["status"].get("conditions", [])}
            if "nodeName" in pod["spec"] or "PodScheduled" not in conditions:
                return pod["status"]["phase"]
            return conditions["PodScheduled"]["reason"]

        async def states():
            return dict(Counter(map(state, (await self.pods(prefix)).values())))

        await eventually(states, f"the pods {prefix}*", equals=counts)

    async def remove_pods(self, *names):
        await self.delete(POD, *names)
        await eventually(lambda: self._none_left(names), f"{names} are gone")

    async def _none_left(self, names):
        return set(names).isdisjoint(await self.names(POD))

    @asynccontextmanager
    async def rival(self, cpu):
        """Someone else's group in the same queue, there for the length of the block. Gives its name."""
        name = f"rival-{next(self._rivals)}"
        await self.create(group(name, {"minMember": 1, "queue": self.queue, "minResources": {"cpu": str(cpu)}}))
        yield name
        await self.delete(POD_GROUP, name)

    @asynccontextmanager
    async def full_queue(self):
        async with self.rival(CAPABILITY) as name:
            await self.reaches(name, "Inqueue")
            yield

    async def _admits(self, cpu):
        async def verdict():
            status = (await self.group(name))["status"]
            return status.get("phase") == "Inqueue" or status["conditions"]

        async with self.rival(cpu) as name:
            await eventually(verdict, f"{name} is admitted or says why not")
            return await self.phase(name) == "Inqueue"

    async def queue_holds(self, cpu):
        """Waits until the queue admits a newcomer that asks for all but this many CPUs, and none that asks for more."""

        async def exactly():
            assert not await self._admits(CAPABILITY - cpu + 1), "it holds less"
            assert await self._admits(CAPABILITY - cpu), "it holds more"
            return True

        await eventually(exactly, f"the queue holds {cpu} CPUs")
