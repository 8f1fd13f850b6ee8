"""An extender on loopback, whose verbs are the test's functions."""

import inspect
from collections import defaultdict

from aiohttp import web

from pumice_sandbox.processes import LOOPBACK, free_port


class ExtenderServer:
    def __init__(self, tls=None, **verbs):
        """A verb gets the request's body. It returns the answer's, or a whole response, and may be async."""
        self.verbs, self._tls, self._port = verbs, tls, free_port()
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self._port}/scheduler"
        self.requests = defaultdict(list)

    async def __aenter__(self):
        application = web.Application(client_max_size=2**26)
        application.add_routes([web.post("/scheduler/{verb}", self._serve)])
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port, ssl_context=self._tls).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _serve(self, request):
        assert request.content_type == "application/json"
        verb, body = request.match_info["verb"], await request.json()
        self.requests[verb].append(body)
        try:
            answer = self.verbs[verb](body)
            answer = await answer if inspect.isawaitable(answer) else answer
        except (KeyError, TypeError):
            return web.Response(status=500)
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)


def volcano(refuses, prefers):
    def predicate(body):
        return {"status": "too hot", "code": 3} if body["task"] and body["node"]["Name"] in refuses else {}

    def prioritize(body):
        return {"nodeScore": {node["Name"]: 100 * (node["Name"] == prefers) for node in body["nodes"]}}

    return {"predicate": predicate, "prioritize": prioritize}


def kube(refuses, prefers):
    def names(body):
        return body["Pod"] and (body["NodeNames"] or [node["metadata"]["name"] for node in body["Nodes"]["items"]])

    def predicate(body):
        passed = [name for name in names(body) if name not in refuses]
        nodes = body["Nodes"] and {"items": [n for n in body["Nodes"]["items"] if n["metadata"]["name"] in passed]}
        failed = {name: "too hot" for name in names(body) if name in refuses}
        return {"Nodes": nodes, "NodeNames": None if nodes else passed, "FailedNodes": failed, "Error": ""}

    def prioritize(body):
        return [{"Host": name, "Score": 10 * (name == prefers)} for name in names(body)]

    return {"predicate": predicate, "prioritize": prioritize}
