import base64

import pytest
import yaml

from pumice.kube.errors import ConfigError
from pumice_controllers.dispatcher.kubeconfig import MAX_BYTES, member_cluster

TOKEN = "very-private"


def config(cluster=None, user=None, **top):
    whole = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:6443/", **(cluster or {})}}],
        "users": [{"name": "u", "user": {"token": TOKEN, **(user or {})}}],
    }
    return yaml.safe_dump(whole | top)


def read(text):
    return member_cluster(base64.b64encode(text.encode()).decode())


def test_inline_credentials_are_all_that_is_used():
    cluster = read(config({"certificate-authority-data": "Y2E="}))
    assert (cluster.server, cluster.ca, cluster.token) == ("https://127.0.0.1:6443", b"ca", TOKEN.encode())
    assert (cluster.login, cluster.proxy_from_environment) == (None, False)
    assert TOKEN not in repr(cluster)


REFUSED = {
    **{f"user.{name}:": config(user={name: "x"}) for name in ("tokenFile", "client-key", "client-certificate", "as")},
    "user.exec: it would run a program": config(user={"exec": {"command": "true"}}),
    "user.auth-provider": config(user={"auth-provider": {"name": "oidc"}}),
    "user.password": config(user={"password": TOKEN}),
    "cluster.certificate-authority: it would read": config({"certificate-authority": "ca.crt"}),
    "users[1].user.exec": config(users=[{"name": "u", "user": {"token": TOKEN}}, {"name": "v", "user": {"exec": {}}}]),
    "may have only token": config(user={TOKEN: "x"}),
    "neither token nor": config(user={"token": ""}),
    "leads to no context": config(**{"current-context": TOKEN}),
    "leads to no user": config(users=[]),
    "must use https": config({"server": "http://member.invalid"}),
    "https with a proxy-url": config({"server": "http://127.0.0.1:1", "proxy-url": "http://127.0.0.1:2"}),
    "must have the form": config({"server": f"https://me:{TOKEN}@127.0.0.1"}),
    "malformed": config(clusters=TOKEN),
    "wrong type": config(user={"token": [TOKEN]}),
    "not base64": config(user={"client-key-data": "x"}),
    "not valid YAML": f"token: '{TOKEN}",
    "not a kubeconfig": TOKEN,
    "bytes": "#" * (MAX_BYTES + 1),
    "entries": "[" * 100_000,
}


@pytest.mark.parametrize(("why", "text"), REFUSED.items(), ids=list(REFUSED))
def test_a_refusal_names_its_cause_and_quotes_nothing(why, text):
    with pytest.raises(ConfigError) as refusal:
        read(text)
    assert why in str(refusal.value)
    assert TOKEN not in str(refusal.value)
