"""Records every state that the objects of a kind pass through, so that a test misses none between two looks."""

from collections import defaultdict
from contextlib import asynccontextmanager

from e2e.support import eventually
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
