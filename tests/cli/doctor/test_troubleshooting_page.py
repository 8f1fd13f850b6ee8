"""The troubleshooting page quotes only what the product really writes."""

import ast
import re
from pathlib import Path

import pytest

from pumice_cli.commands.doctor import doctor

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "troubleshooting.md").read_text()
GAP = "…"


@pytest.fixture(scope="module")
def written():
    """Every string in the services' source, with a gap for whatever is filled in."""
    texts = set()
    for path in (*ROOT.glob("services/**/*.py"), *ROOT.glob("shared/pumice/api/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.JoinedStr):
                texts.add("".join(part.value if isinstance(part, ast.Constant) else GAP for part in node.values))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts.add(node.value)
    return texts


def quoted_under(title):
    """What stands in backticks in the tables' columns of this title."""
    quotes = []
    for table in re.findall(r"(?:^\|.*\n)+", PAGE, re.MULTILINE):
        titles, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
        if title in titles:
            quotes += [quote for row in rows for quote in re.findall("`(.*?)`", row[titles.index(title)])]
    assert quotes
    return quotes


def test_the_reasons_exist(written):
    assert set(quoted_under("Reason")) - written == set()


def test_the_messages_exist(written):
    messages = [re.sub(r"\b[A-Z]+\b", GAP, quote) for quote in quoted_under("Message")]
    assert [message for message in messages if not any(message in text for text in written)] == []


def test_every_flag_is_described():
    described = " ".join(quoted_under("Flag")).split()
    assert [option.name for option in doctor.params if not set(option.opts) & set(described)] == []
