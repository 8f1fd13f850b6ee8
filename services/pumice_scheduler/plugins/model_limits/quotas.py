"""The annotations: a queue's limits, and the models that a pod accepts."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import orjson

CARD_QUOTA, CARD_NAME = "volcano.sh/card.quota", "volcano.sh/card.name"
ANY_OTHER = "*"
MOST_MODELS = 256

_LONGEST_NAME = 253
_LARGEST_COUNT = 2**53


class Quota(NamedTuple):
    limits: Mapping[str, int]
    fault: str = ""
    """Why it cannot be read. It then allows no card at all."""

    def limit(self, model: str) -> int:
        return self.limits.get(model, self.limits.get(ANY_OTHER, 0))


@lru_cache(maxsize=1024)
def parse_quota(text: str) -> Quota:
    try:
        given = orjson.loads(text)
    except orjson.JSONDecodeError:
        given = None
    if not isinstance(given, dict):
        return Quota({}, 'is not a JSON object such as {"NVIDIA-A100": 8}')
    if len(given) > MOST_MODELS:
        return Quota({}, f"lists {len(given)} models, and at most {MOST_MODELS} are read")
    for model, count in given.items():
        if not 0 < len(model) <= _LONGEST_NAME or "|" in model:
            return Quota({}, f"has the key {model[:60]!r}, which is not the name of one model")
        if (
            isinstance(count, bool)
            or not isinstance(count, int | float)
            or count % 1
            or not 0 <= count < _LARGEST_COUNT
        ):
            return Quota({}, f"gives {model} a limit that is not a whole number from 0")
    return Quota({model: int(count) for model, count in given.items()})


@lru_cache(maxsize=1024)
def parse_names(text: str) -> tuple[str, ...]:
    """Best first. None at all means any."""
    names = (name.strip()[:_LONGEST_NAME] for name in text.split("|", MOST_MODELS)[:MOST_MODELS])
    return tuple(dict.fromkeys(filter(None, names)))
