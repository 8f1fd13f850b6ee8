"""Reads the ConfigMaps that describe shared devices, and no others."""

from collections.abc import Iterator

from pumice.api.keys import ROOT_QUEUE, SCHEDULER_PROFILE_PREFIX
from pumice.api.kinds import CONFIG_MAP, QUEUE
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import Forbidden, NotFound
from pumice_insight.redaction import redact
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.configuration import parse_configuration
from pumice_scheduler.engine.facts.devices import INVENTORY_LABELS, DeviceConfigMap
from pumice_scheduler.shell.devices.config_maps import Source, sources_of
from pumice_scheduler.shell.profile import shown_profile

Found = tuple[dict[Key, JsonObject], str]
"""The ConfigMaps, and why some could not be read."""


def device_sources(snapshot: Snapshot) -> frozenset[Source]:
    """Those that the configurations of the cluster's schedulers name."""
    return frozenset(_sources(snapshot))


def _sources(snapshot: Snapshot) -> Iterator[Source]:
    root = snapshot.get(QUEUE, Key("", ROOT_QUEUE))
    for name, text in ((root["metadata"].get("annotations") or {}) if root else {}).items():
        is_worth_reading = name.startswith(SCHEDULER_PROFILE_PREFIX) and "deviceshare" in text
        if is_worth_reading and (profile := shown_profile({"metadata": {"annotations": {name: text}}})):
            plugins = (entry for tier in parse_configuration(profile.configuration).tiers for entry in tier)
            yield from (source for entry in plugins if entry.name == "deviceshare" for source in sources_of(entry))


async def read_device_maps(client: Client, sources: frozenset[Source]) -> Found:
    found, gap = dict[Key, JsonObject](), ""
    for source in sorted(sources, key=str):
        try:
            raws = await _read(client, source)
        except NotFound:
            continue
        except Forbidden:
            gap = f"you may not read {source}"
        else:
            found |= {Key.of(raw): redact(CONFIG_MAP, raw) for raw in raws if DeviceConfigMap.of(raw)}
    return found, gap


async def _read(client: Client, source: Source) -> list[JsonObject]:
    if source.name:
        return [await client.get(CONFIG_MAP, Key(source.namespace, source.name))]
    lists = (client.pages(CONFIG_MAP, source.namespace, label_selector=f"{each}=true") for each in INVENTORY_LABELS)
    return [raw for pages in lists async for page in pages for raw in page["items"]]


def with_device_maps(snapshot: Snapshot, found: Found) -> Snapshot:
    maps, gap = found
    objects = {**snapshot.objects, CONFIG_MAP: maps} if maps else snapshot.objects
    return Snapshot(snapshot.taken, objects, {**snapshot.gaps, CONFIG_MAP: gap} if gap else snapshot.gaps)
