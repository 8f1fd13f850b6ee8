"""Follows the few ConfigMaps that the configured modes of deviceshare read."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pumice.api.kinds import CONFIG_MAP
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.informer import Informer
from pumice.kube.listwatch import CacheState
from pumice.runtime.component import Fault
from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.configuration import Entry
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.facts.devices import CONFIG_KEY, DeviceConfigMap
from pumice_scheduler.engine.inputs import Removed, Update
from pumice_scheduler.plugins.deviceshare.ascend import inventory_layout
from pumice_scheduler.plugins.deviceshare.ascend.chips import read_chips
from pumice_scheduler.plugins.deviceshare.ascend.inventory import Layout
from pumice_scheduler.plugins.deviceshare.nvidia.config import device_config
from pumice_scheduler.plugins.deviceshare.settings import Settings, parse_device_config

_MOST_FAULTS = 10


class Source(NamedTuple):
    """One ConfigMap by its name, or a namespace's part of MindCluster's inventory."""

    namespace: str
    name: str = ""
    layout: Layout | None = None

    def __str__(self) -> str:
        return f"the ConfigMap {self.namespace}/{self.name}" if self.name else f"ConfigMaps in {self.namespace}"


def sources_of(plugin: Entry) -> Iterator[Source]:
    arguments = Arguments(plugin.name, plugin.arguments)
    if (settings := Settings.of(arguments)).reads_config:
        yield Source(*settings.config_map)
    if layout := inventory_layout(arguments):
        yield from (Source(namespace, layout=layout) for namespace in layout.namespaces)


class ConfigMaps:
    def __init__(self, client: Client, tell_engine: Callable[[Update], None]) -> None:
        self._client, self._tell_engine = client, tell_engine
        self._wanted: frozenset[Source] = frozenset()
        self._informers: dict[Source, Informer[DeviceConfigMap]] = {}
        self._malformed: dict[Key, Fault] = {}
        self._changed = asyncio.Event()

    def want(self, sources: frozenset[Source]) -> None:
        """The engine hears that they are unread before it gets the configuration that needs them."""
        if sources != self._wanted:
            self._wanted = sources
            self._tell_readability()
            self._changed.set()

    async def run(self) -> None:
        running: dict[Source, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as watches:
            while True:
                self._changed.clear()
                for source in running.keys() - self._wanted:
                    running.pop(source).cancel()
                    for key, old in self._informers.pop(source).items():
                        self._take(source, key, old, None)
                for source in self._wanted - running.keys():
                    running[source] = watches.create_task(self._follow(source).run())
                self._tell_readability()
                await self._changed.wait()

    def faults(self) -> list[Fault]:
        unread = [_unread(source, informer) for source, informer in self._informers.items() if not informer.available]
        return [*unread, *list(self._malformed.values())[:_MOST_FAULTS]]

    def _follow(self, source: Source) -> Informer[DeviceConfigMap]:
        informer = self._informers[source] = Informer(
            self._client,
            CONFIG_MAP,
            DeviceConfigMap.inventory if source.layout else DeviceConfigMap.device_config,
            field_selector=f"metadata.name={source.name}" if source.name else "",
            namespace=source.namespace,
        )
        informer.subscribe(lambda key, old, new: self._take(source, key, old, new))
        informer.on_state_change(self._tell_readability)
        return informer

    def _take(self, source: Source, key: Key, old: DeviceConfigMap | None, new: DeviceConfigMap | None) -> None:
        self._malformed.pop(key, None)
        if new:
            self._tell_engine(new)
            if fault := _inventory_fault(source.layout, new) if source.layout else _config_fault(new):
                self._malformed[key] = fault
        elif old:
            self._tell_engine(Removed(old))

    def _tell_readability(self) -> None:
        informers = (self._informers.get(source) for source in self._wanted)
        self._tell_engine(Readability(DeviceConfigMap, all(each and each.available for each in informers)))


def _unread(source: Source, informer: Informer[DeviceConfigMap]) -> Fault:
    effect, feed = "pods that may need a card wait", informer.feed
    if feed.state is CacheState.FORBIDDEN:
        hint = f"grant this service's account list and watch on configmaps in {source.namespace}"
        return Fault(f"no right to read {source}: {feed.last_error} ({effect})", hint)
    if feed.last_error:
        hint = "check the API server, the network and the credentials"
        return Fault(f"cannot read {source}: {feed.last_error} ({effect})", hint)
    return Fault(f"still reading {source} ({effect})", "wait")


def _config_fault(config_map: DeviceConfigMap) -> Fault | None:
    if CONFIG_KEY not in config_map.data:
        return Fault(f"the ConfigMap {config_map.key} has no key {CONFIG_KEY}", "add it; the built-in values apply")
    config = parse_device_config(config_map.data[CONFIG_KEY])
    if fault := config.fault or device_config(config.content).fault or read_chips(config.content).fault:
        hint = "correct it; " + ("the built-in values apply meanwhile" if config.fault else "pods that need it wait")
        return Fault(f"{CONFIG_KEY} in the ConfigMap {config_map.key} is malformed: {fault}", hint)
    return None


def _inventory_fault(layout: Layout, config_map: DeviceConfigMap) -> Fault | None:
    if fault := layout.read(config_map).fault:
        hint = "check the MindCluster component that writes it; the nodes that it describes take no NPU pods"
        return Fault(f"the ConfigMap {config_map.key} is malformed: {fault}", hint)
    return None
