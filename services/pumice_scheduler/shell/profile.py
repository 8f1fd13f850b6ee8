"""How a scheduler is set up. The leader shows this on the root Queue, so that tools can decide as it does."""

from dataclasses import dataclass, field

from pumice.api.keys import DEFAULT_QUEUE, DEFAULT_SCHEDULER_NAME
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.configuration import DEFAULT
from pumice_scheduler.engine.promises import GateSettings
from pumice_scheduler.engine.storage.inputs import StorageSettings
from pumice_scheduler.shell.caches import Scope


@dataclass(frozen=True)
class Profile:
    configuration: bytes = DEFAULT
    scope: Scope = field(default_factory=lambda: Scope((DEFAULT_SCHEDULER_NAME,), DEFAULT_QUEUE, ()))
    priorities: bool = True
    gates: GateSettings | None = None
    storage: StorageSettings = field(default_factory=StorageSettings)


def shown_profile(root: JsonObject, scheduler_name: str | None = None) -> Profile | None:
    """What the root Queue says of the scheduler of that name; without a name, of `volcano` or else the first."""
    return None
