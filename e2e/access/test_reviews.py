"""What the API server says of a user's rights, and how often it is asked."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from e2e.support import eventually, manifest
from e2e.support.visitors import account_token, grant
from pumice.api.kinds import JOB, NAMESPACE, NODE, POD, POD_GROUP, ROLE_BINDING
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice_dashboard.access import reviews as module
from pumice_dashboard.access.reviews import TRUSTED_SECONDS, Reviews

MANY = ["default", "team-a", *(f"other-{index}" for index in range(200))]


@pytest.fixture
async def ada(cluster):
    """May list jobs and pods in team-a. `asked` counts her requests by kind."""
    await cluster.create(manifest(NAMESPACE, "team-a"))
    token = await account_token(cluster, "ada")
    await grant(cluster, "ada", "list", [JOB, POD], "team-a")
    async with Client(load_cluster(cluster.kubeconfig).without_credentials()) as anonymous:
        client = anonymous.bearing(token)
        await eventually(lambda: client.list(JOB, "team-a"), equals=[])
        ada, send = SimpleNamespace(now=0.0, asked=Counter()), client.request

        def counting(method, path, body):
            ada.asked[body["kind"]] += 1
            return send(method, path, body)

        client.request = counting
        ada.reviews = Reviews(client, lambda: ada.now)
        yield ada


async def test_many_namespaces_cost_one_review_each_and_then_only_her_own(cluster, ada):
    async def five_pages_at_once():
        ada.asked.clear()
        found = await asyncio.gather(*(ada.reviews.namespaces(kind, MANY) for kind in (JOB, POD, POD_GROUP) * 5))
        assert found == [{"team-a"}, {"team-a"}, set()] * 5
        return ada.asked

    assert await five_pages_at_once() == {"SelfSubjectRulesReview": len(MANY), "SelfSubjectAccessReview": 3 + 2}
    assert await five_pages_at_once() == {}
    ada.now += TRUSTED_SECONDS
    assert await five_pages_at_once() == {"SelfSubjectAccessReview": 3 + 2}

    await cluster.delete(ROLE_BINDING, "ada", "team-a")
    await eventually(lambda: Reviews(ada.reviews.client, float).may("list", JOB, "team-a"), equals=False)
    ada.now += TRUSTED_SECONDS
    assert await ada.reviews.namespaces(JOB, MANY) == set()


async def test_rights_by_verb_and_place_also_where_rules_cannot_be_listed(cluster, ada, monkeypatch):
    monkeypatch.setattr(module, "listable_by", lambda _: None)
    asked = [("list", JOB, "team-a"), ("delete", JOB, "team-a"), ("list", JOB, "default"), ("list", JOB, "")]
    assert [await ada.reviews.may(*question) for question in asked] == [True, False, False, False]
    assert await ada.reviews.namespaces(JOB, MANY[:3]) == {"team-a"}

    # A RoleBinding that names nodes gives no right to them, though a review of that namespace would say so.
    await grant(cluster, "ada", "list", [NODE, POD_GROUP], "default")
    await grant(cluster, "ada", "list", [POD])
    await eventually(lambda: Reviews(ada.reviews.client, float).may("list", POD))
    assert [await ada.reviews.may("list", kind, "default") for kind in (NODE, POD_GROUP)] == [False, True]
    assert await ada.reviews.namespaces(POD, MANY) is None
