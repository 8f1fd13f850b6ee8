import json
import os

import pytest
import yaml

from pumice.kube.config import SERVICE_ACCOUNT_FOLDER, Cluster, load_cluster
from pumice.kube.errors import ConfigError

CONFIG = """\
current-context: main
contexts:
- {name: main, context: {cluster: c, user: u}}
clusters:
- name: c
  cluster:
    server: https://api.test:6443/
    certificate-authority-data: Q0E=
users:
- name: u
  user:
    token: hunter2
"""
CLUSTER = Cluster("https://api.test:6443", ca=b"CA", token=b"hunter2")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def save(tmp_path):
    def save(content, name="config"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


FORMS = {
    "clean": CONFIG,
    "CRLF": CONFIG.replace("\n", "\r\n"),
    "a byte order mark": "\ufeff" + CONFIG,
    "UTF-16, as PowerShell redirects": CONFIG.encode("utf-16"),
    "empty documents around it": f"---\n---\n{CONFIG}---\n",
    "JSON with tabs": json.dumps(yaml.safe_load(CONFIG), indent="\t"),
    "a name that is a number, quoted once": CONFIG.replace("t: main", 't: "2024"').replace("main", "2024"),
    "no scheme": CONFIG.replace("https://", ""),
    "empty fields": CONFIG + '    as: ""\n    exec: null\n',
}


@pytest.mark.parametrize("content", FORMS.values(), ids=list(FORMS))
def test_forms_of_one_kubeconfig(save, content):
    assert load_cluster(save(content)) == CLUSTER


@pytest.mark.parametrize("token", ["0123", "1.50", "2024-13-45"])
def test_a_token_stays_as_typed(save, token):
    assert load_cluster(save(CONFIG.replace("hunter2", token))).token == token.encode()


def test_the_first_file_to_define_a_name_wins_and_paths_are_relative_to_it(save, tmp_path, monkeypatch):
    first = save("users: [{name: u, user: {tokenFile: token}}]\nclusters: null", "first/config")
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(map(str, [tmp_path / "absent", first, save("", "e"), save(CONFIG)]))
    )
    assert load_cluster() == Cluster(CLUSTER.server, ca=b"CA", token=tmp_path / "first/token")


def test_the_order_of_search(save, monkeypatch):
    with pytest.raises(ConfigError, match="--kubeconfig"):
        load_cluster()
    assert load_cluster(master="master.test") == Cluster("https://master.test")
    save(CONFIG.replace("api.test", "home.test"), ".kube/config")
    assert load_cluster().server == "https://home.test:6443"
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
    assert (load_cluster().server, load_cluster().token) == ("https://[fd00::1]:443", SERVICE_ACCOUNT_FOLDER / "token")
    monkeypatch.setenv("KUBECONFIG", str(save(CONFIG.replace("api.test", "listed.test"), "listed")))
    assert load_cluster().server == "https://listed.test:6443"
    assert load_cluster(save(CONFIG)) == CLUSTER
    assert load_cluster(save(CONFIG), "master.test") == Cluster("https://master.test", ca=b"CA", token=b"hunter2")


def test_an_exec_plugin_is_found_beside_the_file_and_gets_text(save, tmp_path):
    plugin = "exec: {command: bin/login, args: [--id, 007, true], env: [{name: A, value: 1}]}"
    login = load_cluster(save(CONFIG.replace("token: hunter2", plugin))).login["exec"]
    assert login["command"] == str(tmp_path / "bin/login")
    assert (login["args"], login["env"]) == (["--id", "007", "true"], {"A": "1"})


FAULTS = {
    "broken YAML": (CONFIG.replace("hunter2", "hunter2: ["), "not valid YAML at line 12"),
    "a bare token": ("hunter2", "not a kubeconfig"),
    "an empty file": ("", "no current-context"),
    "an unknown user": (CONFIG.replace("user: u}", "user: v}"), "no user named 'v'"),
    "no server": (CONFIG.replace("server:", "sever:"), "has no 'server'"),
    "a bad port": (CONFIG.replace("6443", "port"), "must have the form"),
    "a password in the address": (CONFIG.replace("//", "//ada:hunter2@"), "must have the form"),
    "broken base64": (CONFIG.replace("Q0E=", "hunter2"), "not a valid kubeconfig"),
    "a user that is only text": (CONFIG.replace("token: ", ""), "not a valid kubeconfig"),
    "impersonation": (CONFIG + "    as: root\n", "'as' is not supported"),
}


@pytest.mark.parametrize(("content", "cause"), FAULTS.values(), ids=list(FAULTS))
def test_a_fault_is_named_and_no_secret_is(save, content, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        load_cluster(save(content))
    assert "hunter2" not in str(refusal.value)


def test_a_cluster_shows_no_secret():
    assert "hunter2" not in repr(CLUSTER)
