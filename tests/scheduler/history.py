"""Random things that happen to a cluster."""

import random

from pumice.api import keys
from tests.scheduler import storage
from tests.scheduler.world import CLAIM, VOLUME, World, node, partitioned, pod, pod_group, queue

QUEUES = ("default", "a", "b")
PREFERS_EAST = {
    "nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 7, "preference": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["east"]}]}}
        ]
    }
}
WITH_PORT = [{"name": "c", "ports": [{"hostPort": 80}], "resources": {"requests": {"cpu": "1"}}}]


def random_node(rng, name):
    taints = [{"key": "t", "effect": rng.choice(["NoSchedule", "PreferNoSchedule"])}] * (rng.random() < 0.25)
    size = {"cpu": rng.choice([2, 4, 8]), "memory": rng.choice(["8Gi", "30Gi"]), "gpu": rng.choice([0, 2, 4])}
    labels = {"zone": rng.choice(["east", "west"]), "host": name}
    return node(name, **size, pods=rng.choice([3, 110]), labels=labels, taints=taints, unschedulable=rng.random() < 0.1)


def random_fields(rng):
    extra = [{}, {}, {}, {"nodeSelector": {"zone": "east"}}, {"affinity": PREFERS_EAST}, {"containers": WITH_PORT}]
    size = {
        "cpu": rng.choice([None, "500m", 1, 1, 3]),
        "memory": rng.choice([None, "3Gi"]),
        "gpu": rng.choice([0, 0, 1]),
    }
    return size | rng.choice([*extra, {"tolerations": [{"operator": "Exists"}]}])


class History:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.capability = rng.choice([3, 6])
        self.kinds_of_pod = [random_fields(rng) for _ in range(4)]
        self.jobs = 0
        self.manifests = {}
        queues = queue("a", rng.randint(1, 3), capability={"cpu": self.capability}), queue("b", rng.randint(1, 3))
        cluster = [random_node(rng, f"n{index}") for index in range(4)]
        self.world = World(cluster, *queues, refuse=lambda _: rng.random() < self.refusal_rate)
        self.refusal_rate = 0.05

    def step(self):
        rng = self.rng
        happenings = [self.submit] * 4 + [self.end_pod] * 4 + [self.replace_pod] * 2
        for happen in rng.choices([*happenings, self.change_node, self.change_group], k=rng.randint(1, 3)):
            happen()
        self.world.run(rng.choice([0, 0, 1, 20]))

    def submit(self):
        rng, name = self.rng, f"j{self.jobs}"
        self.jobs += 1
        size, kinds = rng.randint(1, 4), rng.sample(self.kinds_of_pod, rng.choice([1, 1, 2]))
        members = [
            pod(
                f"{name}-w-{index}",
                name,
                annotations={keys.TASK_SPEC: f"r{index % len(kinds)}"},
                **kinds[index % len(kinds)],
            )
            for index in range(size)
        ]
        spec = rng.choice([{}, {"minResources": {"cpu": rng.randint(1, 4)}}, {"priorityClassName": "high"}])
        minimum = rng.choice([size, size, rng.randint(0, size)])
        self.manifests |= {member["metadata"]["name"]: member for member in members}
        self.world.add(pod_group(name, minimum, rng.choice(QUEUES), **spec), members)

    def end_pod(self):
        if name := self._any(self.world.placed()):
            if self.world.objects["Pod", name].deleting:
                self.world.remove("Pod", name)
            else:
                self.world.change_pod(
                    name, **self.rng.choice([{"phase": "Succeeded"}, {"phase": "Failed"}, {"deleting": True}])
                )

    def replace_pod(self):
        if name := self._any(self.world.pods()):
            self.world.remove("Pod", name).add(self.manifests[name])

    def change_node(self):
        """Only an empty node changes, or it could end up with less than its pods hold."""
        name = f"n{self.rng.randrange(7)}"
        if ("Node", name) in self.world.objects and self.rng.random() < 0.5:
            self.world.remove("Node", name)
        elif name not in self.world.placed().values():
            self.world.add(random_node(self.rng, name))

    def change_group(self):
        if name := self._any([name for kind, name in self.world.objects if kind == "PodGroup"]):
            self.world.remove("PodGroup", name)

    def _any(self, names):
        return self.rng.choice(sorted(names)) if names else None


class SubgroupHistory(History):
    def submit(self):
        rng, name = self.rng, f"j{self.jobs}"
        if rng.random() < 0.25:
            super().submit()
            return
        self.jobs += 1
        count, size = rng.randint(1, 3), rng.randint(1, 3)
        minimums = rng.randint(0, count), rng.choice([None, None, rng.randint(0, count * size)])
        group, *members = partitioned(name, count, size, *minimums, **rng.choice(self.kinds_of_pod))
        self.manifests |= {member["metadata"]["name"]: member for member in members}
        self.world.add(group, members)


class VolumeHistory(History):
    def __init__(self, seed):
        super().__init__(seed)
        self.limits = {f"n{index}": self.rng.choice([1, 2, 3, None]) for index in range(7)}
        self.claims = []
        self.world.add([storage.csi_node(name, limit, ["zone"]) for name, limit in self.limits.items()])
        self.world.add(storage.by_hand("static"), storage.storage_class("dynamic"))

    def step(self):
        happenings = [self.add_volume, self.add_claim, self.add_claim, self.world.bind_claims, self.setback]
        for happen in self.rng.choices(happenings, k=2):
            happen()
        super().step()

    def submit(self):
        """A gang shares a claim, or each of its pods has its own. Some claims come only later."""
        rng, name = self.rng, f"j{self.jobs}"
        self.jobs += 1
        size, fields = rng.randint(1, 3), rng.choice([{}, *self.kinds_of_pod])
        shared = rng.choice([[], [name], [f"j{rng.randrange(self.jobs)}"]])
        owns = not shared or rng.random() < 0.3
        self.world.add(pod_group(name, rng.choice([size, size, 1])))
        for index in range(size):
            claims = shared + [f"{name}-{index}"] * owns
            member = pod(f"{name}-w-{index}", name, **fields, **storage.uses(*claims))
            self.manifests[member["metadata"]["name"]] = member
            self.world.add(member)
            self.claims += claims
        while self.claims and rng.random() < 0.9:
            self.add_claim()

    def add_claim(self):
        if self.claims and (CLAIM, name := self.claims.pop()) not in self.world.objects:
            fields = {"mode": self._mode(), "size": self.rng.choice(["1Gi", "2Gi"])}
            self.world.add(storage.claim(name, self.rng.choice(["static", "dynamic"]), **fields))

    def add_volume(self):
        rng = self.rng
        for _ in range(3):
            at = rng.choice([None, {"zone": rng.choice(["east", "west"])}, {"host": f"n{rng.randrange(4)}"}])
            name, size = f"v{rng.getrandbits(32)}", rng.choice(["1Gi", "2Gi"])
            self.world.add(storage.volume(name, "static", size, self._mode(), at))

    def setback(self):
        choices = self.world.choices()
        if name := self._any([claim for claim, choice in choices.items() if choice in self.limits]):
            self.world.give_up(name)
        free = {name for (kind, name), info in self.world.objects.items() if kind == VOLUME and info.free}
        if name := self._any(free - set(choices.values())):
            self.world.remove(VOLUME, name)

    def change_node(self):
        if not self.world.held_back:
            super().change_node()

    def _mode(self):
        return self.rng.choice([storage.ONCE, storage.ONCE, storage.MANY, storage.ONE_POD])
