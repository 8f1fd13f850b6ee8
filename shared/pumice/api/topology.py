"""How close together on the network the pods of a job, group or partition have to be."""

from typing import Annotated

from pydantic import Field

from pumice.api.fields import Count, Name, Schema
from pumice.api.meta import Model


class NetworkTopology(Model):
    mode: Annotated[str, Schema(enum=["hard", "soft"], default="hard")] = Field(
        "hard", description="Whether the limit is a demand (hard) or a preference (soft)."
    )
    highest_tier_allowed: Count | None = Field(None, description="The highest HyperNode tier that the pods may span.")
    highest_tier_name: Name = Field("", description="The same limit by a tierName. Excludes highestTierAllowed.")
