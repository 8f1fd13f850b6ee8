"""Trying a pod template on the API server: what is sent, and what the answer means for the job."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pumice.api.job import JobSpec, TaskSpec
from pumice.api.objects import JsonObject, dig
from pumice_admission.rules.spelling import spelling_warnings
from pumice_admission.rules.template import containers_of, objects_in, pod_spec, template_faults, unreadable_quantities
from pumice_admission.rules.verdict import Finding, Verdict

_PLUGINS_WITH_A_VOLUME = ("svc", "ssh")

_UNDECODABLE = 'PodTemplate in version "v1" cannot be handled as a PodTemplate: '
_INVALID = re.compile(r'PodTemplate "[^"]*" is invalid: ')
_UNKNOWN_FIELD = re.compile(r'unknown field "((?:[^"\\]|\\.)*)"')
_WRONG_TYPE = re.compile(r"json: cannot unmarshal (\w+)(?: \S+)? into Go struct field \w*\.(\S+) of type (\S+)")
# These name neither the field nor the value.
_BAD_QUANTITY = ("quantities must match", "unable to parse quantity", "unable to parse numeric part of quantity")
_JSON_TYPES = {bool: "bool", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_WANTED = {"string": "a string: put it in quotes", "bool": "true or false", "int": "a whole number", "[]": "a list"}
# The API server leaves out `metadata` in these paths.
_METADATA = re.compile(r"^template\.(?=labels|annotations)")


@dataclass(frozen=True)
class Report:
    """What Kubernetes says of one template. Paths start at `template`."""

    unknown: Sequence[Finding] = ()
    """Fields that it would drop."""
    mistyped: Sequence[Finding] = ()
    """Values that it cannot even read."""
    invalid: Sequence[Finding] = ()
    why_unchecked: str = ""


class Trials(Protocol):
    async def reports(self, namespace: str, templates: Sequence[JsonObject]) -> list[Report]:
        """One for each template."""


@dataclass(frozen=True)
class TemplateVerdict:
    form: Verdict
    """On unknown fields and wrong types, which are wrong even in a part of a template."""
    invalid: Sequence[Finding]


def trial_template(task: TaskSpec, spec: JobSpec, job_name: str | None) -> JsonObject:
    """The template, and the plugins' volumes that it mounts. Without such a mount, it is the same in any job."""
    plugins = [plugin for plugin in _PLUGINS_WITH_A_VOLUME if plugin in spec.plugins]
    if not plugins or not isinstance(volumes := pod_spec(task).get("volumes") or [], list):
        return task.template
    mounted = {
        name
        for _, container in containers_of(task)
        for _, mount in objects_in(container, "volumeMounts")
        if isinstance(name := mount.get("name"), str)
        and any(name == f"{job_name}-{plugin}" if job_name else name.endswith(f"-{plugin}") for plugin in plugins)
    }
    declared = {name for volume in volumes if isinstance(name := dig(volume, "name"), str)}
    added = [{"name": name, "emptyDir": {}} for name in sorted(mounted - declared)]
    return task.template | {"spec": pod_spec(task) | {"volumes": [*volumes, *added]}} if added else task.template


def read_refusal(template: JsonObject, message: str, causes: Sequence[JsonObject]) -> Report | None:
    """None if the refusal is not Kubernetes' own word on the template, but that of a quota or a policy, say."""
    if _INVALID.match(message):
        return Report(
            invalid=[
                Finding(_METADATA.sub("template.metadata.", cause.get("field", "template")), cause.get("message", ""))
                for cause in causes
                # Volcano admits privileged containers whatever the cluster allows.
                if not cause.get("field", "").endswith(".securityContext.privileged")
            ]
        )
    if not message.startswith(_UNDECODABLE):
        return None
    cause = message.removeprefix(_UNDECODABLE)
    if cause.startswith("strict decoding error"):
        return Report(unknown=[Finding(_unescaped(path), "unknown field") for path in _UNKNOWN_FIELD.findall(cause)])
    if cause.startswith(_BAD_QUANTITY) and (quantities := [*unreadable_quantities(template, "template")]):
        return Report(mistyped=quantities)
    return Report(mistyped=[_type_fault(template, cause)])


def judge_templates(
    tasks: Sequence[TaskSpec], reports: Mapping[int, Report], *, strict: bool, path: str = "spec", partial: bool = False
) -> TemplateVerdict:
    """`reports` are by the task's position. A `strict` client wants unknown fields refused; a patch is `partial`."""
    faults: list[Finding] = []
    warnings: list[Finding] = []
    invalid: list[Finding] = []
    for position, report in reports.items():
        task, here = tasks[position], f"{path}.tasks[{position}]"
        if strict:
            faults += [finding.below(here) for finding in report.unknown]
        else:
            warnings += [Finding(f"{here}.{field}", "unknown field: the pods drop it") for field, _ in report.unknown]
        if report.why_unchecked:
            warnings += spelling_warnings(task, here)
        if report.mistyped or report.invalid:
            # What our own rules find is said once, in their words, which are more exact.
            own = [] if partial else [*template_faults(task, here)]
            faults += (own or [finding.below(here) for finding in report.mistyped]) if report.mistyped else ()
            said = {finding.field for finding in own}
            invalid += [fault for each in report.invalid if (fault := each.below(here)).field not in said]
    if unchecked := [position for position, report in reports.items() if report.why_unchecked]:
        others = f", like those of {len(unchecked) - 1} more tasks" if len(unchecked) > 1 else ""
        why = reports[unchecked[0]].why_unchecked
        warnings.insert(0, Finding(f"{path}.tasks[{unchecked[0]}].template", f"only partly checked{others}: {why}"))
    return TemplateVerdict(Verdict(faults, warnings), invalid)


def _type_fault(template: JsonObject, cause: str) -> Finding:
    """Go's decoder names the field, but not the list item or the key that it is in. That is looked up here."""
    if not (match := _WRONG_TYPE.fullmatch(cause)):
        return Finding("template", cause)
    found, path, go_type = match.groups()
    # Steps with a capital are embedded Go structs, which JSON does not show.
    steps = [step for step in path.split(".")[1:] if not step[:1].isupper()]
    suspects = [
        where
        for place in _places(template, steps, "template")
        for where, value in ([place] if _JSON_TYPES.get(type(place[1])) == found else _members(*place))
        if _JSON_TYPES.get(type(value)) == found
    ]
    out_of_range = found == "number" and go_type.startswith("int")
    # Among several numbers, the one that is too large or has a fraction cannot be told by its type.
    certain = len(suspects) == 1 or (suspects and not out_of_range)
    wanted = next((words for prefix, words in _WANTED.items() if go_type.startswith(prefix)), "a map")
    if out_of_range:
        wanted += f" that fits in {go_type}"
    return Finding(suspects[0] if certain else ".".join(["template", *steps]), f"must be {wanted}")


def _places(value: Any, steps: Sequence[str], path: str) -> Iterator[tuple[str, Any]]:
    """What the steps lead to, through every item of each list on the way."""
    if not steps:
        yield path, value
    elif isinstance(value, list):
        for where, item in _members(path, value):
            yield from _places(item, steps, where)
    elif isinstance(value, dict) and steps[0] in value:
        yield from _places(value[steps[0]], steps[1:], f"{path}.{steps[0]}")


def _members(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return ((f"{path}[{key}]", member) for key, member in members)


def _unescaped(quoted: str) -> str:
    """Go escapes as JSON does, but for a few control characters."""
    try:
        return str(json.loads(f'"{quoted}"'))
    except ValueError:
        return quoted
