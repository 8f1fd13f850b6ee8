"""What placement needs to know of a pod's claims, and what keeps them from being allocated anywhere."""

from dataclasses import dataclass

from pumice.api.objects import Key
from pumice_scheduler.engine.facts.catalog import Catalog
from pumice_scheduler.engine.facts.dra import DeviceClassInfo, ResourceClaimInfo, SliceInfo
from pumice_scheduler.engine.facts.dra_claims import ClaimSpec
from pumice_scheduler.engine.inputs import PodInfo
from pumice_scheduler.engine.reasons import Change, Code, Wait
from pumice_scheduler.engine.shapes import Spanning
from pumice_scheduler.plugins.dra.selectors import selector_fault


@dataclass(frozen=True, slots=True)
class Demand(Spanning):
    """Equal for pods whose own claims come from the same templates, so that they share a shape."""

    own: tuple[ClaimSpec, ...]
    named: tuple[Key, ...]
    """The claims that other pods may share, and those that have devices already."""

    @classmethod
    def of(cls, pod: PodInfo, claims: list[ResourceClaimInfo]) -> "Demand":
        own = [each for each in claims if not each.allocation and (each.owner == pod.uid or not each.uid)]
        return cls(tuple(each.spec for each in own), tuple(each.key for each in claims if each not in own))


def unreadable(catalog: Catalog) -> Wait | None:
    for fact in (ResourceClaimInfo, SliceInfo, DeviceClassInfo):
        if not catalog[fact].readable:
            message = f"the scheduler cannot read {fact.kind.plural}, which the pod's claims need; its /readyz says why"
            return Wait(message, Code.SCHEDULER_ERROR, Change.NODES)
    return None


def spec_wait(catalog: Catalog, spec: ClaimSpec, subject: str, devices: int) -> Wait | None:
    if spec.fault:
        return Wait(f"{subject} cannot be allocated: {spec.fault}", Code.UNSUPPORTED)
    for ask in spec.asks:
        if not (device_class := catalog[DeviceClassInfo].of("").get(ask.device_class)):
            return Wait(f"{subject}, request {ask.name}: device class {ask.device_class} does not exist")
        owners = (f"device class {ask.device_class}", device_class.selectors), (f"request {ask.name}", ask.selectors)
        for owner, expressions in owners:
            for expression in expressions:
                if fault := selector_fault(expression, devices):
                    return Wait(f"{subject}: a CEL selector of {owner} is refused: {fault}", Code.UNSUPPORTED)
    return None
