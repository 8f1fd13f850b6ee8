"""The Commands that are aimed at one kind of object."""

from contextlib import suppress

from pumice.api.kinds import COMMAND, Kind
from pumice.api.objects import Key
from pumice.kube.errors import Conflict, NotFound
from pumice.kube.events import Subject
from pumice.kube.informer import Informer
from pumice.runtime.controller import Controller
from pumice.runtime.manager import Manager
from pumice_controllers.views import CommandView


class CommandInbox:
    """A Command is deleted only after it has been carried out, so a crash does not lose it."""

    def __init__(
        self, controller: Controller, manager: Manager, kind: Kind, cache: Informer[CommandView] | None
    ) -> None:
        """Without a `cache`, Commands are switched off and the inbox stays empty."""
        self._client, self._events, self._kind = manager.client, manager.events, kind
        self._cache = cache
        self._by_target = cache.index(self._targets) if cache else None
        if cache:
            controller.watch(cache, self._targets, required=False)

    @property
    def readable(self) -> bool:
        return self._cache is not None and self._cache.available

    def waiting(self, target: Key) -> list[CommandView]:
        """Oldest first. None from a cache that is not trusted: another leader may have carried those out long ago."""
        commands = self._by_target[target] if self._by_target and self.readable else ()
        return sorted(commands, key=lambda command: command.order)

    async def remove(self, command: CommandView) -> None:
        with suppress(NotFound, Conflict):
            await self._client.delete(COMMAND, command.key, uid=command.uid)

    async def drop_if_aimless(self, target: Key) -> None:
        """For a target that the cache lacks. It may only be too new, so the API server is asked."""
        commands = self.waiting(target)
        try:
            if commands:
                await self._client.get(self._kind, target)
        except NotFound:
            for command in commands:
                await self.remove(command)
                message = f"{command.action} was not carried out: {self._kind.kind} {target} does not exist"
                self._events.warning(Subject(COMMAND, command.key, command.uid), "TargetNotFound", message)

    def _targets(self, command: CommandView) -> list[Key]:
        return [command.target] if command.target_kind == self._kind else []
