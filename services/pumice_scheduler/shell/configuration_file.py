"""Follows the configuration file. A version that cannot be used leaves the last good one in force."""

from collections.abc import Callable
from pathlib import Path

import structlog

from pumice.runtime.component import Component, Fault
from pumice.runtime.errors import StartupError
from pumice.runtime.followed_file import FollowedFile
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.configuration import DEFAULT, MAX_BYTES, parse_configuration
from pumice_scheduler.engine.state import State
from pumice_scheduler.shell.load_settings import polling_of

log = structlog.get_logger()


class ConfigurationFile(Component):
    leader_only = False
    kind = "reader"

    def __init__(self, path: Path | None, *, required: bool) -> None:
        """With `required` there is no default to fall back on, and a bad file ends the process."""
        super().__init__("configuration")
        if required and path is None:
            raise StartupError("--disable-default-scheduler-config needs --scheduler-conf")
        self.current = parse_configuration(DEFAULT)
        self.listeners: list[Callable[[], None]] = []
        self._path, self._required = path, required
        self._error: str | None = None
        self._remarks: list[str] = []
        self._file = FollowedFile(path, MAX_BYTES) if path else None
        self._load()

    def faults(self) -> list[Fault]:
        faults = [Fault(f"{self._path}: {remark}", "remove or correct it") for remark in self._remarks]
        if self._error:
            hint = "correct the file; meanwhile the last good configuration, or else the default, is in force"
            faults.append(Fault(f"{self._path} is not used: {self._error}", hint))
        return faults

    async def run(self) -> None:
        if self._file:
            async for _ in self._file.changes():
                self._load()

    def _load(self) -> None:
        try:
            configuration = parse_configuration(self._file.content() if self._file else DEFAULT)
            self._remarks = assemble(configuration, State()).remarks + polling_of(configuration)[1]
        except ValueError as error:
            if self._required:
                raise StartupError(f"{self._path}: {error}") from None
            self._error = str(error)
            log.error("configuration not used", file=str(self._path), error=self._error)
            return
        self.current, self._error = configuration, None
        log.info("configuration loaded", actions=",".join(entry.name for entry in configuration.actions))
        for remark in self._remarks:
            log.warning("part of the configuration has no effect", remark=remark)
        for listener in self.listeners:
            listener()
