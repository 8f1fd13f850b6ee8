"""ResourceQuotas: what the pods of a namespace use of them, and the refusal of a pod that would exceed one."""

from collections import Counter, defaultdict
from collections.abc import Callable

from pumice.api.kinds import NAMESPACE, POD, RESOURCE_QUOTA, Kind
from pumice.api.objects import JsonObject, Key
from pumice.api.resources import format_resources, parse_resources, quota_usage
from pumice_simulator.cluster.agenda import Chore
from pumice_simulator.cluster.objects import has_finished, status_of
from pumice_simulator.cluster.store import NotCreated, Store

_MOST_TRIED_IN_VAIN = 8


class Quotas:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._quotas: defaultdict[str, dict[Key, None]] = defaultdict(dict)
        self._pods: defaultdict[str, dict[Key, JsonObject]] = defaultdict(dict)
        """The specs of the unfinished ones, by namespace."""
        self._used: dict[Key, Counter[str]] = {}
        self._own_write: JsonObject | None = None
        self._refused: defaultdict[str, dict[Chore, bool]] = defaultdict(dict)
        """By namespace; False while one is tried and has not been refused again."""
        store.watch(RESOURCE_QUOTA, self._quota_changed)
        store.watch(POD, self._pod_changed)
        store.pod_checks.append(self._check)

    def when_freed(self, namespace: str, work: Callable[[Key], None], kind: Kind, key: Key) -> None:
        """Do the work once a quota of the namespace has more room."""
        self._refused[namespace][Chore(work, kind, key)] = True

    def _check(self, pod: JsonObject) -> None:
        for key in self._quotas[pod["metadata"]["namespace"]]:
            usage, hard = quota_usage(pod["spec"]), self._hard(key)
            if short := [name for name in hard if usage.get(name) and self._used[key][name] + usage[name] > hard[name]]:
                raise NotCreated(f"exceeded quota {key.name}: {', '.join(sorted(short))}")

    def _hard(self, key: Key) -> dict[str, int]:
        return parse_resources(self._store.all(RESOURCE_QUOTA)[key]["spec"].get("hard"))

    def _quota_changed(self, key: Key, _: JsonObject | None, new: JsonObject | None) -> None:
        if new and new is self._own_write:
            return
        self._quotas[key.namespace].pop(key, None)
        self._retry(key.namespace)
        if new and (new["spec"].get("scopes") or new["spec"].get("scopeSelector")):
            self._store.notes.about(RESOURCE_QUOTA, key, "has scopes, so its use stays as the input states it")
        elif new and self._hard(key):
            self._used[key] = Counter()
            for spec in self._pods[key.namespace].values():
                self._used[key].update(quota_usage(spec))
            self._quotas[key.namespace][key] = None
            self._store.soon(self._write_status, RESOURCE_QUOTA, key)

    def _pod_changed(self, key: Key, _: JsonObject | None, new: JsonObject | None) -> None:
        pods = self._pods[key.namespace]
        if new and not has_finished(new):
            if key not in pods:
                self._charge(key.namespace, pods.setdefault(key, new["spec"]), 1)
        elif spec := pods.pop(key, None):
            self._charge(key.namespace, spec, -1)

    def _charge(self, namespace: str, spec: JsonObject, times: int) -> None:
        for key in self._quotas[namespace]:
            self._used[key].update({name: amount * times for name, amount in quota_usage(spec).items()})
            self._store.soon(self._write_status, RESOURCE_QUOTA, key)
            if times < 0:
                self._retry(namespace)

    def _retry(self, namespace: str) -> None:
        if self._refused[namespace]:
            self._store.soon(self._serve_line, NAMESPACE, Key("", namespace))

    def _serve_line(self, namespace: Key) -> None:
        """In the order of their first refusal. Only so many are tried in vain, or a long line would cost its square."""
        line, in_vain = self._refused[namespace.name], 0
        for chore in list(line):
            line[chore] = False
            chore.work(chore.key)
            if not line[chore]:
                del line[chore]
            elif (in_vain := in_vain + 1) == _MOST_TRIED_IN_VAIN:
                return

    def _write_status(self, key: Key) -> None:
        if key in self._quotas[key.namespace] and (raw := self._store.get(RESOURCE_QUOTA, key)):
            counted = format_resources(
                {name: self._used[key][name] for name in self._hard(key) if name in self._used[key]}
            )
            used = (status_of(raw).get("used") or {}) | counted
            self._own_write = raw | {"status": {"hard": raw["spec"]["hard"], "used": used}}
            self._store.put(RESOURCE_QUOTA, self._own_write)
