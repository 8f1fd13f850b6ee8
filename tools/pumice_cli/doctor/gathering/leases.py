"""Finds out whether a Lease's holder is alive. Its clock may differ from ours, so we wait for it to act."""

import asyncio
import time
from contextlib import suppress

from pumice.api.duration import parse_duration
from pumice.api.kinds import LEASE
from pumice.api.objects import Key
from pumice_cli.doctor.facts import Lease, Service, Unknown
from pumice_cli.doctor.gathering.reader import Reader

_USUAL_RETRY_SECONDS = 2.0
_RETRIES_AWAITED = 2.5
_LONGEST_WAIT_SECONDS = 10.0
_POLL_SECONDS = 0.25


async def observe(reader: Reader, key: Key, service: Service) -> Lease | Unknown | None:
    first = await reader.get(LEASE, key)
    if not isinstance(first, dict):
        return first
    holder = first.get("spec", {}).get("holderIdentity", "")
    if not holder and not service.replicas:  # with replicas, it may be changing hands
        return Lease("", renewed=False)
    if any(report.leadership.leading and report.leadership.identity == holder for report in service.reports):
        return Lease(holder, renewed=True)  # a replica that has missed its renewals stops saying that it leads
    patience = _RETRIES_AWAITED * _retry_seconds(service)
    deadline = time.monotonic() + min(patience, _LONGEST_WAIT_SECONDS)
    while time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        later = await reader.get(LEASE, key)
        if not isinstance(later, dict):
            return later
        holder = later.get("spec", {}).get("holderIdentity", "")
        if holder and later["spec"] != first.get("spec"):
            return Lease(holder, renewed=True)
    too_seldom = Unknown("it is renewed too seldom to wait for")
    return Lease(holder, renewed=too_seldom if patience > _LONGEST_WAIT_SECONDS else False)


def _retry_seconds(service: Service) -> float:
    if service.workload and (period := service.workload.flag("--leader-elect-retry-period")):
        with suppress(ValueError):
            return parse_duration(period)
    return _USUAL_RETRY_SECONDS
