"""Builders for the simulator's tests, and seeded workloads that the sandbox can run too."""

import random

from pumice.api import keys, kinds
from pumice.api.objects import format_time
from pumice_sandbox.builders import job, manifest, pod, pod_group, queue, task
from pumice_sandbox.nodes import NodeShape, node_manifest
from pumice_scheduler.engine.configuration import DEFAULT
from pumice_scheduler.shell.profile import Profile
from pumice_simulator.simulation import simulate

START = 1_800_000_000.0
EVICTING = Profile(DEFAULT.replace(b"allocate, backfill", b"allocate, backfill, preempt, reclaim"))
CLASSES = [manifest(kinds.PRIORITY_CLASS, name, value=value) for name, value in (("low", 10), ("high", 100))]


def node(name="n0", cpu=4, gpus=0, **labels):
    return node_manifest(name, NodeShape(str(cpu), "64Gi", gpus, labels=labels))


def at(seconds, raw):
    return raw | {"metadata": raw["metadata"] | {"creationTimestamp": format_time(START + seconds)}}


def run(*objects, profile=None, **options):
    return simulate(objects, profile or Profile(), start=START, **options)


def lives(history, prefix=""):
    """Name, start, end and outcome of each pod, in whole seconds of the run."""

    def seconds(time):
        return None if time is None else round(time - START)

    pods = (each for each in history.pods if each.key.name.startswith(prefix))
    return [(each.key.name, seconds(each.started), seconds(each.ended), each.outcome) for each in pods]


def placements(history):
    return {each.key.name: each.node for each in history.pods}


def record(history, name):
    return next(each for each in history.jobs if name in (each.key.name, each.owner))


def mixed_workload(seed, count=14, *, timed=False):
    """The cluster, and the objects of each piece of work, which together ask for about twice its room."""
    rng = random.Random(seed)
    nodes = [node(f"n{index}", cpu=rng.choice([6, 8, 12]), gpus=rng.choice([0, 4])) for index in range(4)]
    queues = [queue("alpha", 1), queue("beta", 3), queue("gamma", 2, capability={"cpu": "10"})]
    work = []
    for index in range(count):
        name, size, where = f"work-{index}", rng.randint(1, 4), rng.choice(["alpha", "beta", "gamma", "default"])
        rank = {"priorityClassName": choice} if (choice := rng.choice(["", "", "low", "high"])) else {}
        shape = {"cpu": rng.randint(1, 4), "gpu": rng.choice([0, 0, 0, 1]), **rank}
        shape |= {"run_time": f"{rng.randint(20, 400)}s"} if timed else {}
        form = rng.choice(["job", "job", "group", "pod"])
        if form == "job":
            minimum = rng.randint(1, size)
            tasks = task("w", size, {"minAvailable": minimum}, **shape)
            objects = [job(name, tasks, queue=where, minAvailable=minimum, **rank)]
        elif form == "group":
            members = (pod(f"{name}-m-{member}", name, **shape) for member in range(size))
            objects = [pod_group(name, size, where, **rank), *members]
        else:
            objects = [pod(name, annotations={keys.GROUP_QUEUE_NAME: where}, **shape)]
        arrival = rng.randint(0, 600)
        work.append([at(arrival, each) for each in objects] if timed else objects)
    return [*CLASSES, *nodes, *queues], work
