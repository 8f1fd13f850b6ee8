"""The three-way merge of `kubectl apply`, with the same record of what was applied, so the two can take turns."""

from contextlib import suppress
from typing import Any

import orjson

from pumice.api.objects import JsonObject

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# All annotations of an object share 256 KiB, and controllers need some of that.
_LARGEST_RECORD = 192 * 2**10
# In Kubernetes' own kinds, the lists that others add items to, with the field that tells the items apart.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "volumes", "env", "imagePullSecrets", "secrets"), ("name",)),
    "volumeMounts": ("mountPath",),
    "ports": ("containerPort", "port"),
}


def with_record(wanted: JsonObject) -> JsonObject:
    """The object with a copy of itself in an annotation, if that fits."""
    wanted = _annotated(wanted, None)
    record = orjson.dumps(wanted, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE)
    size = len(record) + len(orjson.dumps(wanted["metadata"]["annotations"]))
    return _annotated(wanted, record.decode()) if size <= _LARGEST_RECORD else wanted


def apply_patch(live: JsonObject, wanted: JsonObject, *, merge_lists: bool) -> JsonObject:
    """The merge patch that sets what is wanted, removes what was wanted last time only, and leaves the rest."""
    record = live["metadata"].get("annotations", {}).get(LAST_APPLIED)
    last: JsonObject = {}
    with suppress(orjson.JSONDecodeError):
        if isinstance(parsed := orjson.loads(record or ""), dict) and isinstance(parsed.get("metadata"), dict):
            last = parsed
    # kubectl spells the same record differently.
    wanted = _annotated(wanted, record) if last == _annotated(wanted, None) else with_record(wanted)
    last = _annotated(last, record) if last else {}
    last, wanted = ({key: value for key, value in each.items() if key != "status"} for each in (last, wanted))
    return _difference(live, _merged(last, live, wanted, "", merge_lists))


def changed_by(patch: JsonObject, before: JsonObject, after: JsonObject) -> bool:
    """Whether the patch had an effect. Defaults may undo it, and a controller may change other fields meanwhile."""
    return any(
        changed_by(part, before[key], after[key])
        if all(isinstance(each, dict) for each in (part, before.get(key), after.get(key)))
        else before.get(key) != after.get(key)
        for key, part in patch.items()
    )


def _annotated(raw: JsonObject, record: str | None) -> JsonObject:
    annotations = raw["metadata"].get("annotations") or {}
    if isinstance(annotations, dict):  # anything else is for the API server to refuse
        annotations = {key: text for key, text in annotations.items() if key != LAST_APPLIED}
        annotations |= {LAST_APPLIED: record} if record else {}
    return raw | {"metadata": raw["metadata"] | {"annotations": annotations}}


def _merged(last: Any, live: Any, wanted: Any, field: str, merge_lists: bool) -> Any:
    if isinstance(wanted, dict) and isinstance(live, dict):
        last = last if isinstance(last, dict) else {}
        kept = {key: value for key, value in live.items() if key not in last and key not in wanted}
        # Others may have labelled the object too, and that stays when the file's own labels go.
        emptied: JsonObject = {
            key: {} for key in ("labels", "annotations") if key in last and key in live and key not in wanted
        }
        return kept | {
            key: _merged(last.get(key), live.get(key), value, key, merge_lists)
            for key, value in (emptied | wanted).items()
            if value is not None
        }
    if not (isinstance(wanted, list) and isinstance(live, list)):
        return wanted
    for key in _MERGE_KEYS.get(field, ()) if merge_lists else ():
        before, now, after = _by(key, last or []), _by(key, live), _by(key, wanted)
        if before is not None and now is not None and after is not None:
            merged = [_merged(before.get(name), now.get(name), item, "", True) for name, item in after.items()]
            return merged + [item for name, item in now.items() if name not in before and name not in after]
    return live if last == wanted and _covers(live, wanted) else wanted


def _by(key: str, items: Any) -> dict[str, JsonObject] | None:
    """None unless the key tells all the items apart."""
    if not isinstance(items, list):
        return None
    keyed = {str(item[key]): item for item in items if isinstance(item, dict) and key in item}
    return keyed if len(keyed) == len(items) else None


def _covers(live: Any, wanted: Any) -> bool:
    """Whether the two differ only by defaults."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(_covers(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(_covers, live, wanted))
    return bool(live == wanted)


def _difference(before: JsonObject, after: JsonObject) -> JsonObject:
    patch: JsonObject = {key: None for key in before if key not in after}
    for key, value in after.items():
        if value != (old := before.get(key)):
            patch[key] = _difference(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return patch
