"""Which controllers run: the flag --controllers."""

from collections.abc import Collection
from typing import NamedTuple


class Selection(NamedTuple):
    everything: bool
    named: dict[str, bool]

    def includes(self, name: str) -> bool:
        return self.named.get(name, self.everything)


def parse_selection(text: str, known: Collection[str]) -> Selection:
    """Items are `*`, `name`, `+name` and `-name`. Raises ValueError, which names the faulty one."""
    items = [item.strip() for item in text.split(",") if item.strip()]
    named: dict[str, bool] = {}
    for item in items:
        if item == "*":
            continue
        name = item[1:] if item.startswith(("+", "-")) else item
        if name not in known:
            raise ValueError(f"there is no controller {name!r}; the names are {', '.join(sorted(known))}")
        if name in named:
            raise ValueError(f"{name} is named twice")
        named[name] = not item.startswith("-")
    return Selection("*" in items, named)
