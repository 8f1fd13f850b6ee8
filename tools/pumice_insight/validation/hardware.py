"""What the API server would accept, and the services could not use: found by their own parsers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pumice.api import colocation_config_map as agent
from pumice.api import kinds
from pumice.api.objects import JsonObject
from pumice_admission.rules.verdict import Finding, Verdict
from pumice_controllers.discovery import settings as discovery
from pumice_controllers.sharding import settings as sharding
from pumice_scheduler.engine.facts.devices import CONFIG_KEY
from pumice_scheduler.engine.facts.hypernodes import HyperNodeInfo
from pumice_scheduler.engine.network.tree import Fault, build_tree
from pumice_scheduler.plugins.deviceshare.ascend.chips import read_chips
from pumice_scheduler.plugins.deviceshare.nvidia.config import device_config
from pumice_scheduler.plugins.deviceshare.settings import parse_device_config
from pumice_scheduler.plugins.dra.selectors import selector_fault
from pumice_scheduler.plugins.model_limits.quotas import CARD_QUOTA, parse_quota

_WITH_SELECTORS = kinds.DEVICE_CLASS, kinds.RESOURCE_CLAIM, kinds.RESOURCE_CLAIM_TEMPLATE


def judge_object(kind: kinds.Kind, raw: JsonObject) -> Verdict:
    """For one that its schema has passed."""
    if kind == kinds.QUEUE and (text := (raw["metadata"].get("annotations") or {}).get(CARD_QUOTA)) is not None:
        fault = parse_quota(text).fault
        return Verdict([Finding(f"metadata.annotations[{CARD_QUOTA}]", fault)] if fault else [])
    if kind in _WITH_SELECTORS:
        return Verdict([*_selector_faults(raw.get("spec"), "spec")])
    data = raw.get("data") or {} if kind == kinds.CONFIG_MAP else {}
    verdicts = [judge_file(key, text, f"data[{key}]") for key, text in data.items() if key in FILES]
    return Verdict(
        [one for each in verdicts for one in each.faults], [one for each in verdicts for one in each.warnings]
    )


def judge_file(name: str, text: str, field: str = "") -> Verdict:
    try:
        return Verdict(warnings=[Finding(field, remark) for remark in FILES[name](text)])
    except ValueError as error:
        return Verdict([Finding(field, str(error))])


def tree_faults(hyper_nodes: Iterable[JsonObject]) -> list[Fault]:
    """Members that are not in the files may be in the cluster."""
    return [
        each for each in build_tree(map(HyperNodeInfo.of, hyper_nodes), {}).faults if each.reason != "MissingMember"
    ]


def _selector_faults(value: Any, path: str) -> Iterator[Finding]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _selector_faults(item, f"{path}[{index}]")
    for name, item in value.items() if isinstance(value, dict) else ():
        if name == "expression" and path.endswith(".cel"):
            if fault := selector_fault(str(item), devices=1):
                yield Finding(f"{path}.{name}", fault)
        elif name not in ("config", "metadata"):
            yield from _selector_faults(item, f"{path}.{name}")


def _devices(text: str) -> list[str]:
    config = parse_device_config(text)
    if fault := config.fault or device_config(config.content).fault or read_chips(config.content).fault:
        raise ValueError(fault)
    return []


def _shards(text: str) -> list[str]:
    parsed = sharding.parse_file(text, sharding.Settings((), 1.0, follow_nodes=True))
    return parsed[1] if parsed else []


FILES: dict[str, Callable[[str], list[str]]] = {
    CONFIG_KEY: _devices,
    discovery.FILE: lambda text: discovery.parse_configuration(text, "default").faults,
    sharding.FILE: _shards,
    agent.CONFIG_MAP_KEY: lambda text: [*agent.read_config({agent.CONFIG_MAP_KEY: text}).warnings],
}
"""By name. Each gives what has no effect, and raises ValueError for a text that would not be used."""
