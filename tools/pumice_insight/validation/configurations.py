"""Recognises the configurations of the scheduler, webhook and descheduler, in files of their own and in ConfigMaps."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from pumice_admission.rules import resource_groups
from pumice_admission.rules.verdict import Finding, Verdict
from pumice_controllers.descheduler.policy import parse_policy
from pumice_insight.manifests import Manifest
from pumice_insight.source_files import ManifestError, SourceFile
from pumice_insight.validation.problems import Problem, Severity
from pumice_insight.validation.scheduler_configuration import judge_scheduler_configuration
from pumice_scheduler.engine.configuration import MAX_BYTES

Judge = Callable[[Any], Verdict]

_TELLTALE = re.compile(r"""^(tiers|resourceGroups):|"(tiers|resourceGroups)"\s*:""", re.MULTILINE)
_POLICY = re.compile(r"""^kind: *["']?DeschedulerPolicy\b""", re.MULTILINE)
_LEADING_PATH = re.compile(r"((?:resourceGroups|profiles\[)[^\s:]*|\S+(?= is unknown)):? ")


def judge_for(document: Any) -> Judge | None:
    """None for what does not look like a configuration."""
    if isinstance(document, dict) and document.get("kind") == "DeschedulerPolicy":
        return _judge_descheduler_policy
    if not isinstance(document, dict) or "kind" in document or "apiVersion" in document:
        return None
    if "resourceGroups" in document:
        return _judge_resource_groups
    return judge_scheduler_configuration if {"actions", "tiers", "configurations"} & document.keys() else None


def whole_file_problems(file: SourceFile) -> Iterator[Problem]:
    """For a file that a service would be given."""
    by_name = _judge_resource_groups if "admission" in PurePath(file.name).name else judge_scheduler_configuration
    document: Any = next(iter(file.documents), {})
    if len(file.data) > MAX_BYTES:
        yield Problem(file.name, None, "error", "", f"larger than the limit of {MAX_BYTES // 2**20} MiB")
    elif len(file.documents) > 1:
        message = f"a configuration is one YAML document, not {len(file.documents)}"
        yield Problem(file.name, file.outline.below([1]).line, "error", "", message)
    else:
        yield from document_problems(file, 0, (judge_for(document) or by_name)(document))


def document_problems(file: SourceFile, number: int, verdict: Verdict) -> Iterator[Problem]:
    severity: Severity
    for severity, findings in (("error", verdict.faults), ("warning", verdict.warnings)):
        for field, message in findings:
            yield Problem(file.name, file.outline.below([number]).find(field).line, severity, field, message)


def configuration_keys(config_map: Manifest) -> list[str]:
    data = config_map.body.get("data")
    return [
        key
        for key, text in (data.items() if isinstance(data, dict) else ())
        if isinstance(text, str)
        and (re.fullmatch(r"volcano-(scheduler|admission).*\.conf", key) or _is_configuration(text))
    ]


def embedded_problems(config_map: Manifest, key: str) -> Iterator[Problem]:
    try:
        problems = [*whole_file_problems(SourceFile.parse(key, config_map.body["data"][key].encode()))]
    except ManifestError as error:
        problems = [Problem(key, error.line, "error", "", error.cause)]
    place = config_map.place.below(["data", key])
    for problem in problems:
        yield replace(
            problem,
            file=config_map.source,
            line=place.line + ((problem.line or 0) if place.verbatim else 0),
            field=f"data[{key}].{problem.field}".removesuffix("."),
            object=f"{config_map.kind}/{config_map.name}",
        )


def _is_configuration(text: str) -> bool:
    """Other programs have tiers too."""
    if _POLICY.search(text):
        return True
    return bool(_TELLTALE.search(text)) and ("resourceGroups" in text or ("actions" in text and "plugins" in text))


def _judge_resource_groups(document: Any) -> Verdict:
    try:
        remarks = resource_groups.parse_configuration(json.dumps(document).encode()).remarks
    except ValueError as error:
        return Verdict([_located(fault) for fault in re.split(r"; (?=resourceGroups)", str(error))])
    return Verdict(warnings=[_located(remark) for remark in remarks])


def _judge_descheduler_policy(document: Any) -> Verdict:
    try:
        return Verdict(warnings=[*map(_located, parse_policy(json.dumps(document).encode()).remarks)])
    except ValueError as error:
        return Verdict([_located(str(error))])


def _located(message: str) -> Finding:
    path = _LEADING_PATH.match(message)
    return Finding(path[1], message[path.end() :]) if path else Finding("", message)
