"""What a simulated pod uses, as its annotation says: `cpu=2,memory=4Gi`."""

from dataclasses import dataclass
from typing import Self

from pumice.api.keys import SIMULATED_USAGE
from pumice.api.quantity import NANOS_PER_UNIT, nanos

_LONGEST = 256
_MOST = {"cpu": 10**6, "memory": 2**60, "stall": 100, "interference": 100}


@dataclass(frozen=True)
class Usage:
    cpu: float = 0.0  # the cores that it would use if nothing held it back
    memory: float = 0.0
    stall: float = 0.0  # the percentage of its time that it waits for CPU, whatever else runs
    interference: float = 0.0  # the same, while offline pods get all the CPU that they want; less as they get less

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        try:
            if len(text) > _LONGEST:
                raise ValueError(f"it may have at most {_LONGEST} characters")
            return cls(**dict(_amount(part) for part in text.split(",") if part.strip()))
        except ValueError as error:
            raise ValueError(f"{SIMULATED_USAGE}: {error}") from error


def _amount(part: str) -> tuple[str, float]:
    name, equals, quantity = (word.strip() for word in part.partition("="))
    if not equals or name not in _MOST:
        raise ValueError(f"{part.strip()!r} is not NAME=AMOUNT, with one of the names {', '.join(_MOST)}")
    amount = nanos(quantity) / NANOS_PER_UNIT
    if not 0 <= amount <= _MOST[name]:
        raise ValueError(f"{name} must be from 0 to {_MOST[name]}")
    return name, amount
