"""Keeps the two colocation annotations of pods in step with the configurations that select them."""

import time
from collections import defaultdict
from collections.abc import Callable

from prometheus_client import Counter

from pumice.api.colocation import CONFIG, CONFIG_NAME
from pumice.api.kinds import POD
from pumice.api.objects import JsonObject, Key
from pumice.kube.errors import ApiError, Conflict, NotFound
from pumice.kube.informer import Informer
from pumice.kube.store import Index
from pumice.runtime.metrics import LEADER_REGISTRY
from pumice_controllers.caches import Caches
from pumice_controllers.colocation.on_demand import OnDemand
from pumice_controllers.colocation.pods import PodBook
from pumice_controllers.colocation.views import Marks, PodRule, PodView, pod_view

# Pods that are born with the annotations must not cause one list of all pods each.
_REST_SECONDS = 30.0
_NO_RULES = PodBook()

_UPDATES = Counter(
    "pumice_colocation_pod_updates_total",
    "Writes of a pod's colocation annotations: set, reset or refused",
    ["result"],
    registry=LEADER_REGISTRY,
)


class Annotator:
    """It has a cache of pods only while an object has a selector, or some pod's annotations remain to be reset.

    The latter it learns by a glance at each pod that passes through the cache that the controllers share.
    """

    def __init__(self, caches: Caches, pod_is_due: Callable[[Key], None], changed: Callable[[], None]) -> None:
        self._caches, self._pod_is_due, self._changed = caches, pod_is_due, changed
        self._pods = OnDemand(caches.manager.health, self._make_cache)
        self._books: dict[str, PodBook] = {}
        self._by_namespace: Index[str, PodView] = Index(lambda _: ())
        self._marked = 0
        self._saw_marks = False
        self._rests_until = 0.0
        caches.pod_observers.append(self._glance)

    @property
    def cache(self) -> Informer[PodView] | None:
        return self._pods.cache

    def book(self, namespace: str) -> PodBook:
        return self._books.get(namespace, _NO_RULES)

    def follow(self, rules: list[PodRule]) -> float | None:
        """Take these as the rules from now on. Returns the seconds after which to call again, if that is needed."""
        by_namespace: dict[str, list[PodRule]] = defaultdict(list)
        for rule in rules:
            by_namespace[rule.key.namespace].append(rule)
        for namespace in self._books.keys() | by_namespace.keys():
            if set(by_namespace[namespace]) != set(self.book(namespace).rules):
                self._rewrite(namespace, by_namespace[namespace])
        if self.cache:
            if self.cache.available and not rules and not self._marked:
                self.stop()
        elif rules or (self._saw_marks and time.monotonic() >= self._rests_until):
            self._saw_marks = False
            self._pods.start()
        elif self._saw_marks:
            return self._rests_until - time.monotonic()
        return None

    def stop(self) -> None:
        self._pods.stop()
        self._by_namespace, self._marked = Index(lambda _: ()), 0
        self._rests_until = time.monotonic() + _REST_SECONDS

    async def annotate(self, key: Key) -> None:
        if not self.cache or (entry := self.cache.entry(key)) is None:
            return
        wanted = self.book(key.namespace).wanted(entry.value)
        if wanted == entry.value.marks:
            return
        try:
            await self.cache.patch(
                entry, {"metadata": {"annotations": {CONFIG_NAME: wanted.name, CONFIG: wanted.settings}}}
            )
        except NotFound:
            return
        except ApiError as error:
            if not isinstance(error, Conflict):
                _UPDATES.labels("refused").inc()
            raise
        _UPDATES.labels("set" if wanted.name else "reset").inc()

    def _rewrite(self, namespace: str, rules: list[PodRule]) -> None:
        pods = self._by_namespace[namespace]
        book = self._books[namespace] = PodBook(rules, pods)
        if not rules:
            del self._books[namespace]
        for key, pod in zip(self._by_namespace.keys(namespace), pods, strict=True):
            if book.wanted(pod) != pod.marks:
                self._pod_is_due(key)

    def _make_cache(self) -> Informer[PodView]:
        cache = self._caches.unmanaged(POD, "colocation", pod_view)
        self._by_namespace = cache.index(lambda pod: (pod.namespace,))
        cache.subscribe(self._pod_changed)
        cache.on_state_change(self._changed)
        return cache

    def _pod_changed(self, key: Key, old: PodView | None, new: PodView | None) -> None:
        book, marked = self.book(key.namespace), self._marked
        for pod, change in ((old, -1), (new, 1)):
            if pod:
                book.count(pod, change)
                self._marked += change * pod.marks.in_effect
        if new and book.wanted(new) != new.marks:
            self._pod_is_due(key)
        if book.rules or marked != self._marked:
            self._changed()

    def _glance(self, raw: JsonObject) -> None:
        annotations = raw["metadata"].get("annotations") or ()
        if (CONFIG in annotations or CONFIG_NAME in annotations) and not self.cache and Marks.of(raw).in_effect:
            self._saw_marks = True
            self._changed()
