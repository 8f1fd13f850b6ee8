"""The dashboard's guards, over HTTP, with the tokens of real ServiceAccounts."""

import gzip

from structlog.testing import capture_logs

from e2e.support import eventually, job, task
from e2e.support.faults import FaultProxy, drop
from e2e.support.visitors import Visitor, account_token, grant
from pumice.api import kinds
from pumice.kube.config import load_cluster
from pumice_dashboard.access.attempts import MOST_FAILURES, WINDOW_SECONDS
from pumice_dashboard.access.guards import MAX_BODY_BYTES
from pumice_dashboard.access.reviews import TRUSTED_SECONDS
from pumice_dashboard.access.sessions import IDLE_SECONDS
from pumice_dashboard.access.sign_in import MAX_FORM_BYTES

NAME = "pumice.example.com"
ADA = "system:serviceaccount:default:ada"
FOREIGN = [
    {"Origin": "http://elsewhere.example"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
    {"Sec_Fetch_Site": "same-site"},
    {"Sec_Fetch_Site": "cross-site"},
]


async def test_nothing_is_shown_before_signing_in_or_after_signing_out(cluster, serve):
    token, ada = await account_token(cluster, "ada"), Visitor(await serve(sign_in=True))
    for path in ("/", "/jobs", "/nowhere", "/sign-in/", "/staticx"):
        assert (await ada.get(path)).headers["Location"].startswith("/sign-in"), path
    assert (await ada.get("/jobs?q=a")).headers["Location"] == "/sign-in?next=%2Fjobs%3Fq%3Da"
    assert await ada.status("/static/frame.css") == 200

    with capture_logs() as logs:
        refused = await ada.sign_in(token[:-9])
        planted = ada.cookie
        accepted = await ada.sign_in(f"Bearer {token}\n", next="/jobs?q=a")
    home = await ada.get("/system")
    assert (refused.status, "does not accept this token" in refused.text) == (401, True)
    assert (accepted.status, accepted.headers["Location"]) == (303, "/jobs?q=a")
    assert ADA in home.text
    assert {"sign-in refused", "signed in"} <= {line["event"] for line in logs}
    assert token[-60:-20] not in str([refused, accepted, home, logs])
    assert accepted.headers["Set-Cookie"].split("; ")[1:] == ["HttpOnly", "Path=/", "SameSite=Lax"]
    assert await Visitor(ada.url).status("/system", Cookie=planted) == 303

    assert (await ada.post("/sign-out", {"csrf": "guess"})).status == 403
    assert await ada.status("/system") == 200
    await ada.post("/sign-out")
    assert await ada.status("/system") == 303
    assert (await ada.sign_in(token, next="//elsewhere.example")).headers["Location"] == "/"


async def test_other_sites_cannot_drive_it(cluster, serve):
    token = await account_token(cluster, "ada")
    local, ada = Visitor(await serve()), Visitor(await serve(sign_in=True))
    strangers_csrf = (await Visitor(ada.url).get("/sign-in")).csrf
    for csrf in ("", "é", strangers_csrf):
        assert (await ada.sign_in(token, csrf=csrf)).status == 403
    for headers in FOREIGN:
        assert (await ada.post("/sign-in", {"token": token}, page="/sign-in", **headers)).status == 403, headers
    assert await ada.status("/system") == 303
    await ada.sign_in(token)

    for visitor in (local, ada):
        answers = [await visitor.get(path) for path in ("/system", "/nowhere", "/static/frame.css")]
        answers.append(await visitor.get("/", Host="rebound.example:8080"))
        answers.append(await visitor.get("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe"))
        assert [answer.status for answer in answers] == [200, 404, 200, 403, 403]
        for answer in answers:
            assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(
                answer.headers["Content-Security-Policy"].split("; ")
            )
            assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert answers[0].headers["Cache-Control"] == "no-store"


async def test_behind_a_proxy_that_ends_tls(cluster, serve):
    url = await serve(sign_in=True, allowed_hosts=frozenset({NAME}))
    ada = Visitor(url, Host=NAME, X_Forwarded_Proto="https", Origin=f"https://{NAME}")
    cookie = (await ada.sign_in(await account_token(cluster, "ada"))).headers["Set-Cookie"]

    assert (cookie.startswith("__Host-"), "; Secure" in cookie) == (True, True)
    assert ADA in (await ada.get("/system")).text
    assert "--allowed-host=other.example.com" in (await ada.get("/", Host="other.example.com")).text


async def test_attempts_and_forms_are_limited(cluster, serve, clock, caplog):
    token, url = await account_token(cluster, "ada"), await serve(sign_in=True)
    clumsy, ada = (Visitor(url, X_Forwarded_For=f"192.0.2.{number}") for number in (1, 2))
    assert [(await clumsy.sign_in("wrong")).status for _ in range(MOST_FAILURES + 1)] == [401] * MOST_FAILURES + [429]
    assert [(await clumsy.sign_in(token)).status, (await ada.sign_in(token)).status] == [429, 303]
    clock.now += WINDOW_SECONDS
    assert (await clumsy.sign_in(token)).status == 303

    async def endless():
        yield b"token="

    form = "application/x-www-form-urlencoded"
    bad_bodies = [
        (413, b"x" * (MAX_FORM_BYTES + 1), {"Content_Type": form}),
        (411, endless(), {"Content_Type": form}),
        (400, b"token=\xff", {"Content_Type": form}),
        (400, b"token=a", {"Content_Type": f"{form}; charset=none"}),
        (400, gzip.compress(b"x" * MAX_BODY_BYTES), {"Content_Type": form, "Content_Encoding": "gzip"}),
        (400, b"--a\r\nbroken", {"Content_Type": "multipart/form-data; boundary=a"}),
        (400, b"--a\r\n\r\nnameless\r\n--a--\r\n", {"Content_Type": "multipart/form-data; boundary=a"}),
        (403, b"{}", {"Content_Type": "application/json"}),
    ]
    for status, body, headers in bad_bodies:
        assert (await ada.request("POST", "/sign-in", body, **headers)).status == status, headers
    assert (await ada.request("POST", "/", b"", Content_Length=str(MAX_BODY_BYTES + 1))).status == 413
    assert caplog.records == []


async def test_a_session_ends_with_its_token_and_when_idle(cluster, serve, clock):
    url = await serve(sign_in=True)
    ada, bob = Visitor(url), Visitor(url)
    await ada.sign_in(await account_token(cluster, "ada"))
    await bob.sign_in(await account_token(cluster, "bob"))
    await cluster.delete(kinds.SERVICE_ACCOUNT, "ada")

    async def statuses_a_moment_later():
        clock.now += TRUSTED_SECONDS
        return [await ada.status("/system"), await bob.status("/system")]

    await eventually(statuses_a_moment_later, "the API server forgets the token", equals=[303, 200])
    clock.now += IDLE_SECONDS
    assert await bob.status("/system") == 303


async def test_nobody_signs_in_through_a_proxy_with_credentials_of_its_own(cluster, serve):
    async with FaultProxy(cluster.control_plane) as proxy:
        answer = await Visitor(await serve(load_cluster(proxy.kubeconfig), sign_in=True)).sign_in("anything")
    assert (answer.status, "accepts any token" in answer.text) == (401, True)


async def test_while_rights_cannot_be_checked_nothing_is_shown(cluster, serve, clock, tmp_path):
    token = await account_token(cluster, "ada")
    await grant(cluster, "ada", "list", [kinds.JOB])
    await cluster.create(job("train", task("main", 1)))
    async with FaultProxy(cluster.control_plane, token_file=tmp_path / "unused") as proxy:
        ada = Visitor(await serve(load_cluster(proxy.kubeconfig), sign_in=True))
        await ada.sign_in(token)
        await eventually(lambda: ada.status("/jobs/default/train"), equals=200)
        for review in ("selfsubjectreviews", "selfsubjectaccessreviews"):
            clock.now += TRUSTED_SECONDS
            with proxy.injecting(drop, lambda request, review=review: request.path.endswith(review)):
                answer = await ada.get("/jobs")
            assert (answer.status, "train" in answer.text) == (503, False), review
        assert "train" in (await ada.get("/jobs")).text
        with proxy.injecting(drop):
            assert (await Visitor(ada.url).sign_in(token)).status == 503
