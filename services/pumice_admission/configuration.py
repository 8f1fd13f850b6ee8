"""Follows the file of --admission-conf. A version that cannot be used leaves the last good one in force."""

from pathlib import Path

import structlog

from pumice.runtime.component import Component, Fault
from pumice.runtime.followed_file import FollowedFile
from pumice_admission.rules.resource_groups import MAX_BYTES, Configuration, parse_configuration

log = structlog.get_logger()

_REMARKS_SHOWN = 20


class ConfigurationFile(Component):
    leader_only = False
    kind = "reader"

    def __init__(self, path: Path) -> None:
        super().__init__("configuration", core=False)
        self.current = Configuration()
        self._path = path
        self._error: str | None = None
        self._file = FollowedFile(path, MAX_BYTES)
        self._load()

    def faults(self) -> list[Fault]:
        remarks = self.current.remarks[:_REMARKS_SHOWN]
        faults = [Fault(f"{self._path}: {remark}", "remove or correct it") for remark in remarks]
        if self._error:
            hint = "correct the file; meanwhile the resource groups of its last good version, if any, are in force"
            faults.append(Fault(f"{self._path} is not used: {self._error}", hint))
        return faults

    async def run(self) -> None:
        async for _ in self._file.changes():
            self._load()

    def _load(self) -> None:
        try:
            self.current, self._error = parse_configuration(self._file.content()), None
        except ValueError as error:
            self._error = str(error)
            log.error("configuration not used", file=str(self._path), error=self._error)
            return
        log.info("configuration loaded", resource_groups=len(self.current.groups))
        for remark in self.current.remarks[:_REMARKS_SHOWN]:
            log.warning("part of the configuration has no effect", remark=remark)
