"""What a probe or a lifecycle hook does to a running container."""

import asyncio
from dataclasses import dataclass

import aiohttp

from pumice.api.objects import JsonObject
from pumice_sandbox.containers.process import ContainerProcess

_FIRST_FAILING_STATUS = 400


class ActionFailed(Exception):
    pass


def port_number(port: int | str, *containers: JsonObject) -> int | None:
    """A port is a number, or the name that one of these containers gives it."""
    if isinstance(port, int):
        return port
    declared = (each for container in containers for each in container.get("ports", ()))
    return next((each["containerPort"] for each in declared if each.get("name") == port), None)


@dataclass(frozen=True)
class Target:
    container: JsonObject
    address: str
    process: ContainerProcess

    async def failure_of(self, handler: JsonObject, seconds: float | None = None) -> str:
        """Do what the handler says, for so long at most. Returns why it failed, or else nothing."""
        try:
            async with asyncio.timeout(seconds):
                await self._perform(handler)
        except TimeoutError:
            return f"timed out after {seconds}s"
        except (ActionFailed, aiohttp.ClientError, OSError, ValueError) as error:
            return str(error) or type(error).__name__
        return ""

    async def _perform(self, handler: JsonObject) -> None:
        if "sleep" in handler:
            await asyncio.sleep(handler["sleep"]["seconds"])
        elif "exec" in handler:
            code, output = await self.process.execute(handler["exec"]["command"])
            if code:
                raise ActionFailed(f"the command exited with {code}: {output}".removesuffix(": "))
        elif "httpGet" in handler:
            await self._get(handler["httpGet"])
        else:
            _, writer = await asyncio.open_connection(*self._endpoint(handler.get("tcpSocket") or handler["grpc"]))
            writer.close()

    async def _get(self, request: JsonObject) -> None:
        host, port = self._endpoint(request)
        url = f"{request['scheme'].lower()}://{host}:{port}/{request['path'].removeprefix('/')}"
        headers = [(each["name"], each["value"]) for each in request.get("httpHeaders", ())]
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http,
            http.get(url, headers=headers, ssl=False, allow_redirects=False) as response,  # a kubelet verifies nothing
        ):
            if response.status >= _FIRST_FAILING_STATUS:
                raise ActionFailed(f"{url} answered with status {response.status}")

    def _endpoint(self, action: JsonObject) -> tuple[str, int]:
        if (port := port_number(action["port"], self.container)) is None:
            raise ActionFailed(f'the container has no port named "{action["port"]}"')
        return action.get("host") or self.address, port
