"""What the agent follows: its own node, the pods on it, and the configuration."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

from pumice.api import kinds
from pumice.api.colocation_config_map import CONFIG_MAP_NAME
from pumice.api.colocation_merge import Layer
from pumice.api.objects import JsonObject, Key
from pumice.kube.informer import Informer
from pumice.kube.listwatch import Timing
from pumice.kube.store import Projection
from pumice.runtime.manager import Manager
from pumice_agent.options import Options
from pumice_agent.views import node_view, pod_view

T = TypeVar("T")

# Every node renews these watches, so they last longer than those of the other services.
_TIMING = Timing(watch_seconds=120)


class Caches:
    def __init__(self, manager: Manager, options: Options) -> None:
        def follow(kind: kinds.Kind, project: Projection[T], selector: str = "", namespace: str = "") -> Informer[T]:
            informer = Informer(
                manager.client, kind, project, field_selector=selector, namespace=namespace, timing=_TIMING
            )
            manager.health.informers.append(informer)
            return informer

        names = options.batch_names
        self.node_key, self.config_key = Key("", options.node), Key(options.namespace, CONFIG_MAP_NAME)
        self.node = follow(kinds.NODE, partial(node_view, batch_names=names), f"metadata.name={options.node}")
        self.pods = follow(kinds.POD, partial(pod_view, batch_names=names), f"spec.nodeName={options.node}")
        self.config_map = follow(kinds.CONFIG_MAP, _data, f"metadata.name={CONFIG_MAP_NAME}", options.namespace)
        self.layers = follow(kinds.COLOCATION_CONFIGURATION, _layer)
        self.required: list[Informer[Any]] = [self.node, self.pods, self.config_map]


def _data(raw: JsonObject) -> Mapping[str, str]:
    return raw.get("data") or {}


def _layer(raw: JsonObject) -> Layer | None:
    layer = Layer.of(raw)
    return layer if layer.values else None
