"""Installing the programs, with the real installer and a small channel made on the spot."""

import hashlib
import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pumice_sandbox import programs
from pumice_sandbox.errors import SandboxError
from pumice_sandbox.processes import free_port
from pumice_sandbox.programs import PROGRAMS, find_programs
from pumice_sandbox.progress import Progress

PACKAGES = [
    ("kubernetes-server", "1.34.3", ["kube-apiserver", "kube-controller-manager"]),
    ("kubernetes-server", "1.35.0", ["kube-apiserver", "kube-controller-manager"]),
    ("kubernetes-client", "1.34.3", ["kubectl"]),
    ("etcd", "3.4.16", ["etcd"]),
]


class Steps(Progress):
    def __init__(self):
        self.texts = []

    def step(self, text):
        self.texts.append(text)

    @property
    def downloads(self):
        return sum(text.startswith("Downloading") for text in self.texts)


def write_package(folder, name, version, program_names):
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    files = {f"bin/{program}": version for program in program_names}
    paths = {"paths_version": 1, "paths": [{"_path": path, "path_type": "hardlink"} for path in files]}
    files |= {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths)}
    path = folder / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for member_name, text in files.items():
            member = tarfile.TarInfo(member_name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return path.name, {**index, "size": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def publish(channel, packages):
    records = dict(write_package(channel, *package) for package in packages)
    (channel / "repodata.json").write_text(json.dumps({"packages": records}))


@pytest.fixture
def channel(tmp_path, monkeypatch):
    folder = tmp_path / "channel" / "noarch"
    folder.mkdir(parents=True)
    publish(folder, PACKAGES)
    monkeypatch.setattr(programs, "CHANNEL", folder.parent.as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    return folder


def test_the_pinned_line_is_installed_once(channel):
    steps = Steps()
    folder = find_programs(steps)
    assert (folder / "kube-apiserver").read_text() == "1.34.3"
    assert find_programs(steps) == folder
    assert steps.downloads == 1


def test_concurrent_runs_install_once(channel):
    steps = Steps()
    with ThreadPoolExecutor() as threads:
        folders = set(threads.map(find_programs, [steps] * 4))
    assert len(folders) == 1
    assert steps.downloads == 1


def test_an_install_that_broke_off_is_done_again(channel):
    (channel / "etcd-3.4.16-0.tar.bz2").write_bytes(b"cut short")
    with pytest.raises(SandboxError, match="Cannot fetch"):
        find_programs()
    publish(channel, PACKAGES)
    assert sorted(path.name for path in find_programs().iterdir()) == sorted(PROGRAMS)


def test_a_program_deleted_from_the_cache_is_installed_again(channel):
    (find_programs() / "etcd").unlink()
    assert (find_programs() / "etcd").exists()


def test_a_platform_without_the_packages_is_told_what_to_do(channel):
    publish(channel, PACKAGES[:1])
    with pytest.raises(SandboxError, match=r"has no Kubernetes 1\.34 and etcd for .*KUBEBUILDER_ASSETS"):
        find_programs()


def test_being_offline_is_a_clear_error(channel, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(programs, "CHANNEL", f"http://127.0.0.1:{free_port()}/channel")
    with pytest.raises(SandboxError, match=r"Cannot fetch .*network.*KUBEBUILDER_ASSETS"):
        find_programs()


def test_a_cache_that_cannot_be_written_is_a_clear_error(channel, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(channel / "repodata.json"))
    with pytest.raises(SandboxError, match="XDG_CACHE_HOME"):
        find_programs()


def test_the_override_is_used_once_it_is_complete(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    for name in PROGRAMS:
        with pytest.raises(SandboxError, match=f"lacks {name}"):
            find_programs()
        (tmp_path / name).touch(mode=0o755)
    assert find_programs() == tmp_path
