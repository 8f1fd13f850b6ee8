"""Words a choice of devices as a claim's `status.allocation`."""

from collections.abc import Mapping, Sequence
from uuid import NAMESPACE_URL, uuid5

from pumice.api.objects import JsonObject
from pumice.api.resources import format_amount
from pumice.api.selectors import Requirement
from pumice_scheduler.engine.facts.dra import DeviceClassInfo, ResourceClaimInfo
from pumice_scheduler.engine.facts.dra_claims import Allocation
from pumice_scheduler.plugins.dra.solver import Pick


def allocation_of(
    claim: ResourceClaimInfo, picks: Sequence[Pick], node: str, classes: Mapping[str, DeviceClassInfo]
) -> Allocation:
    devices: JsonObject = {"results": [_result(claim, pick) for pick in picks]}
    if config := _config(claim, picks, classes):
        devices["config"] = config
    term = _node_term(picks, node)
    return Allocation.of({"devices": devices} | ({"nodeSelector": {"nodeSelectorTerms": [term]}} if term else {}))


def _result(claim: ResourceClaimInfo, pick: Pick) -> JsonObject:
    (driver, pool), device = pick.option.device.id
    result: JsonObject = {"request": pick.ask.name, "driver": driver, "pool": pool, "device": device}
    if pick.ask.is_admin:
        result["adminAccess"] = True
    if pick.ask.tolerations:
        result["tolerations"] = pick.ask.written_tolerations
    if (share := pick.option.share) is not None:
        result["shareID"] = str(uuid5(NAMESPACE_URL, f"{claim.uid}/{pick.ask.name}/{driver}/{pool}/{device}"))
        result["consumedCapacity"] = {name: format_amount(name, amount) for name, amount in share}
    return result


def _config(
    claim: ResourceClaimInfo, picks: Sequence[Pick], classes: Mapping[str, DeviceClassInfo]
) -> list[JsonObject]:
    """The classes' comes first, so that the claim's overrides it. That of an alternative not chosen is left out."""
    asks = dict.fromkeys(pick.ask for pick in picks)
    config = [
        entry | {"source": "FromClass", "requests": [ask.name for ask in asks if ask.device_class == name]}
        for name in dict.fromkeys(ask.device_class for ask in asks)
        for entry in classes[name].config
    ]
    return config + [
        entry | {"source": "FromClaim"}
        for entry in claim.spec.config
        if not entry.get("requests") or any(ask.is_among(entry["requests"]) for ask in asks)
    ]


def _node_term(picks: Sequence[Pick], node: str) -> JsonObject:
    """The nodes that reach all the devices. Empty if all do."""
    devices = [pick.option.device for pick in picks]
    if any(each.reach.node or each.binds_to_node or len(each.reach.terms or ()) > 1 for each in devices):
        return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    terms = [term for device in devices for term in device.reach.terms or ()]
    parts = {
        "matchExpressions": dict.fromkeys(each for term in terms for each in term.match_expressions),
        "matchFields": dict.fromkeys(each for term in terms for each in term.match_fields),
    }
    return {name: list(map(_requirement, part)) for name, part in parts.items() if part}


def _requirement(requirement: Requirement) -> JsonObject:
    values = {"values": list(requirement.values)} if requirement.values else {}
    return {"key": requirement.key, "operator": requirement.operator, **values}
