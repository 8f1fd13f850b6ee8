"""What somebody could read of a cluster at one moment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pumice.api.keys import ROOT_QUEUE
from pumice.api.kinds import QUEUE, Kind
from pumice.api.objects import JsonObject, Key
from pumice_scheduler.shell.profile import Profile, shown_profile


@dataclass(frozen=True)
class Snapshot:
    """The objects are redacted, have their `apiVersion` and `kind`, and must not be changed."""

    taken: float
    objects: Mapping[Kind, Mapping[Key, JsonObject]]
    gaps: Mapping[Kind, str] = field(default_factory=dict)
    """Why a kind could not be read in the whole cluster. `objects` may still hold what one namespace has of it."""

    def of(self, kind: Kind) -> Collection[JsonObject]:
        return self.objects.get(kind, {}).values()

    def get(self, kind: Kind, key: Key) -> JsonObject | None:
        return self.objects.get(kind, {}).get(key)

    def profile(self, scheduler_name: str | None = None) -> Profile | None:
        root = self.get(QUEUE, Key("", ROOT_QUEUE))
        return shown_profile(root, scheduler_name) if root else None
