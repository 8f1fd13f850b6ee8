"""Field types that the kinds share.

Their limits go into the CRDs, where the API server enforces them. The models do not check them, so that they
can read whatever an older or looser CRD has let in.
"""

from typing import Annotated, Any

from pumice.api.objects import JsonObject
from pumice.api.quantity import Quantity

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"


class Schema:
    """Marks a type, inside `Annotated`, with OpenAPI keywords for its CRD."""

    def __init__(self, keywords: JsonObject | None = None, /, **more: Any) -> None:
        self.keywords = (keywords or {}) | more


class Outline:
    """Marks raw JSON, inside `Annotated`, with a model of the part that its CRD spells out."""

    def __init__(self, model: type) -> None:
        self.model = model


class Required:
    """Marks a field, inside `Annotated`, that the CRD demands although the model can do without it."""


def no_effect(description: str) -> str:
    """The description of something that is stored for compatibility, but that nothing acts on."""
    return f"{description} Has no effect in this release of Pumice."


Int32 = Annotated[int, Schema(format="int32")]
Count = Annotated[Int32, Schema(minimum=0)]
PositiveCount = Annotated[Int32, Schema(minimum=1)]

Name = Annotated[str, Schema(maxLength=253)]
DnsLabel = Annotated[str, Schema(maxLength=63, pattern=f"^{DNS_LABEL}$")]
DnsSubdomain = Annotated[Name, Schema(pattern=f"^{DNS_SUBDOMAIN}$")]
Time = Annotated[str, Schema(format="date-time")]

ResourceList = dict[str, Quantity]
