"""Replies that UFM should not give, from a server on loopback."""

import asyncio

import pytest
from aiohttp import web

from e2e.support.ufm import serving_ufm
from pumice.api.objects import Key
from pumice_controllers.discovery import ufm as client
from pumice_controllers.discovery.settings import UfmSettings

LOGIN = {"username": b"admin", "password": b"first-secret\n"}


async def redirect():
    return web.Response(status=302, headers={"Location": "/login"})


async def flood():
    return web.Response(body=b" " * 2**21)


def fetch(ufm, secret=LOGIN):
    return client.fetch_ports(UfmSettings(ufm.endpoint, Key("ns", "login")), secret)


async def test_each_failure_names_its_cause(monkeypatch):
    async def refusal(secret=LOGIN):
        with pytest.raises(ValueError, match=r"login|127\.0\.0\.1|limit") as error:
            await fetch(ufm, secret)
        return str(error.value)

    monkeypatch.setattr(client, "MOST_BYTES", 2**20)
    async with serving_ufm([]) as ufm:
        assert await fetch(ufm) == b"[]"
        assert await refusal({"username": b"admin"}) == "the Secret ns/login has no password"
        assert "not a PEM certificate" in await refusal(LOGIN | {"ca.crt": b"text"})
        ufm.reply = redirect
        assert ("HTTP 302" in await refusal(), ufm.requests) == (True, 2)
        ufm.reply = flood
        assert "limit of 1 MiB" in await refusal()
        monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
        ufm.reply = asyncio.Event().wait
        assert "did not answer within" in await refusal()
