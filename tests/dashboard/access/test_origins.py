from urllib.parse import urljoin, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.runtime.errors import StartupError
from pumice_dashboard.access.origins import Site, host_names, own_path
from pumice_dashboard.server import Settings

LOCAL = Site()
SHARED = Site(host_names(["Pumice.example.com:8443, other.example"]), any_address=True)

HOSTS = {
    "localhost:8080": (True, True),
    "LOCALHOST.": (True, True),
    "127.0.0.1:1": (True, True),
    "[::1]:8080": (True, True),
    "192.0.2.7:8080": (False, True),
    "[2001:db8::7]": (False, True),
    "pumice.example.com": (False, True),
    "other.example:443": (False, True),
    "": (False, False),
    "rebound.example:8080": (False, False),
    "localhost.rebound.example": (False, False),
    "127.0.0.1.rebound.example": (False, False),
    "x.pumice.example.com": (False, False),
    "localhost@rebound.example": (False, False),
    "localhost:80@rebound.example": (False, False),
    "localhost\n": (False, False),
}


@pytest.mark.parametrize(("host", "want"), HOSTS.items())
def test_hosts(host, want):
    assert (LOCAL.answers_to(host), SHARED.answers_to(host)) == want


CHANGES = {
    "our own form": ("localhost:8080", "http://localhost:8080", "same-origin", True),
    "a browser that sends only Origin": ("192.0.2.7", "http://192.0.2.7", None, True),
    "no browser": ("localhost:8080", None, None, True),
    "TLS ends at a proxy": ("pumice.example.com:443", "https://pumice.example.com", None, True),
    "a proxy rewrites Host": ("192.0.2.7:8080", "https://pumice.example.com", "same-origin", True),
    "another port of our name": ("pumice.example.com", "https://pumice.example.com:9", None, False),
    "another port of this machine": ("localhost:8080", "http://localhost:3000", None, False),
    "a sibling domain": ("pumice.example.com", None, "same-site", False),
    "another site": ("localhost:8080", "http://elsewhere.example", "cross-site", False),
    "headers that disagree": ("localhost:8080", "http://elsewhere.example", "same-origin", False),
    "a sandboxed frame": ("localhost:8080", "null", None, False),
    "two malformed names": ("", "http://", None, False),
}


@pytest.mark.parametrize(("host", "origin", "fetch_site", "want"), CHANGES.values(), ids=list(CHANGES))
def test_who_may_change(host, origin, fetch_site, want):
    headers = {"Host": host, "Origin": origin, "Sec-Fetch-Site": fetch_site}
    assert SHARED.may_change({name: value for name, value in headers.items() if value is not None}) is want


@pytest.mark.parametrize(("use", "want"), [("document", True), ("iframe", False), ("image", False), ("empty", False)])
def test_another_site_may_only_link(use, want):
    assert LOCAL.may_read({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": use}) is want


@pytest.mark.parametrize("text", ["https://pumice.example.com", "*", "*.example.com", "a b"])
def test_what_is_no_host_name_is_refused(text):
    with pytest.raises(ValueError, match="is not a host name"):
        host_names([text])


def test_a_page_of_ours_is_returned_to():
    assert own_path("/jobs?q=a%20b&page=2") == "/jobs?q=a%20b&page=2"


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from([*"/\\\t\n\r @:.?", "https:", "elsewhere.example"]), max_size=6).map("".join))
def test_no_target_leads_to_another_site(target):
    as_a_browser_reads_it = own_path(target).translate({ord("\\"): "/", 9: None, 10: None, 13: None})
    assert urlsplit(urljoin("http://ours/sign-in", as_a_browser_reads_it))[:2] == ("http", "ours")


@pytest.mark.parametrize(
    "reach", [{"host": ""}, {"host": "0.0.0.0"}, {"host": "::"}, {"allowed_hosts": frozenset({"pumice.example.com"})}]
)
def test_beyond_loopback_there_must_be_a_sign_in(reach):
    assert Settings(**reach, sign_in=True).sign_in
    with pytest.raises(StartupError, match="add --sign-in"):
        Settings(**reach)
