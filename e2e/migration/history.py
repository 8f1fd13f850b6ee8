"""Records every state that the objects of a kind pass through, so that a test misses none between two looks."""

from collections import defaultdict
from contextlib import asynccontextmanager

from e2e.support import eventually
from pumice.api.kinds import POD
from pumice.kube.informer import Informer
from pumice_sandbox.tasks import in_background


@asynccontextmanager
async def history(client, kind, project):
    """Yields, by name, the values that `project` has had. None stands for a deletion."""
    informer, seen = Informer(client, kind, project), defaultdict(list)
    informer.subscribe(lambda key, _old, new: seen[key.name].append(new))
    async with in_background(informer.run()):
        await eventually(lambda: informer.available)
        yield seen


def life(raw):
    """Changes when an object is being deleted, or has been replaced."""
    return raw["metadata"]["uid"], "deletionTimestamp" in raw["metadata"]


def disturbed(seen):
    return {name for name, values in seen.items() if len(values) > 1}


@asynccontextmanager
async def overlaps(client):
    """Yields the `app` labels of which a pod of Volcano and a pod of Pumice have existed at the same time."""

    def origin(raw):
        labels = raw["metadata"].get("labels", {})
        return labels.get("app"), labels.get("app.kubernetes.io/name", "volcano")

    informer, found = Informer(client, POD, origin), set()

    def look(*_):
        present = set(informer.values())
        found.update(app for app, product in present if product == "pumice" and (app, "volcano") in present)

    informer.subscribe(look)
    async with in_background(informer.run()):
        await eventually(lambda: informer.available)
        yield found
