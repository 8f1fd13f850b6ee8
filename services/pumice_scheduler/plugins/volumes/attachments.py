"""What the volumes that a node has already rule out: one too many of a driver, or a second writer of a disk."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pumice_scheduler.engine.jobs import Task
from pumice_scheduler.engine.node_labels import everywhere
from pumice_scheduler.engine.nodes import Column, Mask, Node, NodeView
from pumice_scheduler.engine.obstruction import Rank, cheapest
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.storage.claims import Claim
from pumice_scheduler.engine.storage.ledger import Storage
from pumice_scheduler.engine.storage.uses import Disk
from pumice_scheduler.plugins.volumes.supply import Offer

_UNLIMITED = 2**31


def over_attach_limit(
    storage: Storage, claims: Sequence[Claim], offers: Sequence[Offer], nodes: NodeView
) -> Iterator[Refusal]:
    for driver, count in _new_attachments(storage, claims, offers, nodes).items():
        refused = count > np.maximum(_free_slots(storage, driver, nodes), 0)
        yield Refusal(f"node(s) exceed max volume count ({driver})", refused, True, Change.VOLUMES)


def users_to_detach(
    storage: Storage,
    claims: Sequence[Claim],
    offers: Sequence[Offer],
    nodes: NodeView,
    node: Node,
    rank: Rank,
    gone: Collection[Task],
) -> list[Task] | None:
    """The pods that must go beside `gone`, for the node to stay within its limits. None if they cannot."""
    users: dict[Claim, list[Task]] = {}
    for task in node.tasks:
        for key, _ in task.shape.volumes.claims if task.shape.volumes else ():
            users.setdefault(storage.claims.by_key[key], []).append(task)
    chosen: list[Task] = []

    def staying(claim: Claim) -> list[Task]:
        return [task for task in users[claim] if task not in gone and task not in chosen]

    def cost(claim: Claim) -> object:
        ranks: list[Any] = [rank(task) for task in staying(claim)]
        return None if None in ranks else (len(ranks), sorted(ranks))

    for driver, count in _new_attachments(storage, claims, offers, nodes).items():
        others = [claim for claim in users if claim.driver == driver and claim not in claims]
        for _ in range(count[node.row] - _free_slots(storage, driver, nodes)[node.row] if count[node.row] else 0):
            if not (found := cheapest(others, 1, cost)):
                return None
            chosen += staying(found[0])
            others.remove(found[0])
    return chosen


def disk_rivals(disks: Sequence[Disk], node: Node) -> Iterator[Task]:
    for task in node.tasks:
        held = task.shape.volumes.disks if task.shape.volumes else ()
        if any(a.identity == b.identity and not (a.read_only and b.read_only) for a in held for b in disks):
            yield task


def disk_conflicts(storage: Storage, disks: Sequence[Disk], nodes: NodeView) -> Refusal:
    refused = np.zeros(len(nodes), np.bool_)
    for disk in disks:
        users = storage.claims.disks.get(disk.identity, ())
        refused[_rows(node for node, read_only in users if not (read_only and disk.read_only))] = True
    return Refusal("node(s) had no available disk", refused, resolvable=True)


def _new_attachments(
    storage: Storage, claims: Sequence[Claim], offers: Sequence[Offer], nodes: NodeView
) -> dict[str, Column]:
    """By driver. A volume counts once on a node, however many pods use it there."""
    offer_for = {offer.claim.key: offer for offer in offers}
    new: dict[str, Column] = {}
    for claim in claims:
        for driver, where in _drivers(claim, offer_for.get(claim.key), nodes):
            if storage.limited_nodes[driver] and driver not in storage.settings.ignored_provisioners:
                where[_rows(claim.nodes)] = False
                new[driver] = new.get(driver, 0) + where.astype(np.int64)
    return new


def _drivers(claim: Claim, offer: Offer | None, nodes: NodeView) -> list[tuple[str, Mask]]:
    """While a claim's choice is open, its driver depends on the node."""
    return [(claim.driver, ~offer.has_free_volume), *offer.drivers()] if offer else [(claim.driver, everywhere(nodes))]


def _free_slots(storage: Storage, driver: str, nodes: NodeView) -> Column:
    def of_node(node: Node) -> int:
        csi_node = storage.csi_nodes.get(node.name)
        limit = csi_node.limits.get(driver, _UNLIMITED) if csi_node else _UNLIMITED
        return limit - storage.claims.attached[node, driver]

    return nodes.tracked((_free_slots, driver), of_node)


def _rows(nodes: Iterable[Node]) -> list[int]:
    return [node.row for node in nodes if node.row >= 0]
