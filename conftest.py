"""Fixtures for both tests/ and e2e/.

helm    Runs Helm 4, or the program that PUMICE_HELM names, and returns its output or raises `hack.helm.HelmError`.
        It blocks, so beside services or simulated nodes call it in a thread:

            await asyncio.to_thread(helm, "install", "volcano", CHART, kubeconfig=path)
"""

import pytest

from hack.helm import Helm, find_helm


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    return Helm(find_helm(), tmp_path_factory.mktemp("helm"))
