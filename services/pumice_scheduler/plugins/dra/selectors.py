"""Compiles each expression once, and loads the CEL library only for a cluster that has one."""

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pumice_scheduler.plugins.dra.cel_selector import CelSelector

# Each device is tested once, and no job is placed meanwhile. This is a second or two.
_MOST_OPERATIONS = 50_000_000


@lru_cache(maxsize=1024)
def compiled(expression: str) -> "CelSelector | str":
    """Or else why it cannot be used."""
    from pumice_scheduler.plugins.dra.cel_selector import CelSelector

    try:
        return CelSelector(expression)
    except ValueError as error:
        return str(error)


def selector_fault(expression: str, devices: int) -> str | None:
    selector = compiled(expression)
    if isinstance(selector, str):
        return selector
    if selector.cost * devices > _MOST_OPERATIONS:
        figures = f"{selector.cost:,} operations for each of {devices:,} devices"
        return f"it may take {figures}, and the limit is {_MOST_OPERATIONS:,} in all"
    return None
