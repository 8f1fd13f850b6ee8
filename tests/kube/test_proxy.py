import pytest

from pumice.kube.errors import ConfigError
from pumice.kube.proxy import proxy_for

PROXY = "http://proxy.test:3128"
EXEMPTIONS = {
    "nothing is exempt": ("api.corp.test", "", False),
    "loopback always is": ("127.0.0.9:6443", "", True),
    "a star": ("api.corp.test", "*", True),
    "a range": ("10.96.0.1", "a.test, 10.96.0.0/12", True),
    "outside the range": ("10.112.0.1", "10.96.0.0/12", False),
    "an IPv6 range": ("[fd00::1]:443", "10.0.0.0/8,fd00::/8", True),
    "an address with its port": ("10.0.0.1:6443", "10.0.0.1:6443", True),
    "a domain covers its hosts": ("api.corp.test", "CORP.test", True),
    "but not a longer name": ("api.bigcorp.test", "corp.test", False),
    "a leading dot covers only hosts below": ("corp.test", ".corp.test", False),
    "a wildcard": ("api.corp.test", "*.corp.test", True),
    "the default port": ("corp.test", "corp.test:443", True),
    "another port": ("corp.test", "corp.test:80", False),
}


@pytest.mark.parametrize(("host", "no_proxy", "exempt"), EXEMPTIONS.values(), ids=list(EXEMPTIONS))
def test_no_proxy(host, no_proxy, exempt):
    assert proxy_for(f"https://{host}", {"HTTPS_PROXY": PROXY, "no_proxy": no_proxy}) == (None if exempt else PROXY)


def test_which_setting_counts():
    assert proxy_for("https://a.test", {"HTTP_PROXY": PROXY}) is None
    assert proxy_for("https://a.test", {"https_proxy": "proxy.test:3128"}) == PROXY
    assert proxy_for("https://a.test", {"HTTPS_PROXY": "other.test", "NO_PROXY": "*"}, PROXY) == PROXY


@pytest.mark.parametrize("proxy", ["socks5://ada:hunter2@proxy.test", "http://ada:hunter2@proxy.test:port"])
def test_an_unusable_proxy_is_refused_without_its_password(proxy):
    with pytest.raises(ConfigError) as refusal:
        proxy_for("https://a.test", {}, proxy)
    assert "hunter2" not in str(refusal.value)
