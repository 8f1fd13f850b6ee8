"""What happens to the cluster while no scheduler runs."""

from e2e.differential import random_nodes, random_pods, random_storage
from e2e.differential.dice import Dice
from e2e.differential.random_pods import NAMESPACES
from pumice.api import kinds
from pumice.api.objects import Key
from pumice_sandbox.builders import manifest
from pumice_sandbox.tasks import for_each

PODS_PER_WAVE = 175


class History:
    """Every choice is made before the requests go out together, so that a seed always gives the same cluster."""

    def __init__(self, client, seed):
        self._client, self._dice = client, Dice(seed)
        self._storage = random_storage.RandomStorage(self._dice)
        self._nodes = set()

    async def begin(self):
        await self._create(kinds.NAMESPACE, [random_pods.random_namespace(self._dice, name) for name in NAMESPACES])
        turns = [manifest(kinds.PRIORITY_CLASS, f"turn-{turn}", value=-turn) for turn in range(PODS_PER_WAVE)]
        await self._create(kinds.PRIORITY_CLASS, turns)
        for kind, body in (*random_pods.fixtures(), *random_storage.fixtures()):
            await self._client.create(kind, body)

    async def add_wave(self, number, cluster):
        """Change the cluster, whose objects are given by kind and key. Returns the keys of the new pods, in turn."""
        dice = self._dice
        await self._change_nodes()
        await self._client.replace(kinds.NAMESPACE, random_pods.random_namespace(dice, dice.choice(NAMESPACES)))
        await self._thin_out(cluster[kinds.POD])
        claims = cluster[kinds.PERSISTENT_VOLUME_CLAIM]
        self._storage.begin_wave(sorted(key for key, claim in claims.items() if "volumeName" in claim["spec"]))
        pods = [random_pods.random_pod(dice, f"pod-{number:02}-{turn:03}") for turn in range(PODS_PER_WAVE)]
        for turn, pod in enumerate(pods):
            pod["spec"]["priorityClassName"] = f"turn-{turn}"
            self._storage.equip(pod)
        await for_each(self._storage.new_volumes, self._add_volume)
        await self._create(kinds.PERSISTENT_VOLUME_CLAIM, self._storage.new_claims)
        await for_each(pods, self._add_pod)
        return [Key.of(pod) for pod in pods]

    async def _change_nodes(self):
        """A node that goes leaves its pods behind, and they count again when it comes back."""
        dice, client = self._dice, self._client
        for name in random_nodes.NAMES:
            fresh, present = random_nodes.random_node(dice, name), name in self._nodes
            if not present:
                self._nodes.add(name)
                await client.create(kinds.NODE, fresh)
                await client.create(kinds.CSI_NODE, random_nodes.random_csi_node(dice, name))
            elif dice.chance(0.06):
                self._nodes.remove(name)
                await client.delete(kinds.NODE, Key("", name))
                await client.delete(kinds.CSI_NODE, Key("", name))
            elif dice.chance(0.4):
                await client.replace(kinds.NODE, fresh)
                await client.replace(kinds.NODE, fresh, subresource="status")

    async def _thin_out(self, pods):
        """Most pods go. With no kubelet, one that is deleted gracefully stays terminating."""
        dice, client, requests = self._dice, self._client, []
        for key, pod in sorted(pods.items()):
            ended = "deletionTimestamp" in pod["metadata"] or pod["status"]["phase"] == "Succeeded"
            if ended or "nodeName" not in pod["spec"] or dice.chance(0.62):
                requests.append(client.delete(kinds.POD, key, grace_seconds=0))
            elif dice.chance(0.35):
                requests.append(client.delete(kinds.POD, key, grace_seconds=3600))
            elif dice.chance(0.15):
                requests.append(client.patch(kinds.POD, key, {"status": {"phase": "Succeeded"}}, subresource="status"))
            elif dice.chance(0.3):
                labels = dict.fromkeys(pod["metadata"].get("labels", ())) | random_pods.random_labels(dice)
                requests.append(client.patch(kinds.POD, key, {"metadata": {"labels": labels}}))
        await for_each(requests, lambda request: request)

    async def _add_volume(self, volume):
        await self._client.create(kinds.PERSISTENT_VOLUME, volume)
        if "claimRef" not in volume["spec"]:
            available = {"status": {"phase": "Available"}}
            await self._client.patch(kinds.PERSISTENT_VOLUME, Key.of(volume), available, subresource="status")

    async def _add_pod(self, pod):
        for claim in random_storage.ephemeral_claims(await self._client.create(kinds.POD, pod)):
            await self._client.create(kinds.PERSISTENT_VOLUME_CLAIM, claim)

    async def _create(self, kind, bodies):
        await for_each(bodies, lambda body: self._client.create(kind, body))
