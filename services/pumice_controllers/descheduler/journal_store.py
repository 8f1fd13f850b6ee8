"""Keeps the journal in a ConfigMap, where a restarted process or a new leader finds it."""

import structlog

from pumice.api.kinds import CONFIG_MAP
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import NotFound
from pumice_controllers.descheduler.journal import Journal

log = structlog.get_logger()

_KEY = "moves.json"


class JournalStore:
    def __init__(self, client: Client, config_map: Key) -> None:
        self._client, self._config_map = client, config_map
        self._stored: JsonObject | None = None

    async def load(self) -> Journal:
        try:
            self._stored = await self._client.get(CONFIG_MAP, self._config_map)
        except NotFound:
            self._stored = None
        text = ((self._stored or {}).get("data") or {}).get(_KEY)
        try:
            return Journal.decode(text) if text else Journal()
        except ValueError:
            log.warning("the record of earlier moves is garbled and begins anew", config_map=str(self._config_map))
            return Journal()

    async def save(self, journal: Journal) -> None:
        """Raises Conflict if somebody else has written since `load`."""
        data = {_KEY: journal.encode()}
        if self._stored is None:
            metadata = {"namespace": self._config_map.namespace, "name": self._config_map.name}
            self._stored = await self._client.create(CONFIG_MAP, {"metadata": metadata, "data": data})
        elif self._stored.get("data") != data:
            self._stored = await self._client.replace(CONFIG_MAP, self._stored | {"data": data})
