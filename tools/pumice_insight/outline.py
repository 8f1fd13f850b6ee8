"""Where each value of a YAML or JSON file stands, so that a message can name its line."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import yaml

from pumice.api.collector import collector_paused
from pumice.api.documents import json_documents

_JSON_TOKEN = re.compile(r'"(?:[^"\\]+|\\.)*+"|[\[\]{}]|\r\n?|\n|[^\s,:\[\]{}"]+')
_STEP_END = re.compile(r"[.\[\]]|$")
# A key is looked for up to this many dots or brackets into a path.
_MOST_PARTS = 20
_TAG = "tag:yaml.org,2002:"


@dataclass(slots=True)
class Place:
    line: int
    """Of the key, if the value has one."""
    parts: dict[str, "Place"] = field(default_factory=dict)
    """By key, or by position."""
    unquoted: bool = False
    """Whether it is written as a number or a boolean."""
    verbatim: bool = False
    """Whether it is text after a `|`, whose lines are those of the file."""

    def below(self, steps: Iterable[int | str]) -> "Place":
        place = self
        for step in steps:
            place = place.parts.get(str(step), place)
        return place

    def find(self, path: str) -> "Place":
        """The place of a path such as a.b[0][c.d/e], or of as much of it as there is."""
        place = self
        while path := path.lstrip(".[]"):
            ends = [end.start() for end, _ in zip(_STEP_END.finditer(path), range(_MOST_PARTS), strict=False)]
            key = next((path[:end] for end in reversed(ends) if path[:end] in place.parts), None)
            if key is None:
                break
            place, path = place.parts[key], path[len(key) :]
        return place


@collector_paused()
def outline_of(text: str) -> Place:
    """Its parts are the documents that are not empty. The text must have been read without a fault."""
    try:
        list(json_documents(text))
    except json.JSONDecodeError:
        seen: dict[int, Place] = {}
        nodes = [node for node in yaml.compose_all(text, yaml.CSafeLoader) if node.tag != _TAG + "null"]
        return Place(1, {str(number): _yaml_place(node, seen) for number, node in enumerate(nodes)})
    return _json_outline(text)


def _yaml_place(node: yaml.Node, seen: dict[int, Place]) -> Place:
    """What an alias stands for is at its anchor."""
    if id(node) in seen:
        return seen[id(node)]
    place = seen[id(node)] = Place(node.start_mark.line + 1)
    if isinstance(node, yaml.ScalarNode):
        place.unquoted = node.tag.removeprefix(_TAG) in ("int", "float", "bool") and ":" not in node.value
        place.verbatim = node.style == "|"
    elif isinstance(node, yaml.SequenceNode):
        place.parts = {str(index): _yaml_place(item, seen) for index, item in enumerate(node.value)}
    else:
        for key, value in node.value:
            own = _yaml_place(value, seen)
            if key.value != "<<":
                place.parts[key.value] = Place(key.start_mark.line + 1, own.parts, own.unquoted, own.verbatim)
                continue
            for merged in own.parts.values() if isinstance(value, yaml.SequenceNode) else [own]:
                place.parts = merged.parts | place.parts
    return place


def _json_outline(text: str) -> Place:
    root = Place(1)
    open_places = [(root, False)]
    line, keyed = 1, None
    for token in _JSON_TOKEN.findall(text):
        parent, is_map = open_places[-1]
        if token[0] in "\r\n":
            line += 1
        elif token in ("]", "}"):
            open_places.pop()
        elif is_map and keyed is None:
            keyed = parent.parts[json.loads(token)] = Place(line)
        elif parent is not root or token != "null":
            place = keyed or parent.parts.setdefault(str(len(parent.parts)), Place(line))
            place.unquoted, keyed = token[0] in "-0123456789tf", None
            if token in ("[", "{"):
                open_places.append((place, token == "{"))
    return root
