"""Reads back what `pumice snapshot` has written."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pumice.api.keys import SNAPSHOT_TIME
from pumice.api.kinds import CONFIG_MAP, HYPER_JOB, Kind
from pumice.api.objects import JsonObject, Key, parse_time
from pumice_insight.errors import Refused
from pumice_insight.manifests import read_manifests
from pumice_insight.reading import KINDS
from pumice_insight.redaction import redact
from pumice_insight.snapshot import Snapshot
from pumice_simulator.admission.catalog import known_kind
from pumice_simulator.cluster.notes import MALFORMED

MAX_SNAPSHOT_BYTES = 256 * 2**20


def load_snapshot(paths: Iterable[str], warn: Callable[[str], None]) -> Snapshot:
    """Files of plain manifests will do too. Kinds that have no bearing on scheduling are passed over."""
    objects: dict[Kind, dict[Key, JsonObject]] = {kind: {} for kind in (*KINDS, CONFIG_MAP, HYPER_JOB)}
    taken, unknown = time.time(), dict[str, str]()
    for manifest in read_manifests(paths, max_bytes=MAX_SNAPSHOT_BYTES):
        if (kind := known_kind(manifest.body)) is None:
            unknown.setdefault(f"{manifest.kind} of {manifest.body['apiVersion']}", manifest.source)
        if kind is None or kind not in objects:
            continue
        try:
            raw = redact(kind, manifest.body)
            metadata = raw["metadata"]
            metadata |= {"name": manifest.name, "namespace": metadata.get("namespace") or "default"}
            if not kind.namespaced:
                del metadata["namespace"]
            if stamp := metadata.get("annotations", {}).get(SNAPSHOT_TIME):
                taken = parse_time(stamp)
            objects[kind][Key.of(raw)] = raw
        except MALFORMED as error:
            raise Refused(f"{manifest.source}: {kind.kind} {manifest.name} cannot be read: {error}") from error
    for name, source in unknown.items():
        warn(f"{source}: the kind {name} is not known, and is left out")
    return Snapshot(taken, objects)


@contextmanager
def as_written() -> Iterator[None]:
    """Around work on a loaded snapshot: no API server has checked the form of its objects."""
    try:
        yield
    except Refused:
        raise
    except MALFORMED as error:
        raise Refused(f"the snapshot holds a malformed object ({error!r}); `pumice validate -f` finds it") from error
