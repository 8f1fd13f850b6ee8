"""A device selector, compiled by the CEL library. This module is imported when the first one is needed."""

from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings  # type: ignore[import-untyped]

from pumice_scheduler.engine.facts.dra_devices import Attribute, Device, Version
from pumice_scheduler.plugins.dra import cel_values as values
from pumice_scheduler.plugins.dra.cel_cost import Estimate

_LONGEST = 10 * 1024
_LONGEST_CAUSE = 160
_ANSWERS_KEPT = 32


class CelSelector:
    def __init__(self, expression: str) -> None:
        """Raises ValueError with the cause."""
        if len(expression) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        try:
            self._program = _environment().compile(expression)
            estimate = Estimate(self._program.serialize())
        except RuntimeError as error:
            raise ValueError(_cause(error)) from None
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError(f"it gives {self._program.return_type().name().lower()}, not bool")
        self.cost, self._keys, self._reads_only_keys = estimate.cost, estimate.keys, estimate.reads_only_keys
        self._answers: dict[Hashable, bool | str] = {}

    def test(self, device: Device) -> bool | str:
        """Whether it matches, or why that cannot be said."""
        if not self._reads_only_keys:
            return self._evaluate(device)
        if (answer := self._answers.get(seen := self._seen_of(device))) is None:
            answer = self._evaluate(device)
            if len(self._answers) < _ANSWERS_KEPT:
                self._answers[seen] = answer
        return answer

    def _seen_of(self, device: Device) -> Hashable:
        """Devices usually differ only in what an expression does not read, such as their serial numbers."""
        seen: list[object] = [device.id.pool.driver, device.is_shareable]
        for section in (device.attributes, device.capacity):
            seen.append(None)
            for qualified, value in section.items():
                domain, _, name = qualified.partition("/")
                if domain in self._keys:
                    seen.append((qualified, type(value), value) if name in self._keys else domain)
        return tuple(seen)

    def _evaluate(self, device: Device) -> bool | str:
        try:
            variable = _as_variable(device)
            result = self._program.eval(data={"device": variable})
            if result.type() == cel.Type.ERROR:
                # In Kubernetes an unknown domain is an empty map. It is not there at first, so that `in` is right.
                for section in ("attributes", "capacity"):
                    variable[section] = {key: {} for key in self._keys} | variable[section]
                result = self._program.eval(data={"device": variable})
        except (RuntimeError, ValueError) as error:
            return _cause(error)
        if result.type() == cel.Type.BOOL:
            return bool(result.value())
        return _cause(result.value()) if result.type() == cel.Type.ERROR else "it does not give a bool"


def _as_variable(device: Device) -> dict[str, Any]:
    def by_domain(named: dict[str, object]) -> dict[str, dict[str, object]]:
        domains: dict[str, dict[str, object]] = {}
        for qualified, value in named.items():
            domain, _, name = qualified.partition("/")
            domains.setdefault(domain, {})[name] = value
        return domains

    return {
        "driver": device.id.pool.driver,
        "attributes": by_domain({name: _as_value(each) for name, each in device.attributes.items()}),
        "capacity": by_domain({name: values.of_nanos(each.amount) for name, each in device.capacity.items()}),
        "allowMultipleAllocations": device.is_shareable,
    }


def _as_value(attribute: Attribute) -> object:
    return values.semver(attribute.text) if isinstance(attribute, Version) else attribute


def _cause(error: object) -> str:
    """The first line, without the library's status code."""
    line = str(error).partition("\n")[0]
    code, _, rest = line.partition(": ")
    return (rest if code.isupper() else line).removeprefix("ERROR: <input>:")[:_LONGEST_CAUSE]


@cache
def _environment() -> cel.Env:
    text, tagged, integer, boolean = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL

    def declare(
        name: str, code: Callable[..., object], result: cel.Type, *signatures: list[cel.Type]
    ) -> cel.FunctionDecl:
        overloads = [
            cel.Overload(f"{name}_{index}", result, each, is_member=each[0] == tagged, impl=code)
            for index, each in enumerate(signatures)
        ]
        return cel.FunctionDecl(name, overloads)

    one, two = [tagged], [tagged, tagged]
    functions = [
        declare("quantity", values.quantity, tagged, [text]),
        declare("isQuantity", partial(values.succeeds, values.quantity), boolean, [text]),
        declare("semver", values.semver, tagged, [text], [text, boolean]),
        declare("isSemver", partial(values.succeeds, values.semver), boolean, [text], [text, boolean]),
        declare("compareTo", values.compare, integer, two),
        declare("isLessThan", lambda this, that: values.compare(this, that) < 0, boolean, two),
        declare("isGreaterThan", lambda this, that: values.compare(this, that) > 0, boolean, two),
        declare("add", values.add, tagged, two, [tagged, integer]),
        declare("sub", partial(values.add, times=-1), tagged, two, [tagged, integer]),
        declare("sign", values.sign, integer, one),
        declare("isInteger", values.is_integer, boolean, one),
        declare("asInteger", values.as_integer, integer, one),
        declare("asApproximateFloat", values.as_float, cel.Type.DOUBLE, one),
        *(
            declare(name, partial(values.version_part, index=index), integer, one)
            for index, name in enumerate(("major", "minor", "patch"))
        ),
    ]
    return cel.NewEnv(
        variables={"device": cel.Type.Map(text, cel.Type.DYN)},
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=functions,
    )
