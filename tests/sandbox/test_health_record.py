import pytest

from pumice_sandbox.health_record import readyz_urls

CASES = [
    ("https://127.0.0.1:6443", "127.0.0.1:80", {"scheduler": "http://127.0.0.1:80/readyz"}),
    ("https://cluster.example.com", "127.0.0.1:80", {}),
    ("https://127.0.0.1:6443", "elsewhere.example.com:80", {}),
    ("https://127.0.0.1:6443", "127.0.0.1:80/other", {}),
]


@pytest.mark.parametrize(("server", "address", "want"), CASES)
def test_only_a_cluster_on_this_machine_is_believed_about_this_machine(server, address, want):
    assert readyz_urls({"data": {"scheduler": address}}, server) == want
