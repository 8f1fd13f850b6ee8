"""The ways in which people save a file, and files that are made to exhaust their reader."""

import json
from pathlib import Path

import pytest
import yaml

WALKERS = Path(__file__).parents[3] / "shared/upstream/tutorial-forms/walkers.yaml"
needs_walkers = pytest.mark.skipif(not WALKERS.exists(), reason="the tutorial's manifest is not here")


def as_list(text):
    return {"apiVersion": "v1", "kind": "List", "items": [*yaml.safe_load_all(text)]}


FORMS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "a byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "empty documents": lambda text: ("---\n---\n# none\n" + text.replace("---", "---\n---") + "\n---\n").encode(),
    "a List": lambda text: yaml.safe_dump(as_list(text)).encode(),
    "a List in JSON": lambda text: json.dumps(as_list(text), indent="\t").encode(),
    "JSON in UTF-16": lambda text: json.dumps(as_list(text)["items"], indent=2).encode("utf-16"),
    "JSON objects in a row": lambda text: "\n".join(
        json.dumps(each, indent=1) for each in as_list(text)["items"]
    ).encode(),
}


def _oversized(path):
    with path.open("wb") as file:
        file.truncate(2**30)


def _alias_bomb(path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    path.write_text("\n".join(["a0: &a0 [x]", *levels]))


HOSTILE = {
    "oversized": (_oversized, "larger than the limit"),
    "one endless string": (lambda path: path.write_text("a: " + "x" * 2**22), "larger than the limit"),
    "deep": (lambda path: path.write_text("a: " + "{a: " * 10**5), "nested more than 100"),
    "alias bomb": (_alias_bomb, "aliases expand"),
}
