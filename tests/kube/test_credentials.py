import asyncio
import json
import time

import pytest

from pumice.api.objects import format_time
from pumice.kube.config import Cluster
from pumice.kube.credentials import REREAD_SECONDS, CredentialSource
from pumice.kube.errors import ConfigError
from pumice_admission.certificates import issue_client, make_authority

SERVER = "https://api.test"
AUTHORITY = make_authority("ours")
ADA = issue_client(AUTHORITY, "ada")


class Source(CredentialSource):
    """On a clock that the test moves."""

    def __init__(self, **fields):
        self.now = 1.0
        super().__init__(Cluster(SERVER, **{"ca": AUTHORITY.certificate, **fields}), lambda: self.now)

    async def after(self, seconds):
        self.now += seconds
        await self.get()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return await self.get()


def plugin(script, **environment):
    return {"exec": {"command": "sh", "args": ["-c", script], "env": environment}}


def prints(file, **status):
    file.write_text(json.dumps({"status": status}))
    return plugin('cat "$FILE"', FILE=str(file))


async def test_a_token_file_is_read_again_after_a_minute_or_a_refusal(tmp_path):
    file = tmp_path / "token"
    file.write_bytes(b"\xef\xbb\xbfone\r\n")
    source = Source(token=file)
    first = await source.get()
    file.write_text("two")
    assert (await source.after(REREAD_SECONDS - 1)).authorization == "Bearer one"
    second = await source.after(1)
    assert (second.authorization, second.tls) == ("Bearer two", first.tls)
    file.write_text("three")
    await source.refused(first)
    assert await source.get() is second
    await source.refused(second)
    assert (await source.get()).authorization == "Bearer three"


async def test_a_token_file_that_is_empty_or_gone_keeps_the_last_token(tmp_path):
    file = tmp_path / "token"
    file.write_text("one")
    source = Source(token=file)
    await source.get()
    for spoil in (lambda: file.write_text(""), file.unlink):
        spoil()
        assert (await source.after(REREAD_SECONDS)).authorization == "Bearer one"


async def test_a_rotated_authority_is_trusted(tmp_path):
    file = tmp_path / "ca.crt"
    file.write_bytes(AUTHORITY.certificate)
    source = Source(ca=file)
    await source.get()
    file.write_bytes(make_authority("next").certificate)
    (trusted,) = (await source.after(REREAD_SECONDS)).tls.get_ca_certs()
    assert trusted["subject"] == ((("commonName", "next"),),)


async def test_certificates_saved_on_windows_are_read():
    ca, certificate, key = (
        b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n") for pem in (AUTHORITY.certificate, ADA.certificate, ADA.key)
    )
    assert (await Source(ca=ca, client_certificate=certificate, client_key=key).get()).tls.get_ca_certs()


async def test_a_plugin_runs_again_only_before_expiry_or_after_a_refusal(tmp_path):
    file = tmp_path / "output"
    source = Source(login=prints(file, token="one", expirationTimestamp=format_time(time.time() + 1000)))
    await source.get()
    prints(file, token="two")
    assert (await source.after(500)).authorization == "Bearer one"
    assert (await source.after(400)).authorization == "Bearer two"
    prints(file, token="three")
    assert (await source.after(10**6)).authorization == "Bearer two"
    await source.refused(await source.get())
    assert (await source.get()).authorization == "Bearer three"


async def test_a_plugins_certificate_is_used(tmp_path):
    certificate = ADA.certificate.decode()
    matching = prints(tmp_path / "a", clientCertificateData=certificate, clientKeyData=ADA.key.decode())
    assert (await Source(login=matching).get()).authorization is None
    foreign = prints(tmp_path / "b", clientCertificateData=certificate, clientKeyData=AUTHORITY.key.decode())
    with pytest.raises(ConfigError, match="KEY_VALUES_MISMATCH"):
        await Source(login=foreign).get()


async def test_a_plugin_that_hangs_on_renewal_holds_up_no_request(tmp_path):
    file = tmp_path / "output"
    prints(file, token="one", expirationTimestamp=format_time(time.time() + 100))
    source = Source(login=plugin('cat "$FILE" || sleep 600', FILE=str(file)))
    first = await source.get()
    file.unlink()
    source.now += 90
    assert await asyncio.wait_for(source.get(), 30) is first
    await source.close()


async def test_a_plugin_that_hangs_at_the_start_is_given_up(monkeypatch):
    monkeypatch.setattr("pumice.kube.login.TIMEOUT_SECONDS", 0.1)
    with pytest.raises(ConfigError, match="no answer within"):
        await Source(login=plugin("sleep 600")).get()


async def test_an_auth_provider_gives_its_token():
    provider = {"auth-provider": {"name": "oidc", "config": {"id-token": "e30.e30.c2ln"}}}
    assert (await Source(login=provider).get()).authorization == "Bearer e30.e30.c2ln"


FAULTS = {
    "a token of two lines": ({"token": b"hunter2\nhunter2"}, "not one word"),
    "a certificate without its key": ({"client_certificate": ADA.certificate}, "together"),
    "a key that is none": ({"client_certificate": ADA.certificate, "client_key": b"hunter2"}, "certificates"),
    "an empty authority": ({"ca": b""}, "certificates"),
    "a plugin that fails": ({"login": plugin("echo hunter2; echo log in first >&2; exit 3")}, "code 3: log in first"),
    "a plugin that prints a bare token": ({"login": plugin("echo hunter2")}, "no ExecCredential"),
    "a plugin that prints no token": ({"login": plugin("echo '{\"status\": {}}'")}, "no ExecCredential"),
    "a plugin that is not there": ({"login": {"exec": {"command": "/absent", "args": [], "env": {}}}}, "No such file"),
    "an unknown provider": ({"login": {"auth-provider": {"name": "azure"}}}, "azure is not supported"),
}


@pytest.mark.parametrize(("fields", "cause"), FAULTS.values(), ids=list(FAULTS))
async def test_a_fault_is_named_and_no_secret_is(fields, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        await Source(**fields).get()
    assert "hunter2" not in str(refusal.value)
