"""What the shell offers to the parts of it that serve one plugin each."""

from argparse import Namespace
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pumice.runtime.manager import Manager
from pumice_scheduler.engine.grants import Grant
from pumice_scheduler.engine.inputs import Update
from pumice_scheduler.engine.messages import Errand
from pumice_scheduler.shell.caches import Caches
from pumice_scheduler.shell.configuration_file import ConfigurationFile
from pumice_scheduler.shell.grant_gate import Preparer


@dataclass(frozen=True)
class Port:
    manager: Manager
    options: Namespace
    caches: Caches
    configuration: ConfigurationFile
    tell: Callable[[Update], None]
    """Puts an update in the engine's inbox. Only a leader empties that."""
    on_takeover: list[Callable[[], None]]
    """Called once this replica leads and its caches are ready. What they tell is in the first cycle."""
    preludes: list[Callable[[], Awaitable[None]]]
    """Awaited after those, before the first cycle. Each must set itself a short limit."""
    errands: dict[type[Errand], Callable[[Any], None]]
    """Each is called on the event loop, and must not block."""
    preparers: dict[type[Grant], Preparer]
