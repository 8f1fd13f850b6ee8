"""Why a pod cannot use a claim on any node. The ledger wakes its job when the claim, its volume or a class changes."""

from pumice.api.kinds import CSI_DRIVER, CSI_STORAGE_CAPACITY, STORAGE_CLASS, Kind
from pumice_scheduler.engine.reasons import Code, Wait
from pumice_scheduler.engine.storage.inputs import ClaimInfo
from pumice_scheduler.engine.storage.ledger import Storage
from pumice_scheduler.engine.storage.uses import ClaimUse


def unreadable(storage: Storage, use: ClaimUse, *kinds: Kind) -> Wait | None:
    for kind in kinds if storage.settings.unreadable else ():
        if kind in storage.settings.unreadable:
            message = f'the scheduler cannot read {kind.resource}, which claim "{use.key.name}" needs'
            return Wait(f"{message}; its /readyz says why", Code.SCHEDULER_ERROR)
    return None


def unusable(storage: Storage, use: ClaimUse, claim: ClaimInfo | None) -> Wait | None:
    """The words are Kubernetes' own, since people search for them."""
    name = f'persistentvolumeclaim "{use.key.name}"'
    if claim is None:
        return Wait(
            f"waiting for ephemeral volume controller to create the {name}" if use.owner else f"{name} not found"
        )
    if claim.deleting:
        return Wait(f"{name} is being deleted")
    if use.owner and use.owner != claim.controller:
        return Wait(f"{name} was not created for this pod (pod is not owner)")
    if claim.lost:
        return Wait(f'{name} bound to non-existent persistentvolume "{claim.volume}"')
    if claim.bound and claim.volume not in storage.volumes:
        return Wait(
            f'node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s) (claim "{use.key.name}")'
        )
    return None if claim.bound else unreadable(storage, use, STORAGE_CLASS) or _unbindable(storage, use, claim)


def _unbindable(storage: Storage, use: ClaimUse, claim: ClaimInfo) -> Wait | None:
    class_name = claim.traits.storage_class
    if claim.volume:
        cause = f'waits to be bound to persistentvolume "{claim.volume}"'
    elif not class_name:
        cause = "has no storage class, and no volume has been bound to it"
    elif not (storage_class := storage.classes.get(class_name)):
        cause = f'names storage class "{class_name}", which does not exist'
    elif not storage_class.waits_for_consumer:
        cause = f'waits for a volume of storage class "{class_name}"'
    else:
        needs_capacity = storage.settings.checks_capacity and storage_class.provisioner
        return unreadable(storage, use, CSI_DRIVER, CSI_STORAGE_CAPACITY) if needs_capacity else None
    return Wait(f'pod has unbound immediate PersistentVolumeClaims: "{use.key.name}" {cause}')
