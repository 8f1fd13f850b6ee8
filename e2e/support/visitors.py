"""People who reach the dashboard over plain HTTP, and the accounts that they sign in with."""

import re
from typing import NamedTuple

import aiohttp

from pumice.api import kinds
from pumice_sandbox.builders import manifest


class Answer(NamedTuple):
    status: int
    headers: object
    text: str

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="([^"]+)"', self.text)[1]


class Visitor:
    """Keeps the cookie as a browser would, and follows no redirect."""

    def __init__(self, url, tls=True, **headers):
        self.url, self.headers, self.cookie, self._tls = url, headers, "", tls

    async def request(self, method, path, data=None, **headers):
        """Underscores in the names of headers stand for hyphens."""
        given = {"Cookie": self.cookie, **self.headers, **headers}
        named = {name.replace("_", "-"): value for name, value in given.items() if value}
        async with (
            aiohttp.ClientSession() as session,
            session.request(
                method, self.url + path, data=data, headers=named, allow_redirects=False, ssl=self._tls
            ) as response,
        ):
            self.cookie = response.headers.get("Set-Cookie", self.cookie).partition(";")[0]
            return Answer(response.status, response.headers, await response.text())

    async def get(self, path, **headers):
        return await self.request("GET", path, **headers)

    async def status(self, path, **headers):
        return (await self.get(path, **headers)).status

    async def post(self, path, form=(), *, page="/system", **headers):
        """With the CSRF token of `page`, unless `form` has its own."""
        form = dict(form)
        if "csrf" not in form:
            form["csrf"] = (await self.get(page)).csrf
        return await self.request("POST", path, form, **headers)

    async def sign_in(self, token, **form):
        return await self.post("/sign-in", {"token": token, **form}, page="/sign-in")


async def account_token(cluster, name, namespace="default"):
    """Makes a ServiceAccount."""
    await cluster.create(manifest(kinds.SERVICE_ACCOUNT, name, namespace=namespace))
    request = {"spec": {"expirationSeconds": 3600}}
    answer = await cluster.client.request("POST", kinds.SERVICE_ACCOUNT.path(namespace, name, "token"), request)
    return answer["status"]["token"]


async def grant(cluster, account, verbs, some_kinds, namespace=""):
    """To a ServiceAccount of `default`, in one namespace or everywhere. Role and binding are named after it."""
    role, binding = (kinds.ROLE, kinds.ROLE_BINDING) if namespace else (kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING)
    named = {"metadata": {"name": account, "namespace": namespace}}
    rules = [{"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs.split()} for kind in some_kinds]
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "default"}]
    await cluster.client.create(role, named | {"rules": rules})
    await cluster.client.create(
        binding, named | {"roleRef": {"kind": role.kind, "name": account}, "subjects": subjects}
    )
