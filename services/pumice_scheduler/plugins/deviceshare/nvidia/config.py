"""The `nvidia` section of the device ConfigMap."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from pumice.api.objects import JsonObject
from pumice_scheduler.plugins.deviceshare.nvidia.mig import Geometries, InstanceKind

VGPU_NUMBER, VGPU_MEMORY, VGPU_CORES = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-cores"

_Amount = Annotated[int, Field(ge=0, lt=2**31)]


class _Entry(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class _Kind(_Entry):
    memory: _Amount = 0
    count: _Amount = 0


class _Group(_Entry):
    group: str = Field(pattern=r"^[^-,:;\[\]]+$")  # these would be misread in the pod's annotation
    geometries: list[_Kind] = []


class _Family(_Entry):
    models: list[str] = []
    allowed_geometries: list[_Group] = []


class _Section(_Entry):
    resource_count_name: str = ""
    resource_memory_name: str = ""
    resource_core_name: str = ""
    resource_memory_percentage_name: str = ""
    gpu_memory_factor: _Amount = 1
    known_mig_geometries: list[_Family] = []


@dataclass(frozen=True, eq=False)
class DeviceConfig:
    """The names of the pods' resources, and the MIG geometries by the models that they are for."""

    count: str = VGPU_NUMBER
    memory: str = VGPU_MEMORY
    cores: str = VGPU_CORES
    percentage: str = ""
    families: tuple[tuple[list[str], Geometries], ...] = ()
    fault: str = ""
    """Why the section was not used."""

    def geometries(self, card_type: str) -> Geometries | None:
        return next((each for models, each in self.families if any(model in card_type for model in models)), None)


BUILT_IN = DeviceConfig()


def device_config(content: JsonObject | None) -> DeviceConfig:
    """A resource that is not named keeps its usual name: with none, its pods would be bound without a card."""
    if not content or content.get("nvidia") is None:
        return BUILT_IN
    try:
        section = _Section.model_validate(content["nvidia"])
    except ValidationError as error:
        first = error.errors()[0]
        return DeviceConfig(fault=f"{'.'.join(map(str, ('nvidia', *first['loc'])))}: {first['msg']}")
    factor = max(1, section.gpu_memory_factor)
    return DeviceConfig(
        section.resource_count_name or VGPU_NUMBER,
        section.resource_memory_name or VGPU_MEMORY,
        section.resource_core_name or VGPU_CORES,
        section.resource_memory_percentage_name,
        tuple((family.models, _geometries(family, factor)) for family in section.known_mig_geometries),
    )


def _geometries(family: _Family, factor: int) -> Geometries:
    groups: dict[str, tuple[InstanceKind, ...]] = {}
    for each in family.allowed_geometries:
        groups.setdefault(each.group, tuple(InstanceKind(kind.memory, kind.count) for kind in each.geometries))
    return Geometries(groups, factor)
