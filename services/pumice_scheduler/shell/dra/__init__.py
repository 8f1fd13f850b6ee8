"""Carries out what the engine decides about ResourceClaims."""

from functools import partial

from pumice_scheduler.engine.facts.dra import ResourceClaimInfo
from pumice_scheduler.plugins.dra.grants import ClaimGrant, ClaimsOff, FreeClaim
from pumice_scheduler.shell.dra.claim_writer import ClaimWriter
from pumice_scheduler.shell.port import Port


def install(port: Port) -> None:
    if not port.options.feature_gates["DynamicResourceAllocation"]:
        # Each configuration has plugins of its own, which must hear it too.
        for moments in (port.on_takeover, port.configuration.listeners):
            moments.append(partial(port.tell, ClaimsOff()))
        return
    writer = ClaimWriter(port.manager.client, port.caches.facts[ResourceClaimInfo])
    port.preparers[ClaimGrant] = writer.reserving
    port.errands[FreeClaim] = writer.free_soon
