"""Finds the ResourceClaims of a pod."""

from pumice.api.objects import Key
from pumice_scheduler.engine.facts.catalog import Catalog
from pumice_scheduler.engine.facts.dra import ClaimTemplateInfo, ResourceClaimInfo
from pumice_scheduler.engine.inputs import PodClaim, PodInfo
from pumice_scheduler.engine.reasons import Change, Wait


def claim_keys(pod: PodInfo) -> list[Key]:
    return list(dict.fromkeys(Key(pod.key.namespace, each.claim) for each in pod.claims if each.claim))


def find_claim(catalog: Catalog, key: Key) -> ResourceClaimInfo | None:
    return catalog[ResourceClaimInfo].of(key.namespace).get(key.name)


def claims_to_place(catalog: Catalog, pod: PodInfo) -> list[ResourceClaimInfo] | Wait:
    """For a pod that has had a node, they are those that its replacement will get."""
    claims: dict[Key, ResourceClaimInfo] = {}
    for entry in pod.claims:
        if entry.claim is None:
            continue
        claim = _from_template(catalog, pod, entry) if pod.node and entry.template else _existing(catalog, pod, entry)
        if isinstance(claim, Wait):
            return claim
        claims[claim.key] = claim
    return list(claims.values())


def expected_claims(catalog: Catalog, pod: PodInfo) -> list[ResourceClaimInfo]:
    """Those that exist, and those that are about to be made from a template."""
    claims = (
        find_claim(catalog, Key(pod.key.namespace, entry.claim)) or _from_template(catalog, pod, entry)
        for entry in pod.claims
        if entry.claim is not None
    )
    return [each for each in claims if not isinstance(each, Wait)]


def _existing(catalog: Catalog, pod: PodInfo, entry: PodClaim) -> ResourceClaimInfo | Wait:
    claim = find_claim(catalog, Key(pod.key.namespace, entry.claim or ""))
    if claim is None:
        if not entry.template:
            return Wait(f'resourceclaim "{entry.claim}" not found')
        if not entry.claim and entry.template not in catalog[ClaimTemplateInfo].of(pod.key.namespace):
            return _no_template(entry)
        # It usually comes within moments. A wait with nothing to end it would cost the job its hold on quota.
        message = f'waiting for kube-controller-manager to make a resourceclaim from template "{entry.template}"'
        return Wait(message, ends_on=Change.NODES)
    if claim.deleting:
        return Wait(f'resourceclaim "{claim.key.name}" is being deleted')
    if entry.template and claim.owner != pod.uid:
        return Wait(f'resourceclaim "{claim.key.name}" was not created for this pod')
    return claim


def _from_template(catalog: Catalog, pod: PodInfo, entry: PodClaim) -> ResourceClaimInfo | Wait:
    if not (template := catalog[ClaimTemplateInfo].of(pod.key.namespace).get(entry.template)):
        return _no_template(entry)
    return ResourceClaimInfo(Key(pod.key.namespace, f"{pod.uid}/{entry.name}"), "", template.spec)


def _no_template(entry: PodClaim) -> Wait:
    return Wait(f'resourceclaimtemplate "{entry.template}" not found')
