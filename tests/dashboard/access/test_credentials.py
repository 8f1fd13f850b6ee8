from dataclasses import fields

import pytest

from pumice.api import kinds
from pumice.kube.client import Client
from pumice.kube.config import Cluster
from pumice_dashboard.access.reviews import covers, listable_by
from pumice_dashboard.access.tokens import TokenRefused, token_in

SERVER = "https://127.0.0.1:1"


@pytest.mark.parametrize("pasted", ["a.b-c", " a.b-c\r\n", "Bearer a.b-c", "a.b\n-c", '"a.b-c"', "\ufeffa.b-c"])
def test_a_token_as_people_paste_it(pasted):
    assert token_in(pasted) == "a.b-c"


@pytest.mark.parametrize("pasted", ["", " ", "Bearer", "a\x00b", "töken"])
def test_what_cannot_be_a_token(pasted):
    with pytest.raises(TokenRefused):
        token_in(pasted)


@pytest.mark.parametrize(
    "own", [{"token": b"t"}, {"client_certificate": b"c", "client_key": b"k"}, {"login": {"a": 1}}]
)
def test_a_token_never_travels_with_other_credentials(own):
    cluster = Cluster(SERVER, ca=b"authority", **own)
    bare = cluster.without_credentials()

    kept = {field.name for field in fields(bare) if getattr(bare, field.name)}
    assert kept == {"server", "ca", "namespace", "proxy_from_environment"}
    with pytest.raises(ValueError, match="instead of the token"):
        Client(cluster).bearing("theirs")


@pytest.mark.parametrize(
    ("verb", "group", "resource", "want"),
    [
        ("list", "batch.volcano.sh", "jobs", True),
        ("*", "*", "*", True),
        ("get", "*", "*", False),
        ("list", "batch", "jobs", False),
        ("list", "batch.volcano.sh", "jobs/status", False),
    ],
)
def test_which_rules_may_let_someone_list_jobs(verb, group, resource, want):
    status = {"resourceRules": [{"verbs": [verb], "apiGroups": [group], "resources": [resource]}]}
    assert covers(listable_by(status), kinds.JOB) is want
    assert listable_by(status | {"incomplete": True}) is None
