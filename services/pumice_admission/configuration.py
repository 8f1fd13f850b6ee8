"""Follows the file of --admission-conf. A version that cannot be used leaves the last good one in force."""

import asyncio
from pathlib import Path

import structlog

from pumice.runtime.component import Component, Fault
from pumice_admission.rules.resource_groups import MAX_BYTES, Configuration, parse_configuration

log = structlog.get_logger()

# Reading the file works however it is replaced, whereas the kubelet's swap of symlinks defeats a watch on it.
_POLL_SECONDS = 0.5
_REMARKS_SHOWN = 20


class ConfigurationFile(Component):
    leader_only = False
    kind = "reader"

    def __init__(self, path: Path) -> None:
        super().__init__("configuration", core=False)
        self.current = Configuration()
        self._path = path
        self._error: str | None = None
        self._content = self._read()
        self._load()

    def faults(self) -> list[Fault]:
        remarks = self.current.remarks[:_REMARKS_SHOWN]
        faults = [Fault(f"{self._path}: {remark}", "remove or correct it") for remark in remarks]
        if self._error:
            hint = "correct the file; meanwhile the resource groups of its last good version, if any, are in force"
            faults.append(Fault(f"{self._path} is not used: {self._error}", hint))
        return faults

    async def run(self) -> None:
        previous = self._content
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            content = self._read()
            # Two equal reads in a row, since half of a file that is being written can be valid.
            if content == previous != self._content:
                self._content = content
                self._load()
            previous = content

    def _read(self) -> bytes | str:
        """The content, or why there is none."""
        try:
            with self._path.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            return f"cannot read it: {error.strerror}"

    def _load(self) -> None:
        try:
            if isinstance(self._content, str):
                raise ValueError(self._content)
            self.current, self._error = parse_configuration(self._content), None
        except ValueError as error:
            self._error = str(error)
            log.error("configuration not used", file=str(self._path), error=self._error)
            return
        log.info("configuration loaded", resource_groups=len(self.current.groups))
        for remark in self.current.remarks[:_REMARKS_SHOWN]:
            log.warning("part of the configuration has no effect", remark=remark)
