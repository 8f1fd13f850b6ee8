"""Validates files together, as if they were applied to one cluster."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

from pumice.api import kinds
from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.api.objects import Key
from pumice_admission.registration import USUAL_PATHS
from pumice_admission.rules.verdict import Finding
from pumice_insight.manifests import Manifest, in_apply_order, manifests_in
from pumice_insight.outline import Place
from pumice_insight.source_files import SUFFIXES, ManifestError, SourceFile, read_files
from pumice_insight.validation import configurations, hardware
from pumice_insight.validation.problems import Problem, Severity, Validation
from pumice_simulator.admission import OfflineAdmission
from pumice_simulator.admission.catalog import known_kind

_CONFIGURATION_SUFFIX = ".conf"
_UNQUOTED = "put it in quotes: Pumice reads it as a string, but kubectl does not, and is refused"


def validate_files(paths: Iterable[str], namespace: str | None = None, *, recursive: bool = False) -> Validation:
    """The problems are in the order of the files and their lines. `namespace` is as for `pumice apply`."""
    validation = Validation()
    manifests: list[Manifest] = []
    ranks: dict[str, int] = {}
    for path in dict.fromkeys(paths):
        found_before = len(manifests) + len(validation.problems) + validation.configurations
        for file in read_files(path, suffixes=(*SUFFIXES, _CONFIGURATION_SUFFIX), recursive=recursive):
            ranks.setdefault(file.source if isinstance(file, ManifestError) else file.name, len(ranks))
            for found in [file] if isinstance(file, ManifestError) else _sort_out(file, validation):
                if isinstance(found, Manifest):
                    manifests.append(found)
                else:
                    validation.problems.append(Problem(found.source, found.line, "error", found.field, found.cause))
        if found_before == len(manifests) + len(validation.problems) + validation.configurations:
            ranks.setdefault(path, len(ranks))
            validation.problems.append(Problem(path, None, "error", "", "holds no manifest or configuration"))
    _admit(manifests, namespace, validation)
    validation.problems.sort(key=lambda problem: (ranks[problem.file], problem.line or 0))
    return validation


def _sort_out(file: SourceFile, validation: Validation) -> Iterable[Manifest | ManifestError]:
    """Judges the configurations in a file, and returns the rest."""
    has_objects = any(isinstance(document, dict) and "kind" in document for document in file.documents)
    if (name := PurePath(file.name).name) in hardware.FILES and not has_objects:
        validation.configurations += 1
        validation.problems += configurations.document_problems(
            file, 0, hardware.judge_file(name, file.data.decode(errors="replace"))
        )
        return ()
    if file.name.lower().endswith(_CONFIGURATION_SUFFIX) and not has_objects:
        validation.configurations += 1
        validation.problems += configurations.whole_file_problems(file)
        return ()
    others = []
    for number, document in enumerate(file.documents):
        if judge := configurations.judge_for(document):
            validation.configurations += 1
            validation.problems += configurations.document_problems(file, number, judge(document))
        else:
            others.append(number)
    return manifests_in(file, others)


def _admit(manifests: list[Manifest], namespace: str | None, validation: Validation) -> None:
    # Only the pod hook that judges is added. It is off by default, but what it refuses is of no use anywhere.
    admission = OfflineAdmission((), [DEFAULT_SCHEDULER_NAME], partial=True, paths=[*USUAL_PATHS, "/pods/validate"])
    seen: dict[tuple[kinds.Kind, Key], Manifest] = {}
    for manifest in in_apply_order(manifests):
        body, kind = manifest.body, known_kind(manifest.body)
        own_namespace = body["metadata"].get("namespace")
        admitted = admission.admit(body | {"metadata": body["metadata"] | {"namespace": own_namespace or namespace}})
        faults, warnings = [*admitted.faults], [*admitted.warnings]
        if kind is None and not faults:
            validation.unchecked.add(f"{manifest.kind} ({body['apiVersion']})")
            continue
        validation.objects += 1
        if kind and kind.namespaced and namespace and own_namespace and own_namespace != namespace:
            faults.append(Finding("metadata.namespace", f"does not match the namespace asked for, {namespace}"))
        if kind and not faults:
            admission.note(admitted.object)
            verdict = hardware.judge_object(kind, admitted.object)
            faults += verdict.faults
            warnings += verdict.warnings
            if (first := seen.setdefault((kind, Key.of(admitted.object)), manifest)) is not manifest:
                message = f"this replaces the {kind.kind} of the same name at {first.source}:{first.line_of()}"
                warnings.append(Finding("metadata.name", message))
        warnings += _unquoted_strings(body, manifest.place, "")
        validation.problems += [*_problems(manifest, "error", faults), *_problems(manifest, "warning", warnings)]
        for key in configurations.configuration_keys(manifest) if kind == kinds.CONFIG_MAP else ():
            validation.configurations += 1
            validation.problems += configurations.embedded_problems(manifest, key)
    switches = {key.name: manifest for (kind, key), manifest in seen.items() if kind == kinds.HYPER_NODE}
    for fault in hardware.tree_faults(each.body for each in switches.values() if each.body["metadata"].get("name")):
        validation.problems += _problems(
            switches[fault.hyper_node], "warning", [Finding("spec.members", fault.message)]
        )
    held = {(manifest.kind, manifest.name) for manifest in manifests}
    validation.presumed = [f"{kind} {name}" for kind, name in admission.presumed if (kind, name) not in held]


def _problems(manifest: Manifest, severity: Severity, findings: Sequence[Finding]) -> Iterator[Problem]:
    subject = f"{manifest.kind}/{manifest.name}"
    for field, message in dict.fromkeys(findings):
        yield Problem(manifest.source, manifest.line_of(field), severity, field, message, subject)


def _unquoted_strings(value: Any, place: Place, path: str) -> Iterator[Finding]:
    if isinstance(value, str) and place.unquoted:
        yield Finding(path.removeprefix("."), _UNQUOTED)
    for step, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if part := place.parts.get(str(step)):
            yield from _unquoted_strings(item, part, f"{path}.{step}" if str(step).isalpha() else f"{path}[{step}]")
