"""Keeps a pod from taking the only devices that suit another pod of its gang, where it has a choice."""

from collections import defaultdict
from collections.abc import Callable

from pumice_scheduler.engine.facts.catalog import Catalog
from pumice_scheduler.engine.facts.dra_claims import Ask, ClaimSpec
from pumice_scheduler.engine.facts.dra_devices import DeviceId
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.plugins.dra.pod_claims import expected_claims
from pumice_scheduler.plugins.dra.pools import Matches

_MOST_ASKS = 16


def asks_of(catalog: Catalog, job: Job, is_sound: Callable[[ClaimSpec], bool]) -> list[Ask]:
    """The requests of its waiting pods."""
    claims = (claim for task in job.unplaced if task.info.claims for claim in expected_claims(catalog, task.info))
    specs = dict.fromkeys(claim.spec for claim in claims if not claim.allocation)
    return [ask for spec in filter(is_sound, specs) for ask in spec.asks][:_MOST_ASKS]


def sparing(matches: Callable[[Ask], Matches], others: list[Ask]) -> Callable[[Ask], Matches]:
    """The same matches, with those last that the other requests have the fewest substitutes for."""
    if not others:
        return matches
    wanted: defaultdict[DeviceId, float] = defaultdict(float)
    for options in (matches(ask).options for ask in others):
        for option in options:
            wanted[option.device.id] += 1 / len(options)

    def in_order(ask: Ask) -> Matches:
        options, remark = matches(ask)
        return Matches(sorted(options, key=lambda option: wanted[option.device.id]), remark)

    return in_order
