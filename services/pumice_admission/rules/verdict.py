"""What the rules conclude about an object."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from pumice.api.meta import Model
from pumice.api.objects import JsonObject

M = TypeVar("M", bound=Model)

_LONGEST_FINDING = 600


class Finding(NamedTuple):
    field: str
    """A path such as spec.tasks[0].replicas."""
    message: str

    def __str__(self) -> str:
        """One line of bounded length, whatever text of the user's it quotes."""
        text = f"{self.field}: {self.message}"
        line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:_LONGEST_FINDING])
        return f"{line}..." if len(text) > _LONGEST_FINDING else line

    def below(self, path: str) -> "Finding":
        """The same finding, for an object that is at `path` in another."""
        return Finding(f"{path}.{self.field}", self.message) if path else self


Findings = Iterator[Finding]


@dataclass(frozen=True)
class Verdict:
    faults: Sequence[Finding] = ()
    """Why the object is refused. With none, it is admitted."""
    warnings: Sequence[Finding] = ()
    mutated: JsonObject | None = None
    """The object as it is to be stored."""

    def __add__(self, other: "Verdict") -> "Verdict":
        return Verdict.joined([self, other])

    def without(self, before: "Verdict") -> "Verdict":
        """What an update brings, given the verdict on the stored object."""
        return Verdict(newly_found(self.faults, before.faults), newly_found(self.warnings, before.warnings))

    @staticmethod
    def joined(verdicts: Sequence["Verdict"]) -> "Verdict":
        """The findings of several validating rules, each once."""
        return Verdict(
            [*dict.fromkeys(fault for verdict in verdicts for fault in verdict.faults)],
            [*dict.fromkeys(warning for verdict in verdicts for warning in verdict.warnings)],
        )


class Malformed(Exception):
    """The object has so wrong a shape that no rule can be applied to it."""

    def __init__(self, faults: Sequence[Finding]) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults


def read(model: type[M], raw: Any, path: str = "") -> M:
    """Raises Malformed, which names the fields below `path` but does not quote their values: one may be a secret."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        faults = [Finding(_joined(path, fault["loc"]), _plain(fault["type"], fault["msg"])) for fault in error.errors()]
        raise Malformed(faults) from None


def newly_found(now: Iterable[Finding], before: Iterable[Finding]) -> list[Finding]:
    """An update answers only for the faults that it brings. Otherwise an old fault would freeze the object."""
    known = set(before)
    return [finding for finding in now if finding not in known]


def _joined(path: str, steps: Iterable[str | int]) -> str:
    return (path + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)).removeprefix(".")


def _plain(error_type: str, message: str) -> str:
    """Pydantic speaks of tuples and of our classes, which mean nothing to someone who wrote YAML."""
    if error_type in ("model_type", "dict_type"):
        return "must be a map"
    return "must be a list" if error_type == "tuple_type" else message.replace("Input should be", "must be")
