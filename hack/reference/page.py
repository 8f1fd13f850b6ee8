"""The text of docs/reference.md."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from hack.helm import CHART
from hack.reference.metrics import Definition, definitions
from hack.reference.values import values
from pumice.runtime.flags import Description, Flags
from pumice_admission.main import admission_flags
from pumice_agent.main import agent_flags
from pumice_controllers.descheduler.main import descheduler_flags
from pumice_controllers.dispatcher.main import dispatcher_flags
from pumice_controllers.lldp.collector import collector_flags
from pumice_controllers.main import controller_flags
from pumice_dashboard.main import dashboard_flags
from pumice_scheduler.main import scheduler_flags

T = TypeVar("T")

_PAGE = """\
<!-- Generated from the services and charts/pumice/values.yaml by `make generate`. Do not edit. -->

# Reference

[Chart values](#chart-values) · [Flags](#flags) · [Metrics](#metrics)

## Chart values

`~` always means the default. Volcano's other values are accepted too, and
[`volcano-only.yaml`](../charts/pumice/volcano-only.yaml) says what becomes of them.

{values}

## Flags

Flags are spelled as Go programs spell them: `--flag=value` or `--flag value`, and `--switch` or `--switch=false`. Each
service also takes `--help` and `--version`. A flag or feature gate that has no effect is accepted, and logged as such.

{flags}

## Metrics

[Monitoring](monitoring.md) says how to collect and read them. Each service also has `process_*` and `python_*`.

{metrics}
"""


def reference() -> str:
    return _PAGE.format(values=_values(), flags="\n\n".join(_flags()), metrics="\n\n".join(_metrics()))


def _values() -> str:
    listed = values((CHART / "values.yaml").read_text("utf-8"))
    rows = ((_code(value.path), _default(value.default), _prose(value.comment)) for value in listed)
    return _table(("Value", "Default", "Meaning"), rows)


def _default(value: object) -> str:
    if value is None or isinstance(value, dict):
        return ""
    return _code(value if value and isinstance(value, str) else json.dumps(value))


def _flags() -> Iterator[str]:
    usual = scheduler_flags(), controller_flags(), admission_flags()
    optional = dashboard_flags(), agent_flags(), descheduler_flags(), dispatcher_flags()
    parsers = {flags.program: flags for flags in (*usual, *optional)}
    for title, described in _sections({program: flags.descriptions for program, flags in parsers.items()}):
        yield f"### Flags of {title}"
        yield _table(("Flag", "Default", "Meaning"), map(_flag_row, described))
        if title in parsers and parsers[title].gate_defaults:
            yield _gates(parsers[title])
    collector = collector_flags()
    yield f"### Flags of {collector.program}"
    yield "It takes only these."
    yield _table(("Flag", "Default", "Meaning"), map(_flag_row, collector.descriptions))


def _flag_row(flag: Description) -> tuple[str, ...]:
    choices = f": {' or '.join(map(_code, flag.choices))}" if flag.choices else ""
    return ", ".join(map(_code, flag.names)), _code(flag.default), _prose(_capitalised(flag.help)) + choices


def _gates(flags: Flags) -> str:
    return f"Feature gates: {', '.join(_code(f'{name}={json.dumps(on)}') for name, on in flags.gate_defaults.items())}."


def _metrics() -> Iterator[str]:
    by_program = {f"pumice-{service}": list(defined.values()) for service, defined in definitions().items()}
    for title, defined in _sections(by_program):
        yield f"### Metrics of {title}"
        if all(metric.leader_only for metric in defined):
            yield "Only the leader serves these."
        yield _table(("Metric", "Type", "Labels", "Meaning"), map(_metric_row, defined))


def _metric_row(metric: Definition) -> tuple[str, ...]:
    kind = f"histogram, {metric.buckets[0]:g} to {metric.buckets[-1]:g}" if metric.buckets else metric.kind
    return _code(metric.name), kind, ", ".join(map(_code, metric.labels)), _prose(metric.documentation)


def _sections(by_program: Mapping[str, list[T]]) -> Iterator[tuple[str, list[T]]]:
    """What all programs have is listed once."""
    first, *others = by_program.values()
    common = [item for item in first if all(item in other for other in others)]
    yield "all services", common
    for program, items in by_program.items():
        yield program, [item for item in items if item not in common]


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _prose(text: str) -> str:
    """Escapes what Markdown would take for markup, except between backticks."""
    return re.sub(r"(`[^`]*`)|[*<~$]", lambda match: match[1] or f"\\{match[0]}", text)
