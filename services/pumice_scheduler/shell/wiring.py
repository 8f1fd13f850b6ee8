"""Puts the scheduler together: watches feed the engine, and its decisions go to the writers."""

import time
from typing import assert_never

from prometheus_client import REGISTRY

from pumice.api.objects import Key
from pumice.runtime.manager import Manager
from pumice_scheduler.engine.decisions import Bind, Decision, Evict, GroupReport, PodReports, QueueReport
from pumice_scheduler.shell import metrics
from pumice_scheduler.shell.binder import Binder
from pumice_scheduler.shell.caches import Caches, GroupView, PodView
from pumice_scheduler.shell.configuration_file import ConfigurationFile
from pumice_scheduler.shell.driver import Driver
from pumice_scheduler.shell.status import GroupStatusWriter, PodStatusWriter, QueueStatusWriter
from pumice_scheduler.shell.volume_gate import VolumeGate


class Scheduler:
    def __init__(
        self, manager: Manager, caches: Caches, configuration: ConfigurationFile, retry_seconds: float
    ) -> None:
        driver = Driver(caches, configuration, retry_seconds, self._obey)
        self._caches = caches
        self._binder = Binder(manager.client, manager.events, driver.tell)
        self._groups = GroupStatusWriter(caches, manager.events, self._binder.traffic)
        self._pods = PodStatusWriter(caches, manager.events, self._binder.traffic)
        self._volumes = VolumeGate(caches, self._binder.bind, self._pods.take, driver.tell)
        self._queues = QueueStatusWriter(caches, self._binder.traffic)
        self._metrics = metrics.ObjectMetrics(self._groups.reports, self._queues.reports)
        REGISTRY.register(self._metrics)
        caches.groups.subscribe(self._group_changed)
        caches.pods.subscribe(self._pod_changed)
        writers = self._binder, *self._groups.controllers, self._pods.controller, self._queues.controller
        for component in (configuration, self._volumes, *writers, driver):
            manager.add(component)

    def _obey(self, decision: Decision) -> None:
        match decision:
            case Bind():
                self._bind(decision)
                self._pods.withdraw(decision)
                if decision.group.key in self._caches.groups:
                    self._metrics.observe_commit(decision, time.time())
            case Evict():
                self._binder.evict(decision)
            case GroupReport():
                if decision.group.key in self._caches.groups:
                    self._groups.take(decision)
                    self._metrics.observe_report(decision)
            case PodReports():
                self._pods.take(decision)
            case QueueReport():
                self._queues.take(decision)
            case _:
                assert_never(decision)

    def _bind(self, decision: Bind) -> None:
        for pod, node in decision.placements:
            if choices := decision.volumes.get(pod.uid):
                self._volumes.bind_later(pod, node, choices)
            else:
                self._binder.bind(pod, node)

    def _group_changed(self, key: Key, _: GroupView | None, new: GroupView | None) -> None:
        if new is None:
            self._groups.reports.pop(key, None)
            self._metrics.forget_group(key)

    def _pod_changed(self, _: Key, old: PodView | None, new: PodView | None) -> None:
        if old is None and new is not None and not new.info.node:
            metrics.observe_arrival(new.info, time.time())
