"""Names a missing right before it is needed. The right to renew a certificate goes unused for months."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pumice.api import kinds
from pumice.api.objects import JsonObject, Key
from pumice.kube.client import Client
from pumice.kube.errors import KubeError
from pumice.runtime.component import Component, Fault

OWN_ACCESS_REVIEW = kinds.Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)

_RECHECK_SECONDS, _RECHECK_MISSING_SECONDS = 60.0, 2.0


class Need(NamedTuple):
    verb: str
    kind: kinds.Kind
    without_it: str
    key: Key = Key("", "")
    """An empty name or namespace stands for all."""

    def question(self) -> JsonObject:
        attributes = {"verb": self.verb, "group": self.kind.group, "resource": self.kind.plural, **self.key._asdict()}
        return {"metadata": {}, "spec": {"resourceAttributes": attributes}}

    def fault(self) -> Fault:
        resource = f"{self.kind.resource} {self.key.name}".strip()
        role = f"a Role of the namespace {self.key.namespace}" if self.key.namespace else "a ClusterRole"
        hint = f"grant this service's account {self.verb} on {resource}, in {role}"
        return Fault(f"no right to {self.verb} {resource} ({self.without_it})", hint)


class RightsCheck(Component):
    leader_only = False
    kind = "check"

    def __init__(self, client: Client, needs: Sequence[Need]) -> None:
        super().__init__("rights", core=False)
        self._client, self._needs = client, needs
        self._missing: list[Need] = []

    async def run(self) -> None:
        while True:
            pause = _RECHECK_MISSING_SECONDS
            with suppress(KubeError):
                self._missing = [need for need in self._needs if not await self._is_granted(need)]
                pause = pause if self._missing else _RECHECK_SECONDS
            await asyncio.sleep(pause)

    def faults(self) -> list[Fault]:
        return [need.fault() for need in self._missing]

    async def _is_granted(self, need: Need) -> bool:
        return bool((await self._client.create(OWN_ACCESS_REVIEW, need.question()))["status"]["allowed"])
