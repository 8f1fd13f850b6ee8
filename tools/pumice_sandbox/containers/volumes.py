"""Gives each volume of a pod a place on this machine. Whatever can be written lies in the sandbox's own folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pumice.api.kinds import PERSISTENT_VOLUME_CLAIM
from pumice.api.objects import JsonObject
from pumice.kube.errors import KubeError
from pumice_sandbox.cgroups.machine import KUBELET_ROOT, NODES_FOLDER, SYS_FS, Machine
from pumice_sandbox.containers.environment import expand
from pumice_sandbox.containers.filesystem import Access, Mount, absolute
from pumice_sandbox.containers.projection import Files, files_of, is_projection, token_requests, write_files
from pumice_sandbox.containers.sources import CannotStart, Sources, all_containers
from pumice_sandbox.containers.tokens import Tokens
from pumice_sandbox.nodes import NodeShape

CREATING = "ContainerCreating"
_NODES_OWN = Path("/", SYS_FS, "cgroup"), Path("/", KUBELET_ROOT)


@dataclass(frozen=True)
class Place:
    path: Path  # free of links when the volume was set up
    access: Access


class Volumes:
    def __init__(self, own_folder: Path, shared_folder: Path, tokens: Tokens) -> None:
        """What must outlive the pod, its claims and its node's disk, goes into `shared_folder`."""
        self._own = own_folder.resolve()
        self._shared = shared_folder.resolve()
        self._tokens = tokens
        self._places: dict[str, Place] = {}
        self._written: dict[str, Files] = {}

    async def sync(self, sources: Sources) -> None:
        """Set up the volumes that some container mounts, and bring their files up to date."""
        used = {mount["name"] for each in all_containers(sources.pod) for mount in each.get("volumeMounts", ())}
        for volume in sources.pod["spec"].get("volumes", ()):
            name = volume["name"]
            try:
                if name in used and is_projection(volume):
                    self._places[name] = await self._project(volume, sources)
                elif name in used and name not in self._places:
                    self._places[name] = self._storage(volume, sources)
            except (CannotStart, KubeError, OSError) as error:
                raise CannotStart(f'MountVolume.SetUp failed for volume "{name}": {error}', CREATING) from error

    def mounts_of(self, container: JsonObject, variables: Mapping[str, str]) -> list[Mount]:
        mounts = []
        for mount in container.get("volumeMounts", ()):
            sub_path = mount.get("subPath") or expand(mount.get("subPathExpr", ""), variables)
            place = _part_of(self._places[mount["name"]], sub_path)
            if mount.get("readOnly") and place.access is Access.WRITE:
                place = replace(place, access=Access.READ)
            mounts.append(Mount(place.path, absolute(mount["mountPath"]), place.access))
        return mounts

    async def _project(self, volume: JsonObject, sources: Sources) -> Place:
        name = volume["name"]
        tokens = {each["path"]: await self._tokens.get(sources.pod, each) for each in token_requests(volume)}
        files = files_of(volume, sources, tokens)
        write_files(_folder(self._own / name), files, self._written.get(name, {}))
        self._written[name] = files
        return Place(self._own / name, Access.READ)

    def _storage(self, volume: JsonObject, sources: Sources) -> Place:
        if "emptyDir" in volume:
            return Place(_folder(self._own / volume["name"]), Access.WRITE)
        if "hostPath" in volume:
            return self._host_path(volume["hostPath"], sources.pod["spec"]["nodeName"])
        if name := _claim_name(sources.pod, volume):
            claim = sources.get(PERSISTENT_VOLUME_CLAIM, name)
            if claim["status"].get("phase") != "Bound":
                raise CannotStart(f'persistentvolumeclaim "{name}" is not bound')
            access = Access.READ if volume.get("persistentVolumeClaim", {}).get("readOnly") else Access.WRITE
            return Place(_folder(self._shared / "claims" / claim["metadata"]["uid"]), access)
        raise CannotStart(f"the sandbox has no volumes of type {', '.join(volume.keys() - {'name'})}")

    def _host_path(self, source: JsonObject, node: str) -> Place:
        """What this machine has is lent, to read. Anything else is made on the simulated node's own disk.

        That disk also has the node's cgroups and its kubelet's files, which stand in for this machine's.
        """
        path, kind, disk = absolute(source["path"]), source.get("type", ""), self._shared / NODES_FOLDER / node
        if any(path.is_relative_to(own) for own in _NODES_OWN):
            if not (disk / SYS_FS).exists():
                Machine(disk, NodeShape())
        elif path.exists():
            return Place(path.resolve(), Access.HOST)
        on_disk = _inside(_folder(disk), str(path.relative_to("/")))
        if not on_disk.exists():
            if kind == "FileOrCreate":
                (_folder(on_disk.parent) / on_disk.name).touch()
            elif kind in ("", "DirectoryOrCreate"):
                _folder(on_disk)
            else:
                raise CannotStart(f"hostPath type check failed: {path} is not a {kind.lower()}")
        return Place(on_disk, Access.WRITE)


def _claim_name(pod: JsonObject, volume: JsonObject) -> str:
    if "ephemeral" in volume:
        return f"{pod['metadata']['name']}-{volume['name']}"
    return str(volume.get("persistentVolumeClaim", {}).get("claimName", ""))


def _part_of(place: Place, sub_path: str) -> Place:
    path = _inside(place.path, sub_path)
    if not path.exists():
        if place.access is Access.HOST:
            raise CannotStart(f"{path} does not exist, and the sandbox creates nothing on this machine")
        _folder(path)
    return replace(place, path=path)


def _inside(folder: Path, relative: str) -> Path:
    """A container may have left a link on the way, even in the folder's place. The host would follow it."""
    path = Path(os.path.realpath(folder / relative))
    if not path.is_relative_to(folder):
        raise CannotStart("a path leads out of its volume")
    return path


def _folder(path: Path) -> Path:
    path.mkdir(mode=0o755, parents=True, exist_ok=True)
    return path
