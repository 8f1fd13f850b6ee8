"""Volcano's cache dumper: SIGUSR1 writes what the scheduler sees to a file, and SIGUSR2 to the log."""

import asyncio
import os
import signal
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import orjson
import structlog

from pumice.api.objects import JsonObject, Key
from pumice.runtime.component import Component
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.resources import Resources, Tally, add, quantity
from pumice_scheduler.shell.caches import GroupView, NodeView, PodView
from pumice_scheduler.shell.port import Port

log = structlog.get_logger()

_SECONDS_BETWEEN_DUMPS = 1.1  # a file is named for its second


def install(port: Port) -> None:
    if port.options.cache_dumper:
        port.manager.add(CacheDumper(port))


class CacheDumper(Component):
    leader_only = False
    kind = "writer"

    def __init__(self, port: Port) -> None:
        super().__init__("cache-dump", core=False)
        self._caches, self._folder = port.caches, Path(port.options.cache_dump_dir)
        self._asked: asyncio.Queue[signal.Signals] = asyncio.Queue()
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            asyncio.get_running_loop().add_signal_handler(number, self._asked.put_nowait, number)

    async def run(self) -> None:
        while True:
            write = self._to_file if await self._asked.get() is signal.SIGUSR1 else _to_log
            views = list(self._caches.nodes.values()), list(self._caches.groups.values())
            # A large cluster takes seconds, which the Lease and the probes must not wait for.
            await asyncio.to_thread(write, await asyncio.to_thread(_dump, *views, list(self._caches.pods.values())))
            await asyncio.sleep(_SECONDS_BETWEEN_DUMPS)

    def _to_file(self, dump: JsonObject) -> None:
        path = self._folder / f"snapshot-{int(time.time())}.json"
        try:
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:  # others can write to /tmp too
                file.write(orjson.dumps(dump))
        except OSError as error:
            log.error("cache not dumped", file=str(path), error=error.strerror)
        else:
            log.info("cache dumped", file=str(path))


def _to_log(dump: JsonObject) -> None:
    for section, entries in dump.items():
        for name, entry in entries.items():
            log.info("cache dump", section=section, name=name, content=orjson.dumps(entry).decode())


def _dump(nodes: list[NodeView], groups: list[GroupView], pods: list[PodView]) -> JsonObject:
    on_node: defaultdict[str, list[PodInfo]] = defaultdict(list)
    of_group: defaultdict[Key, JsonObject] = defaultdict(dict)
    for pod, condition, _ in pods:
        if pod.phase not in ("Succeeded", "Failed"):
            on_node[pod.node].append(pod)
        of_group[Key(pod.key.namespace, pod.group)][pod.key.name] = {
            "phase": pod.phase,
            "node": pod.node,
            "requests": _quantities(pod.shape.requests),
            "whyNot": condition.message if condition else "",
        }
    return {
        "nodes": {node.info.name: _node(node, on_node[node.info.name]) for node in nodes},
        "podGroups": {
            str(info.key): {"queue": info.queue, "minMember": info.min_member, "phase": status.phase}
            | {"pods": of_group[info.key]}
            for info, status in groups
        },
    }


def _node(node: NodeView, pods: list[PodInfo]) -> JsonObject:
    used: Tally = {}
    for pod in pods:
        add(used, pod.shape.requests)
    names = [str(pod.key) for pod in pods]
    return {"allocatable": _quantities(node.info.allocatable), "used": _quantities(used), "pods": names}


def _quantities(amounts: Resources) -> dict[str, str]:
    return {name: quantity(name, amount) for name, amount in amounts.items()}
