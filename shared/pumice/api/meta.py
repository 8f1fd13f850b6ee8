"""The base of every model, and the metadata that all objects carry."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from pumice.api.fields import Required, Schema, Time
from pumice.api.objects import Key


class Model(BaseModel):
    """A read-only view of API JSON. It drops unknown fields, so an object is never written back whole from one."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        extra="ignore",
        # Validators are built on first use, so a service pays only for the kinds that it reads.
        defer_build=True,
    )


class OwnerReference(Model):
    api_version: Annotated[str, Required] = Field("", description="API version of the object.")
    kind: Annotated[str, Required] = Field("", description="Kind of the object.")
    name: Annotated[str, Required] = Field("", description="Name of the object.")
    uid: Annotated[str, Required] = Field("", description="UID of the object.")
    controller: bool = Field(False, description="Whether the object is the managing controller.")
    block_owner_deletion: bool = Field(False, description="Whether a foreground deletion of the object waits.")


class ObjectMeta(Model):
    """Has no resourceVersion or generation, so that two reads are equal unless something of meaning changed."""

    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class Resource(Model):
    """A whole API object."""

    metadata: ObjectMeta = Field(default_factory=ObjectMeta)

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)


class Condition(Model):
    type: Annotated[str, Required] = Field("", description="What the condition is about, in CamelCase.")
    status: Annotated[str, Required, Schema(enum=["True", "False", "Unknown"])] = Field(
        "Unknown", description="Whether the condition holds."
    )
    observed_generation: int = Field(0, description="The generation of the object that was examined.")
    last_transition_time: Time | None = Field(None, description="When the status last changed.")
    reason: str = Field("", description="The cause of the last change, in CamelCase.")
    message: str = Field("", description="The cause of the last change, for people.")


def controller_of(metadata: ObjectMeta) -> OwnerReference | None:
    """The one owner that manages the object, if it has one."""
    return next((owner for owner in metadata.owner_references if owner.controller), None)
