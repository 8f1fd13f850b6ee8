"""ResourceQuotas."""

from dataclasses import dataclass
from typing import ClassVar, Self

from pumice.api.kinds import RESOURCE_QUOTA, Kind
from pumice.api.objects import JsonObject
from pumice.api.resources import Amounts, parse_resources
from pumice_scheduler.engine.facts.catalog import Fact, key_of
from pumice_scheduler.engine.reasons import Change


@dataclass(frozen=True, slots=True)
class QuotaInfo(Fact):
    kind: ClassVar[Kind] = RESOURCE_QUOTA
    news: ClassVar[Change] = Change.QUOTAS
    hard: Amounts
    used: Amounts

    @classmethod
    def of(cls, raw: JsonObject) -> Self:
        """A new quota has no status until Kubernetes has counted. Its spec binds meanwhile."""
        status, spec = raw.get("status") or {}, raw.get("spec") or {}
        hard = status.get("hard") or spec.get("hard")
        return cls(key_of(raw), parse_resources(hard), parse_resources(status.get("used")))


FACTS: tuple[type[Fact], ...] = (QuotaInfo,)
