"""How much of this machine a container sees."""

from pathlib import Path, PurePosixPath

import pytest

from pumice_sandbox.containers.filesystem import absolute
from pumice_sandbox.containers.host import private_in, program_folders
from pumice_sandbox.containers.projection import File, write_files
from pumice_sandbox.containers.sources import Sources
from pumice_sandbox.containers.volumes import Volumes
from pumice_sandbox.guard import remove_tree


def make(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch(mode=0o755)


def test_programs_bring_their_installations_but_never_a_home(tmp_path, monkeypatch):
    home = tmp_path.resolve()
    monkeypatch.setenv("HOME", str(home))
    make(home, "venv/pyvenv.cfg", "venv/bin/pip", "python/bin/python3", "python/lib/python3.12/os.py")
    make(home, ".cargo/bin/cargo", ".cargo/credentials", "bin/tool", "conda-meta/history")
    (home / "venv/bin/python3").symlink_to(home / "python/bin/python3")
    on_path = [home / "venv/bin", home / ".cargo/bin", home / "bin", home / "absent", home, Path("/"), Path("/usr/bin")]
    assert program_folders(on_path) == tuple(home / name for name in (".cargo/bin", "bin", "python", "venv"))


def test_what_not_everybody_may_read_is_private(tmp_path):
    make(tmp_path, "ssh/key", "ssh/config", "vault/inner")
    for name, mode in {"ssh": 0o755, "ssh/config": 0o644, "ssh/key": 0o640, "vault": 0o700}.items():
        (tmp_path / name).chmod(mode)
    assert set(private_in(str(tmp_path))) == {tmp_path / "ssh/key", tmp_path / "vault"}


@pytest.mark.parametrize("path", ["/a/b", "a/b/", "//a/./b", "/../../a/b", "/c/../a/b"])
def test_a_path_cannot_climb_above_the_root(path):
    assert absolute(path) == Path("/a/b")


def test_a_tree_goes_with_its_locked_folders_but_not_with_what_it_links_to(tmp_path):
    make(tmp_path, "tree/locked/inner/file", "outside/file")
    (tmp_path / "tree/link").symlink_to(tmp_path / "outside")
    (tmp_path / "tree/locked").chmod(0)
    (tmp_path / "outside").chmod(0o755)
    remove_tree(tmp_path / "tree")
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "outside", tmp_path / "outside/file"]
    assert (tmp_path / "outside").stat().st_mode & 0o777 == 0o755


def test_a_tree_goes_however_deep_it_is(tmp_path):
    folder = tmp_path
    for _ in range(1200):
        folder /= "a"
        folder.mkdir()
    remove_tree(tmp_path / "a")
    assert not any(tmp_path.iterdir())


def test_files_that_cannot_be_written_leave_no_draft(tmp_path):
    overlapping = {PurePosixPath(path): File(b"text", 0o400) for path in ("a/b", "a")}
    with pytest.raises(IsADirectoryError):
        write_files(tmp_path / "volume", overlapping, {})
    assert list(tmp_path.iterdir()) == [tmp_path / "volume"]


async def test_a_pod_gets_its_nodes_cgroups_and_kubelet_files_and_not_this_machines(tmp_path):
    paths = {"cgroups": "/sys/fs/cgroup", "state": "/var/lib/kubelet/cpu_manager_state"}
    container = {"volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in paths]}
    declared = [{"name": name, "hostPath": {"path": path}} for name, path in paths.items()]
    volumes = Volumes(tmp_path / "own", tmp_path, tokens=None)
    await volumes.sync(Sources({"spec": {"nodeName": "n0", "containers": [container], "volumes": declared}}, find=None))
    cgroups, state = (mount.source for mount in volumes.mounts_of(container, {}))
    assert cgroups.is_relative_to(tmp_path.resolve())
    assert (cgroups / "kubepods.slice/cpu.stat").exists()
    assert state.read_text() == '{"policyName":"none"}'
