"""Makes sense of an API server's refusal of a manifest."""

import re
from collections.abc import Sequence

from pumice.kube.errors import ApiError
from pumice_insight.errors import Refused
from pumice_insight.manifests import Manifest
from pumice_simulator.admission import OfflineAdmission

_NAME = r"[a-z0-9][-a-z0-9.]*"
_MISSING = (
    ("Queue", rf"(?:unable to find (?:job )?queue '|failed to get parent queue )({_NAME})"),
    ("PriorityClass", rf"no PriorityClass with name ({_NAME}) was found"),
    ("Namespace", rf'(?:namespaces "|error looking up service account (?={_NAME}/default:))({_NAME})'),
    ("ServiceAccount", rf"error looking up service account {_NAME}/({_NAME})"),
)
_FIELD = re.compile(r"(?:metadata|spec|apiVersion|kind)\b[^\s:]*(?=: )|(?<=unknown field \")[^\"]+")
# A patch that cannot be decoded is quoted whole, with the values of variables and Secrets.
_QUOTED_PATCH = re.compile(r'^.*?patch: Invalid value: "(?:[^"\\]|\\.)*": ', re.DOTALL)
# A pod's refused update comes with a diff of its spec.
_DIFF = re.compile(r"\n(?:@@|\s*core\.PodSpec).*", re.DOTALL)
_PREAMBLE = re.compile(r'^admission webhook "[^"]*\.volcano\.sh" denied the request: |^.*strict decoding error: ')


class ApplyError(Refused):
    """The message starts with the file, and the line of the first field that the cause names."""

    def __init__(self, manifest: Manifest, cause: object, warnings: Sequence[str] = ()) -> None:
        text = _PREAMBLE.sub("", _DIFF.sub("", _QUOTED_PATCH.sub("", str(cause))))
        field = _FIELD.search(text)
        if "unknown field" in text:
            text = _with_suggestions(text, manifest)
        line = f":{manifest.line_of(field[0] if field else '')}" if manifest.file else ""
        super().__init__(f"{manifest.source}{line}: {manifest.kind} {manifest.name}: {text}")
        self.warnings = [*dict.fromkeys(warnings)]


def missing_objects(error: ApiError) -> list[tuple[str, str]]:
    """The kind and name of each object whose absence the refusal complains of."""
    return [(kind, name) for kind, pattern in _MISSING for name in re.findall(pattern, error.message)]


def _with_suggestions(text: str, manifest: Manifest) -> str:
    for field, message in OfflineAdmission(partial=True).admit(manifest.body).faults:
        if suggestion := message.partition("unknown field; ")[2]:
            text = text.replace(f"{field}: unknown field", f"{field}: unknown field ({suggestion})")
            text = text.replace(f'unknown field "{field}"', f'unknown field "{field}" ({suggestion})')
    return text
