"""Follows the policy file. A version that cannot be used leaves the last good one in force."""

from pathlib import Path

import structlog

from pumice.runtime.component import Component, Fault
from pumice.runtime.errors import StartupError
from pumice.runtime.followed_file import FollowedFile
from pumice_controllers.config_file import FAULTS_SHOWN
from pumice_controllers.descheduler.policy import MAX_BYTES, Policy, parse_policy

log = structlog.get_logger()


class PolicyFile(Component):
    leader_only = False
    kind = "reader"

    def __init__(self, path: Path) -> None:
        super().__init__("policy")
        self._path, self._file = path, FollowedFile(path, MAX_BYTES)
        self._error: str | None = None
        try:
            self.current = self._read()
        except ValueError as error:
            raise StartupError(f"{path}: {error}") from None

    def faults(self) -> list[Fault]:
        faults = [
            Fault(f"{self._path}: {each}", "remove or correct it") for each in self.current.remarks[:FAULTS_SHOWN]
        ]
        if self._error:
            hint = "correct the file; meanwhile the last good policy is in force"
            faults.append(Fault(f"{self._path} is not used: {self._error}", hint))
        return faults

    async def run(self) -> None:
        async for _ in self._file.changes():
            try:
                self.current, self._error = self._read(), None
            except ValueError as error:
                self._error = str(error)
                log.error("policy not used", file=str(self._path), error=self._error)

    def _read(self) -> Policy:
        policy = parse_policy(self._file.content())
        log.info("policy loaded", profiles=",".join(profile.name for profile in policy.profiles))
        for remark in policy.remarks[:FAULTS_SHOWN]:
            log.warning("part of the policy has no effect", remark=remark)
        return policy
