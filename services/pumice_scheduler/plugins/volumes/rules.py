"""All the volume rules together, each behind its switch."""

from collections.abc import Collection, Iterator

import numpy as np

from pumice.api.kinds import CSI_NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM
from pumice_scheduler.engine.arguments import Arguments, ConfigurationError
from pumice_scheduler.engine.decisions import VolumeChoice
from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.node_labels import named
from pumice_scheduler.engine.nodes import Node, NodeView, Scores
from pumice_scheduler.engine.obstruction import Rank
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change, Wait
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.storage.claims import Claim
from pumice_scheduler.engine.storage.uses import ClaimUse, VolumeUse
from pumice_scheduler.plugins.volumes.attachments import disk_conflicts, disk_rivals, over_attach_limit, users_to_detach
from pumice_scheduler.plugins.volumes.binding import Binding
from pumice_scheduler.plugins.volumes.usability import unreadable, unusable
from pumice_scheduler.plugins.volumes.zones import outside_zone

# Outweighs every usual preference. Ties go by name, so without it the same node would be tried for ever.
_GIVEN_UP_PENALTY = 100_000.0


class VolumeRules:
    """Only `wait` minds a claim that cannot be used, so that room can be held for a pod whose claim is yet to come."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        self._nodes, self._storage = state.nodes, state.storage
        self._binds = arguments.boolean("predicate.VolumeBindingEnable", True)
        self._checks_zones = arguments.boolean("predicate.VolumeZoneEnable", True)
        self._checks_limits = arguments.boolean("predicate.NodeVolumeLimitsEnable", True)
        if (timeout := arguments.integer("volumebinding.bindTimeoutSeconds", 600)) <= 0:
            raise ConfigurationError("predicates: volumebinding.bindTimeoutSeconds must be positive")
        self._binding = Binding(state, timeout)
        for name in ("weight", "shape"):
            arguments.no_effect(f"volumebinding.{name}", "nodes are not scored by their storage capacity")

    def wait(self, volumes: VolumeUse) -> Wait | None:
        return next(filter(None, map(self._claim_wait, volumes.claims)), None)

    def filter(self, volumes: VolumeUse, nodes: NodeView) -> Iterator[Refusal]:
        claims = self._claims(volumes)
        offers = self._binding.offers(claims, nodes) if self._binds else []
        if volumes.disks:
            yield disk_conflicts(self._storage, volumes.disks, nodes)
        if self._checks_limits:
            yield from over_attach_limit(self._storage, claims, offers, nodes)
        for claim in claims if self._checks_zones else ():
            volume = self._storage.volumes.get(claim.info.volume) if claim.info else None
            if volume and (outside := outside_zone(volume, nodes)) is not None:
                yield Refusal(f'node(s) had no available volume zone (claim "{claim.key.name}")', outside)
        if self._binds:
            yield from self._binding.filter(claims, offers, nodes)

    def rivals(self, volumes: VolumeUse, node: Node) -> Iterator[Task]:
        """The pods that have a disk of the pod on this node, or a ReadWriteOncePod claim of it anywhere."""
        yield from disk_rivals(volumes.disks, node) if volumes.disks else ()
        for claim in filter(_is_for_one_pod, self._claims(volumes)):
            for task in (task for other in claim.nodes for task in other.tasks):
                if task.shape.volumes and any(use.key == claim.key for use in task.shape.volumes.claims):
                    yield task

    def over_limit(self, volumes: VolumeUse, node: Node, rank: Rank, gone: Collection[Task]) -> list[Task] | None:
        if not (self._checks_limits and self._storage.limited_nodes.total()):
            return []
        claims, nodes = self._claims(volumes), self._nodes.view()
        offers = self._binding.offers(claims, nodes) if self._binds else []
        return users_to_detach(self._storage, claims, offers, nodes, node, rank, gone)

    def twins_interfere(self, volumes: VolumeUse) -> bool:
        return bool(volumes.disks) or (self._binds and self._binding.has_to_choose(self._claims(volumes)))

    def score(self, volumes: VolumeUse, nodes: NodeView) -> Scores | None:
        """Nodes for which a provisioner has given up come last, in turn."""
        failures = [
            times * named(nodes, node) for claim in self._claims(volumes) for node, times in claim.given_up_on.items()
        ]
        return -_GIVEN_UP_PENALTY * np.sum(failures, axis=0) if failures else None

    def choose(self, volumes: VolumeUse, node: Node) -> list[VolumeChoice]:
        return self._binding.choose(self._claims(volumes), node) if self._binds else []

    def _claims(self, volumes: VolumeUse) -> list[Claim]:
        known = self._storage.claims.by_key
        return [known[key] for key, _ in volumes.claims if key in known]

    def _claim_wait(self, use: ClaimUse) -> Wait | None:
        storage, claim = self._storage, self._storage.claims.by_key[use.key]
        looks_at_volumes = self._binds or self._checks_zones or self._checks_limits
        if looks_at_volumes and (wait := unreadable(storage, use, PERSISTENT_VOLUME_CLAIM, PERSISTENT_VOLUME)):
            return wait
        if self._binds and (wait := unusable(storage, use, claim.info)):
            return wait
        if claim.nodes and _is_for_one_pod(claim):
            message = f'persistentvolumeclaim "{use.key.name}" is ReadWriteOncePod, and another pod uses it'
            return Wait(message, ends_on=Change.ROOM)
        may_be_counted = claim.driver or (claim.info and not claim.info.bound)
        return unreadable(storage, use, CSI_NODE) if self._checks_limits and may_be_counted else None


def _is_for_one_pod(claim: Claim) -> bool:
    return claim.info is not None and "ReadWriteOncePod" in claim.info.traits.access_modes
