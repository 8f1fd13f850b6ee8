"""Follows the configuration file. A version that cannot be used leaves the last good one in force."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import structlog

from pumice.runtime.component import Component, Fault
from pumice.runtime.errors import StartupError
from pumice_scheduler.engine.arguments import ConfigurationError
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.configuration import DEFAULT, MAX_BYTES, parse_configuration
from pumice_scheduler.engine.state import State

log = structlog.get_logger()

# Reading the file works however it is replaced, whereas the kubelet's swap of symlinks defeats a watch on it.
_POLL_SECONDS = 0.5


class ConfigurationFile(Component):
    leader_only = False
    kind = "reader"

    def __init__(self, path: Path | None, *, required: bool) -> None:
        """With `required` there is no default to fall back on, and a bad file ends the process."""
        super().__init__("configuration")
        if required and path is None:
            raise StartupError("--disable-default-scheduler-config needs --scheduler-conf")
        self.current = parse_configuration(DEFAULT)
        self.on_change: Callable[[], None] = lambda: None
        self._path, self._required = path, required
        self._error: str | None = None
        self._remarks: list[str] = []
        self._content = self._read()
        self._load()

    def faults(self) -> list[Fault]:
        faults = [Fault(f"{self._path}: {remark}", "remove or correct it") for remark in self._remarks]
        if self._error:
            hint = "correct the file; meanwhile the last good configuration, or else the default, is in force"
            faults.append(Fault(f"{self._path} is not used: {self._error}", hint))
        return faults

    async def run(self) -> None:
        previous = self._content
        while self._path:
            await asyncio.sleep(_POLL_SECONDS)
            content = self._read()
            # Two equal reads in a row, since half of a file that is being written can be valid.
            if content == previous != self._content:
                self._content = content
                self._load()
            previous = content

    def _read(self) -> bytes | str:
        """The content, or why there is none."""
        if self._path is None:
            return DEFAULT
        try:
            with self._path.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            return f"cannot read it: {error.strerror}"

    def _load(self) -> None:
        try:
            if isinstance(self._content, str):
                raise ConfigurationError(self._content)
            configuration = parse_configuration(self._content)
            self._remarks = assemble(configuration, State()).remarks
        except ConfigurationError as error:
            if self._required:
                raise StartupError(f"{self._path}: {error}") from None
            self._error = str(error)
            log.error("configuration not used", file=str(self._path), error=self._error)
            return
        self.current, self._error = configuration, None
        log.info("configuration loaded", actions=",".join(entry.name for entry in configuration.actions))
        for remark in self._remarks:
            log.warning("part of the configuration has no effect", remark=remark)
        self.on_change()
