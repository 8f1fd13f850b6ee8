from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from pumice.kube.config import load_cluster
from pumice_dashboard.server import Settings, serving


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
async def serve(cluster, clock):
    """The dashboard's own credentials are an administrator's client certificate, the worst that could leak."""
    own = load_cluster(cluster.kubeconfig)
    assert own.client_certificate
    async with AsyncExitStack() as stack:
        yield lambda target=own, **settings: stack.enter_async_context(
            serving(target, cluster.client, Settings(clock=lambda: clock.now, **settings))
        )
