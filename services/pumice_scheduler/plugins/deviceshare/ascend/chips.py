"""The kinds of chip in HAMi mode, and the templates that they are split by."""

import re
from collections import Counter
from typing import NamedTuple

from pumice.api.objects import JsonObject

_MOST_CHIPS = _MOST_TEMPLATES = 100
# It becomes a part of annotation keys, the longest of which must have no more than 63 characters.
_COMMON_WORD = re.compile(r"[A-Za-z0-9]([\w.-]{0,41}[A-Za-z0-9])?", re.ASCII)


class Template(NamedTuple):
    memory: int
    name: str
    """Empty for a whole card."""


class Chip(NamedTuple):
    word: str
    resource: str
    memory_resource: str
    allocatable: int
    capacity: int
    templates: tuple[Template, ...]
    """The smallest first."""

    def template_for(self, memory: int) -> Template | None:
        """None if no card has that much."""
        whole = Template(self.allocatable, "") if memory <= self.capacity else None
        return next((template for template in self.templates if template.memory >= memory), whole)


class Chips(NamedTuple):
    kinds: tuple[Chip, ...]
    fault: str = ""


def _chip(word: str, allocatable: int, capacity: int, **templates: int) -> Chip:
    by_size = sorted(Template(memory, name) for name, memory in templates.items())
    return Chip(word, f"huawei.com/{word}", f"huawei.com/{word}-memory", allocatable, capacity, tuple(by_size))


BUILT_IN = (
    _chip("Ascend310P", 21527, 24576, vir01=3072, vir02=6144, vir04=12288),
    _chip("Ascend910A", 32768, 32768, vir02=2184, vir04=4369, vir08=8738, vir16=17476),
    _chip("Ascend910B2", 65536, 65536, vir03_1c_8g=8192, vir06_1c_16g=16384, vir12_3c_32g=32768),
    _chip("Ascend910B3", 65536, 65536, vir05_1c_16g=16384, vir10_3c_32g=32768),
    _chip("Ascend910B4-1", 65536, 65536, vir05_1c_16g=16384, vir10_3c_32g=32768),
    _chip("Ascend910B4", 32768, 32768, vir05_1c_8g=8192, vir10_3c_16g=16384),
)


def read_chips(config: JsonObject | None) -> Chips:
    """A device configuration replaces the built-in chips, even if it lists none."""
    if config is None:
        return Chips(BUILT_IN)
    listed = config.get("vnpus")
    try:
        entries = _mappings(listed.get("configs") if isinstance(listed, dict) else listed, "vnpus", _MOST_CHIPS)
        kinds = tuple(_read_chip(entry, f"vnpus[{index}]") for index, entry in enumerate(entries))
    except ValueError as error:
        return Chips((), str(error))
    names = Counter(name for chip in kinds for name in (chip.word, chip.resource, chip.memory_resource))
    if repeated := [name for name, count in names.items() if count > 1]:
        return Chips((), f"vnpus names {repeated[0]} more than once")
    return Chips(kinds)


def _read_chip(entry: JsonObject, path: str) -> Chip:
    if not _COMMON_WORD.fullmatch(word := _text(entry, "commonWord", path)):
        raise ValueError(f"{path}.commonWord must be fit for the key of an annotation")
    templates = [
        Template(_amount(each, "memory", f"{path}.templates[{n}]"), _text(each, "name", f"{path}.templates[{n}]"))
        for n, each in enumerate(_mappings(entry.get("templates"), f"{path}.templates", _MOST_TEMPLATES))
    ]
    allocatable = _amount(entry, "memoryAllocatable", path)
    return Chip(
        word,
        _text(entry, "resourceName", path),
        _text(entry, "resourceMemoryName", path),
        allocatable,
        _amount(entry, "memoryCapacity", path) if "memoryCapacity" in entry else allocatable,
        tuple(sorted(templates, key=lambda template: template.memory)),
    )


def _mappings(value: object, path: str, most: int) -> list[JsonObject]:
    if value is None:
        return []
    if not isinstance(value, list) or len(value) > most or not all(isinstance(each, dict) for each in value):
        raise ValueError(f"{path} must be a list of at most {most} mappings")
    return value


def _text(entry: JsonObject, field: str, path: str) -> str:
    if not isinstance(value := entry.get(field), str) or not value:
        raise ValueError(f"{path}.{field} must be a name")
    return value


def _amount(entry: JsonObject, field: str, path: str) -> int:
    if type(value := entry.get(field)) is not int or value <= 0:
        raise ValueError(f"{path}.{field} must be a positive whole number of MiB, without quotes or a unit")
    return value
