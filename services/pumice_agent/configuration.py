"""The node's settings: the ConfigMap, made if it is missing, and merged with the other layers."""

from contextlib import suppress

import structlog

from pumice.api import kinds
from pumice.api.colocation_blocks import Blocks
from pumice.api.colocation_config_map import CONFIG_MAP_KEY, AgentConfig, ConfigError, default_config_text, read_config
from pumice.api.colocation_merge import merge
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.errors import AlreadyExists, KubeError
from pumice.runtime.component import Fault
from pumice.runtime.controller import Controller, Result
from pumice_agent.caches import Caches
from pumice_agent.views import NodeView

log = structlog.get_logger()


class Configuration:
    """A ConfigMap that is invalid, or gone for the moment, leaves the last good one in force."""

    def __init__(self, caches: Caches, namespaces: frozenset[str]) -> None:
        self.settings: Blocks | None = None
        """None until there has been a good one."""
        self.asks_for_interference = False
        """Whether a layer says so. By default it is watched only where the node can."""
        self.fault = ""
        self.warnings: tuple[str, ...] = ()
        self._caches, self._namespaces = caches, namespaces
        self._good: AgentConfig | None = None
        self._inputs: object = None

    def refresh(self, node: NodeView) -> None:
        data, layers = self._caches.config_map.get(self._caches.config_key), list(self._caches.layers.values())
        if (inputs := (data, layers, node.labels, node.annotations)) == self._inputs:
            return
        self._inputs, fault = inputs, ""
        try:
            candidates = [self._good or AgentConfig()] if data is None else [read_config(data), self._good]
        except ConfigError as error:
            candidates, fault = [self._good], str(error)
        for config in filter(None, candidates):
            merged = merge(config, layers, self._namespaces, node.labels, node.annotations)
            fault = fault or merged.fault
            if merged.settings:
                self._good, self.settings = config, merged.settings
                self.asks_for_interference = ("interferenceConfig", "enable") in merged.origins
                left_out = (f"ColocationConfiguration {key} is left out: {why}" for key, why in merged.rejected.items())
                self.warnings = (*config.warnings, *merged.warnings, *left_out)
                break
        effect = "the last good one stays in force" if self.settings else "nothing is offered or changed meanwhile"
        self.fault = fault and f"the ConfigMap {self._caches.config_key} is invalid: {fault}; {effect}"


class ConfigMapMaker(Controller):
    def __init__(self, client: Client, caches: Caches) -> None:
        super().__init__("configuration-controller", self._make, core=False)
        self._client, self._caches = client, caches
        self._error = ""
        self.watch(caches.config_map)

    def resync(self) -> None:
        self.enqueue(self._caches.config_key)

    def faults(self) -> list[Fault]:
        return [Fault(self._error, "create it yourself, or grant the right to")] if self._error else []

    async def _make(self, key: Key) -> Result:
        self._error = ""
        if key not in self._caches.config_map:
            metadata = {"namespace": key.namespace, "name": key.name}
            body = {"metadata": metadata, "data": {CONFIG_MAP_KEY: default_config_text()}}
            try:
                with suppress(AlreadyExists):  # another node's agent was first
                    await self._client.create(kinds.CONFIG_MAP, body)
                    log.info("configuration created with the defaults")
            except KubeError as error:
                self._error = f"cannot create the ConfigMap {key}: {error}"
                raise
        return Result.done()
