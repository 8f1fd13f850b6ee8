"""Whoever submits the jobs and upsets their pods. Each act takes effect exactly once, whatever the outages."""

from e2e.chaos.waiting import persistently
from pumice.api.kinds import POD
from pumice.api.objects import Key
from pumice.kube.errors import AlreadyExists, Conflict, Invalid, NotFound
from pumice_sandbox.builders import exit_now


class User:
    def __init__(self, client):
        self.creating = 0
        """How many creations await their answer."""
        self._client = client

    async def create(self, kind, manifest):
        async def attempt():
            self.creating += 1
            try:
                await self._client.create(kind, manifest)
            finally:
                self.creating -= 1

        await persistently(attempt, done_if=AlreadyExists)

    async def get(self, kind, name):
        return await persistently(lambda: self._client.get(kind, _key(name)))

    async def patch(self, kind, name, body):
        await persistently(lambda: self._client.patch(kind, _key(name), body))

    async def delete(self, kind, name, **options):
        await persistently(lambda: self._client.delete(kind, _key(name), **options), done_if=(NotFound, Conflict))

    async def delete_pod(self, pod, grace_seconds=0):
        await self.delete(POD, pod.name, uid=pod.uid, grace_seconds=grace_seconds)

    async def exit_pod(self, pod, code):
        body = exit_now(code)
        body["metadata"]["uid"] = pod.uid
        await persistently(lambda: self._client.patch(POD, _key(pod.name), body), done_if=(NotFound, Invalid))


def _key(name):
    return Key("default", name)
