"""Reads extenders' answers as Go would: keys in any case, and what is absent or null is zero. No I/O."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from pumice_scheduler.plugins.extender.questions import Objection
from pumice_scheduler.plugins.extender.settings import Protocol
from pumice_scheduler.shell.extender.errors import CallFailed, Objected

T = TypeVar("T")

_LONGEST_TEXT, _MOST_REASONS = 200, 8
_LARGEST_SCORE = 1e6
_MOST_ENTRIES = 100_000
_KUBE_KEYS = frozenset(("nodes", "nodenames", "failednodes", "failedandunresolvablenodes"))
_NAMES = {str: "a text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}


class Refused(NamedTuple):
    reason: str
    resolvable: bool


class Fields:
    def __init__(self, reply: Any) -> None:
        if not isinstance(reply, dict | None):
            raise CallFailed("its answer has a list or a plain value where an object belongs")
        self.values = {name.lower(): value for name, value in _bounded(reply or {}).items()}

    def get(self, name: str, kind: type[T]) -> T:
        value = self.values.get(name.lower())
        if value is None:
            return kind()
        if type(value) is not kind:
            raise CallFailed(f"{name} in its answer is not {_NAMES[kind]}")
        return _bounded(value)

    def text(self, name: str) -> str:
        return _short(self.get(name, str))


def _bounded(value: T) -> T:
    if isinstance(value, list | dict) and len(value) > _MOST_ENTRIES:
        raise CallFailed(f"its answer has a list or an object of over {_MOST_ENTRIES} entries")
    return value


def _short(text: object) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)[:_LONGEST_TEXT]).split())


def protocol_of_filter(reply: Any, asked_in: Protocol = Protocol.VOLCANO) -> Protocol | None:
    """None for an empty answer, which passes the node in Volcano's protocol and refuses it in kube-scheduler's."""
    fields = Fields(reply)
    if _KUBE_KEYS & fields.values.keys() or (asked_in is Protocol.KUBE and fields.text("Error")):
        return Protocol.KUBE
    if error := fields.text("Error"):
        raise CallFailed(error)
    return Protocol.VOLCANO if {"status", "code"} & fields.values.keys() else None


def protocol_of_scores(reply: Any) -> Protocol:
    # Go spells an empty list null.
    if isinstance(reply, list | None):
        return Protocol.KUBE
    if not {"nodescore", "errormessage"} & Fields(reply).values.keys():
        raise Objected("its answer has no nodeScore")
    return Protocol.VOLCANO


def volcano_predicate(reply: Any) -> Refused | None:
    if protocol_of_filter(reply) is Protocol.KUBE:
        raise CallFailed("it was asked in Volcano's protocol, and answered in kube-scheduler's")
    fields = Fields(reply)
    return Refused(fields.text("status"), fields.get("code", int) == 2) if fields.get("status", str) else None


def volcano_scores(reply: Any) -> dict[str, float]:
    fields = Fields(reply)
    if message := fields.text("errorMessage"):
        raise Objected(message)
    if fields.values.get("nodescore") is None:
        raise Objected("its answer has no nodeScore")
    return {name: _score(score) for name, score in fields.get("nodeScore", dict).items()}


def kube_filter(reply: Any, asked: Iterable[str]) -> dict[str, Refused]:
    """Only the nodes that it returns pass."""
    fields = Fields(reply)
    if error := fields.text("Error"):
        raise CallFailed(error)
    if not _KUBE_KEYS & fields.values.keys() and "status" in fields.values:
        raise CallFailed("it was asked in kube-scheduler's protocol, and answered in Volcano's")
    items = Fields(fields.get("Nodes", dict)).get("items", list)
    passed = {Fields(Fields(item).get("metadata", dict)).get("name", str) for item in items}
    passed |= {name for name in fields.get("NodeNames", list) if isinstance(name, str)}
    failed, for_good = fields.get("FailedNodes", dict), fields.get("FailedAndUnresolvableNodes", dict)
    return {
        name: Refused(_short(for_good.get(name) or failed.get(name) or ""), name not in for_good)
        for name in asked
        if name not in passed
    }


def kube_scores(reply: Any) -> dict[str, float]:
    if not isinstance(reply, list | None):
        raise CallFailed("its scores are not a list")
    hosts = map(Fields, _bounded(reply or []))
    return {host.get("Host", str): _score(host.values.get("score")) * 10 for host in hosts}


def _score(score: object) -> float:
    if not isinstance(score, int | float | None) or isinstance(score, bool):
        raise CallFailed("a score in its answer is not a number")
    return max(-_LARGEST_SCORE, min(score or 0, _LARGEST_SCORE))


def volcano_victims(reply: Any) -> set[str] | None:
    """None if it abstains."""
    fields = Fields(reply)
    if not fields.get("status", int):
        return None
    return {Fields(victim).get("UID", str) for victim in fields.get("victims", list)}


def kube_victims(reply: Any) -> set[str]:
    by_node = Fields(reply).get("NodeNameToMetaVictims", dict)
    return {Fields(pod).get("UID", str) for victims in by_node.values() for pod in Fields(victims).get("Pods", list)}


def vote(reply: Any) -> int:
    status = Fields(reply).get("status", int)
    return (status > 0) - (status < 0)


def objections(refused: Mapping[str, Refused]) -> tuple[Objection, ...]:
    """The commonest reasons. A reason may name its node, and a status has no room for thousands."""
    by_reason: dict[Refused, set[str]] = {}
    for name, why in refused.items():
        by_reason.setdefault(why, set()).add(name)
    commonest = sorted(by_reason, key=lambda why: (-len(by_reason[why]), why))
    found = [
        Objection(_label(why.reason), why.resolvable, frozenset(by_reason[why])) for why in commonest[:_MOST_REASONS]
    ]
    if others := frozenset(name for why in commonest[_MOST_REASONS:] for name in by_reason[why]):
        found.append(Objection(_label("for other reasons"), True, others))
    return tuple(found)


def _label(reason: str) -> str:
    return f"node(s) refused by the extender ({reason})" if reason else "node(s) refused by the extender"
