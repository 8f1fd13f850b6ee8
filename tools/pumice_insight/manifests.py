"""Reads Kubernetes manifests from files as people really save them, and puts them in an order that applies cleanly."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pumice.api.documents import DocumentError, read_documents
from pumice.api.objects import JsonObject
from pumice_insight.errors import Refused

MAX_FILE_BYTES = 8 * 2**20
SUFFIXES = (".yaml", ".yml", ".json")

# What others refer to comes first. Kinds that are not listed follow, in the order given.
_APPLY_ORDER = (
    "Namespace",
    "Node",
    "PriorityClass",
    "Queue",
    "ResourceQuota",
    "LimitRange",
    "ServiceAccount",
    "ConfigMap",
    "Secret",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodGroup",
    "JobTemplate",
)


class ManifestError(Refused):
    """The message names the file and the cause."""


@dataclass(frozen=True)
class Manifest:
    """One object, known to have an apiVersion, a kind and a name or generateName."""

    source: str
    body: JsonObject

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def name(self) -> str:
        metadata = self.body["metadata"]
        return str(metadata.get("name") or metadata["generateName"])


def read_manifests(paths: Iterable[str], max_bytes: int = MAX_FILE_BYTES) -> list[Manifest]:
    """Every object in these files. A folder stands for the manifests directly in it, and `-` for standard input."""
    manifests = []
    for path in paths:
        try:
            found = [
                manifest
                for source, data in _contents(path, max_bytes)
                for manifest in parse_manifests(source, data, max_bytes)
            ]
        except OSError as error:
            raise ManifestError(f"{error.filename or path}: {error.strerror}") from error
        if not found:
            raise ManifestError(f"{path}: holds no manifest")
        manifests += found
    return manifests


def parse_manifests(source: str, data: bytes, max_bytes: int = MAX_FILE_BYTES) -> list[Manifest]:
    if len(data) > max_bytes:
        raise ManifestError(f"{source}: larger than the limit of {max_bytes // 2**20} MiB")
    try:
        documents = read_documents(data)
    except DocumentError as error:
        raise ManifestError(f"{source}: {error}") from error
    bodies = [body for document in documents for body in _unwrap(document)]
    return [_checked(source, number, body) for number, body in enumerate(bodies, start=1)]


def in_apply_order(manifests: Iterable[Manifest]) -> list[Manifest]:
    """Queues before the jobs that name them, parent queues before their children, and so on."""
    manifests = list(manifests)
    depths = _queue_depths([manifest for manifest in manifests if manifest.kind == "Queue"])

    def rank(manifest: Manifest) -> tuple[int, int]:
        if manifest.kind not in _APPLY_ORDER:
            return len(_APPLY_ORDER), 0
        return _APPLY_ORDER.index(manifest.kind), depths[manifest.name] if manifest.kind == "Queue" else 0

    return sorted(manifests, key=rank)


def _queue_depths(queues: list[Manifest]) -> dict[str, int]:
    parents = {}
    for queue in queues:
        spec = queue.body.get("spec")
        parents[queue.name] = str(spec.get("parent", "")) if isinstance(spec, dict) else ""
    depths: dict[str, int] = {}
    for name in list(parents):
        ancestry = []
        while name in parents:  # each queue is visited once, so a cycle ends too
            ancestry.append(name)
            name = parents.pop(name)
        for depth, queue_name in enumerate(reversed(ancestry), start=depths.get(name, 0) + 1):
            depths[queue_name] = depth
    return depths


def _contents(path: str, max_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Reads one byte past the limit and no more, so that an endless file is refused like a large one."""
    if path == "-":
        yield "standard input", sys.stdin.buffer.read(max_bytes + 1)
        return
    files = [Path(path)]
    if files[0].is_dir():
        listed = sorted(files[0].iterdir())
        files = [file for file in listed if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")]
    for file in files:
        with file.open("rb") as stream:
            yield str(file), stream.read(max_bytes + 1)


def _unwrap(document: object) -> list[object]:
    """The items of an array or of what `kubectl get -o yaml` prints; otherwise the document itself."""
    if isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document:
        document = document["items"] or []
    return document if isinstance(document, list) else [document]


def _checked(source: str, number: int, body: object) -> Manifest:
    if not isinstance(body, dict):
        raise ManifestError(f"{source}: object {number} is not a mapping with apiVersion, kind and metadata")
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    required = {
        "apiVersion": body.get("apiVersion"),
        "kind": body.get("kind"),
        "metadata.name": metadata.get("name") or metadata.get("generateName"),
    }
    if missing := [field for field, value in required.items() if not (value and isinstance(value, str))]:
        raise ManifestError(f"{source}: object {number} has no {' and no '.join(missing)}")
    return Manifest(source, body)
