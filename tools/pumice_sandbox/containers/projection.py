"""The files of ConfigMap, Secret, downward API and projected volumes."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pumice.api.kinds import CONFIG_MAP, SECRET
from pumice.api.objects import JsonObject
from pumice_sandbox.containers.environment import downward_value
from pumice_sandbox.containers.sources import CannotStart, Sources

_KINDS = ("configMap", "secret", "downwardAPI", "projected")


class File(NamedTuple):
    content: bytes
    mode: int


Files = Mapping[PurePosixPath, File]


def is_projection(volume: JsonObject) -> bool:
    return any(kind in volume for kind in _KINDS)


def token_requests(volume: JsonObject) -> list[JsonObject]:
    return [part["serviceAccountToken"] for part in _parts(volume) if "serviceAccountToken" in part]


def files_of(volume: JsonObject, sources: Sources, tokens: Mapping[str, str]) -> Files:
    """`tokens` has the answer to each of the volume's `token_requests`, by path."""
    default_mode = next(volume[kind] for kind in _KINDS if kind in volume).get("defaultMode", 0o644)
    return {
        PurePosixPath(item["path"]): File(content, item.get("mode", default_mode))
        for part in _parts(volume)
        for item, content in _items(part, sources, tokens)
    }


def write_files(folder: Path, files: Files, before: Files) -> None:
    """Bring the folder from one state to the other. A reader sees each file whole."""
    for path in before.keys() - files.keys():
        (folder / path).unlink(missing_ok=True)
    for path, file in files.items():
        if before.get(path) != file:
            (folder / path).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
            draft = folder.with_suffix(".draft")  # no volume's name has a dot
            try:
                draft.write_bytes(file.content)
                draft.chmod(file.mode)
                draft.replace(folder / path)
            finally:
                draft.unlink(missing_ok=True)


def _parts(volume: JsonObject) -> list[JsonObject]:
    return (volume["projected"].get("sources") or []) if "projected" in volume else [volume]


def _items(part: JsonObject, sources: Sources, tokens: Mapping[str, str]) -> Iterator[tuple[JsonObject, bytes]]:
    if "downwardAPI" in part:
        for item in part["downwardAPI"].get("items", ()):
            yield item, downward_value(item, sources).encode()
    elif request := part.get("serviceAccountToken"):
        yield request, tokens[request["path"]].encode()
    elif "configMap" in part or "secret" in part:
        kind, reference = (CONFIG_MAP, part["configMap"]) if "configMap" in part else (SECRET, part["secret"])
        if not reference.get("items"):
            yield from (({"path": key}, content) for key, content in sources.data(kind, reference).items())
        for item in reference.get("items", ()):
            if (content := sources.item(kind, reference, item["key"])) is not None:
                yield item, content
    elif part:
        raise CannotStart(f"the sandbox cannot project {', '.join(part)}")
