"""Keeps a pod within reach of its volumes, and chooses volumes for the claims that wait for their first consumer."""

from collections.abc import Iterator, Sequence

from pumice_scheduler.engine.decisions import VolumeChoice
from pumice_scheduler.engine.node_labels import labelled, matching_terms, named
from pumice_scheduler.engine.nodes import Mask, Node, NodeView
from pumice_scheduler.engine.plugin import Refusal
from pumice_scheduler.engine.reasons import Change
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.storage.claims import Claim
from pumice_scheduler.engine.storage.inputs import ClaimInfo
from pumice_scheduler.plugins.volumes.supply import Offer, Supply

_FOR_MANY_NODES = frozenset(("ReadWriteMany", "ReadOnlyMany"))
_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_CAPACITY = "node(s) did not have enough free storage"


class Binding:
    """The first pod that is placed makes a claim's choice, and every other pod with that claim follows it."""

    def __init__(self, state: State, timeout: float) -> None:
        self._nodes, self._storage, self._timeout = state.nodes, state.storage, timeout
        self._supply = Supply(state.storage)

    def offers(self, claims: Sequence[Claim], nodes: NodeView) -> list[Offer]:
        """For those of a pod's claims whose choice is open."""
        return list(self._supply.offers(self._sort_out(claims)[1], nodes))

    def filter(self, claims: Sequence[Claim], offers: Sequence[Offer], nodes: NodeView) -> Iterator[Refusal]:
        volumes = self._storage.volumes
        for claim in claims:
            if claim.info and claim.info.bound and (volume := volumes.get(claim.info.volume)):
                yield Refusal(_about(claim.info, _OUT_OF_REACH), ~matching_terms(nodes, volume.reach))
        # A choice that is only held goes when its pods leave, and might be made otherwise the next time.
        for info, choice in self._sort_out(claims)[0]:
            if choice.volume:
                reason, allowed = _about(info, _OUT_OF_REACH), matching_terms(nodes, volumes[choice.volume].reach)
            else:
                # A node that was chosen only on trial would mean nothing to the reader.
                node = f"its selected node {choice.node}" if info.selected_node else "the node chosen for its first pod"
                reason = f'{_NO_VOLUME} (claim "{info.key.name}" goes with {node})'
                allowed = self._sharing_new_volume(info, choice.node, nodes)
            yield Refusal(reason, ~allowed, also_ends_on=Change.VOLUMES | Change.ROOM)
        ends_on = Change.VOLUMES | Change.ROOM if self._storage.claims.chosen_volumes else Change.VOLUMES
        for offer in offers:
            for reason, allowed in ((_NO_VOLUME, offer.provisions), (_NO_CAPACITY, offer.has_capacity)):
                yield Refusal(_about(offer.claim, reason), ~(offer.has_free_volume | allowed), also_ends_on=ends_on)

    def has_to_choose(self, claims: Sequence[Claim]) -> bool:
        return bool(self._sort_out(claims)[1])

    def choose(self, claims: Sequence[Claim], node: Node) -> list[VolumeChoice]:
        """For a node that has passed the filter."""
        made, undecided = self._sort_out(claims)
        choices = [choice for _, choice in made]
        for offer in self._supply.offers(undecided, self._nodes.view()) if undecided else ():
            volume = offer.volume_at(node.row)
            choices.append(self._choice(offer.claim, volume=volume, node="" if volume else node.name))
        return choices

    def _sort_out(self, claims: Sequence[Claim]) -> tuple[list[tuple[ClaimInfo, VolumeChoice]], list[ClaimInfo]]:
        """Of the claims that wait for a consumer, those whose choice has been made, and the others."""
        made, undecided = [], []
        for claim in claims:
            if (info := claim.info) and self._waits_for_consumer(info):
                if choice := self._recorded_choice(info) or claim.choice:
                    made.append((info, choice))
                else:
                    undecided.append(info)
        return made, undecided

    def _waits_for_consumer(self, claim: ClaimInfo) -> bool:
        storage_class = self._storage.classes.get(claim.traits.storage_class)
        return not claim.volume and storage_class is not None and storage_class.waits_for_consumer

    def _recorded_choice(self, claim: ClaimInfo) -> VolumeChoice | None:
        """One that is on the API objects, be it ours from before a restart or somebody else's."""
        if volume := self._storage.volume_set_aside_for(claim):
            return self._choice(claim, volume=volume.name)
        return self._choice(claim, node=claim.selected_node) if claim.selected_node else None

    def _choice(self, claim: ClaimInfo, *, volume: str = "", node: str = "") -> VolumeChoice:
        return VolumeChoice(claim.key, claim.uid, volume, node, self._timeout)

    def _sharing_new_volume(self, claim: ClaimInfo, selected: str, nodes: NodeView) -> Mask:
        """Where a volume that is being provisioned for the selected node is expected to be usable.

        Kubernetes allows only that node until the volume exists. A gang that needs several would then never start,
        since nothing is provisioned before the whole gang is placed.
        """
        only_there, node = named(nodes, selected), self._nodes.by_name.get(selected)
        if claim.traits.access_modes.isdisjoint(_FOR_MANY_NODES) or not (node and node.info):
            return only_there
        storage_class, csi_node = (
            self._storage.classes[claim.traits.storage_class],
            self._storage.csi_nodes.get(selected),
        )
        allowed = matching_terms(nodes, storage_class.reach)
        for key in csi_node.topology_keys.get(storage_class.driver, ()) if csi_node else ():
            if key in node.info.labels:
                allowed &= labelled(nodes, key, (node.info.labels[key],))
        return allowed | only_there


def _about(claim: ClaimInfo, reason: str) -> str:
    return f'{reason} (claim "{claim.key.name}")'
