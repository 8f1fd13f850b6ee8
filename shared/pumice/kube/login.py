"""Credentials that have to be asked for: from a kubeconfig's exec plugin or auth provider."""

import asyncio
import math
import os
import signal
from contextlib import suppress
from dataclasses import dataclass

import orjson

from pumice.api.objects import JsonObject, parse_time
from pumice.kube.errors import ConfigError

TIMEOUT_SECONDS = 60.0
_LONGEST_COMPLAINT = 500


@dataclass(frozen=True, repr=False)
class Login:
    token: bytes | None = None
    certificate: bytes | None = None
    key: bytes | None = None
    expires_at: float | None = None
    """Unix seconds; infinite if it lasts until it is refused, and None if that is not known."""


async def log_in(user: JsonObject) -> Login:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await (_ask_plugin(user["exec"]) if "exec" in user else _ask_provider(user))
    except TimeoutError:
        raise ConfigError(f"cannot log in to the cluster: no answer within {TIMEOUT_SECONDS:.0f} s") from None


async def _ask_plugin(plugin: JsonObject) -> Login:
    output = await _run(plugin)
    try:
        status = orjson.loads(output)["status"]
        token, certificate, key = (
            status.get(name, "").encode() or None for name in ("token", "clientCertificateData", "clientKeyData")
        )
        expiry = status.get("expirationTimestamp")
        if token or (certificate and key):
            return Login(token, certificate, key, parse_time(expiry) if expiry else math.inf)
    except (AttributeError, KeyError, TypeError, ValueError):
        pass  # the error's text may quote the output
    raise ConfigError(f"the exec plugin {plugin['command']} printed no ExecCredential with a token or a certificate")


async def _run(plugin: JsonObject) -> bytes:
    """Not through kubernetes_asyncio, which leaves a plugin running when it is given up on."""
    command = plugin["command"]
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": {"interactive": False}}
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(
            command,
            *plugin["args"],
            env={**os.environ, **plugin["env"], "KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    )
    try:
        process = await asyncio.shield(starting)  # cancelled halfway, asyncio would wait for the plugin's children
        output, complaint = await process.communicate()
    except OSError as error:
        raise ConfigError(f"cannot run the exec plugin {command}: {error.strerror}") from None
    except asyncio.CancelledError:
        with suppress(OSError):
            process = await starting
            os.killpg(process.pid, signal.SIGKILL)  # many plugins are scripts, whose children must go too
            await process.wait()
        raise
    if process.returncode:
        said = complaint.decode(errors="replace").strip()[-_LONGEST_COMPLAINT:]
        raise ConfigError(f"the exec plugin {command} exited with code {process.returncode}: {said}")
    return output


async def _ask_provider(user: JsonObject) -> Login:
    # Importing any part of this library loads all its models (0.4 s, 40 MiB), so only such users pay for it.
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader

    kubeconfig = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": "http://unused"}}],
        "users": [{"name": "only", "user": user}],
    }
    result, name = Configuration(), user["auth-provider"].get("name")
    try:
        await KubeConfigLoader(kubeconfig).load_and_set(result)
    except Exception as error:  # the library lets through whatever the provider raises, and its text may hold a token
        raise ConfigError(f"cannot log in with the auth provider {name}: {type(error).__name__}") from None
    if not (header := result.api_key.get("BearerToken")):
        raise ConfigError(f"the auth provider {name} is not supported; use an exec plugin")
    return Login(header.removeprefix("Bearer ").encode())
