"""Turns a container of a pod into a call of bubblewrap."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pumice.api.objects import JsonObject
from pumice_sandbox.containers.bubblewrap import ISOLATION
from pumice_sandbox.containers.environment import command_of, variables_of
from pumice_sandbox.containers.filesystem import HOME, Access, Mount, absolute, layout
from pumice_sandbox.containers.host import Host
from pumice_sandbox.containers.names import host_name
from pumice_sandbox.containers.process import Launch
from pumice_sandbox.containers.sources import CannotStart, Find, Sources
from pumice_sandbox.containers.volumes import Volumes

_RESOLVER = Path("/etc/resolv.conf")


@dataclass(frozen=True)
class Machine:
    """What all pods share."""

    bubblewrap: Sequence[str]
    host: Host
    folder: Path
    process_group: int
    cluster_variables: Mapping[str, str]
    find_source: Find

    def launch_of(self, container: JsonObject, sources: Sources, volumes: Volumes, pod_folder: Path) -> Launch:
        pod = sources.pod
        declared = {**self.cluster_variables, **variables_of(container, sources)}
        command = command_of(container, declared)
        variables = {
            "PATH": self.host.search_path,
            "HOME": HOME,
            "HOSTNAME": host_name(pod),
            "PUMICE_LISTEN_HOST": pod["status"]["podIP"],  # pods share a network, so "every address" would collide
            **declared,
        }
        if unfit := [name for name, value in variables.items() if "\0" in value]:
            raise CannotStart(f"the value of {unfit[0]} holds a NUL character")

        security = {**pod["spec"].get("securityContext", {}), **container.get("securityContext", {})}
        user, group = security.get("runAsUser", 0), security.get("runAsGroup", 0)
        if security.get("runAsNonRoot") and user == 0:
            raise CannotStart("container has runAsNonRoot and would run as root: it needs a runAsUser other than 0")
        mounts = [
            Mount(pod_folder / "hosts", Path("/etc/hosts"), Access.READ),
            *_write_settings(pod_folder / "etc" / container["name"], _settings(pod, user, group)),
            *volumes.mounts_of(container, declared),
        ]
        working_folder = absolute(container.get("workingDir", "/"))
        options = [
            *ISOLATION,
            *("--hostname", host_name(pod), "--uid", str(user), "--gid", str(group)),
            *layout(self.host, mounts, working_folder),
            *(("--remount-ro", "/") if security.get("readOnlyRootFilesystem") else ()),
        ]
        return Launch(self.bubblewrap, options, command, variables, working_folder, self.process_group)


def _settings(pod: JsonObject, user: int, group: int) -> dict[str, str]:
    """The files of /etc that must not be this machine's. A container has one user, who owns all its files."""
    if pod["spec"].get("dnsPolicy") == "None":
        resolver = "".join(f"nameserver {address}\n" for address in pod["spec"]["dnsConfig"]["nameservers"])
    else:
        resolver = _RESOLVER.read_text() if os.access(_RESOLVER, os.R_OK) else ""
    return {
        "passwd": f"{'user' if user else 'root'}:x:{user}:{group}::{HOME}:/bin/sh\n",
        "group": f"{'user' if group else 'root'}:x:{group}:\n",
        "hostname": f"{host_name(pod)}\n",
        "host.conf": "multi on\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "resolv.conf": resolver,
    }


def _write_settings(folder: Path, settings: Mapping[str, str]) -> list[Mount]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in settings.items():
        (folder / name).write_text(text)
    return [Mount(folder / name, Path("/etc", name), Access.READ) for name in settings]
