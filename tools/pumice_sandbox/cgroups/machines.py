"""Keeps the cgroups of a cluster's simulated nodes in step with their pods and with the clock."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

import structlog

from pumice.api.objects import Key
from pumice_sandbox.cgroups.group import Group
from pumice_sandbox.cgroups.machine import Machine
from pumice_sandbox.pod_life import SimulatedPod, Stage
from pumice_sandbox.usage import Usage

# A reader's rates are off by up to one step, so this must be well below the agents' sampling period.
STEP_SECONDS = 0.05

log = structlog.get_logger()


class Machines:
    def __init__(self, by_node: Mapping[str, Machine]) -> None:
        self.by_node = by_node
        self.pods: dict[Key, tuple[str, Group]] = {}  # the node and the cgroup of each
        self._damaged: set[str] = set()

    def follow(self, key: Key, old: SimulatedPod | None, new: SimulatedPod | None) -> None:
        """A container's cgroup is made before the kubelet reports that it runs."""
        pod = new or old
        if not (pod and pod.cgroups and (machine := self.by_node.get(pod.node))):
            return
        if new is None or new.stage is Stage.ENDED:
            self.pods.pop(key, None)
            machine.end(pod.cgroups)
            return
        usage = Usage()
        if pod.stage is Stage.RUNNING:
            with suppress(ValueError):  # for which the kubelet fails the pod
                usage = Usage.parse(pod.usage)
        next_run = pod.restarts + (pod.stage is Stage.BACKING_OFF)
        self.pods[key] = pod.node, machine.run(pod.cgroups, next_run, usage)

    async def run(self) -> None:
        began, work = time.monotonic(), 0.0
        while True:
            # With many busy pods the steps get longer, which leaves the kubelets most of the time.
            await asyncio.sleep(max(STEP_SECONDS, 2 * work))
            before = time.thread_time()
            for node, machine in self.by_node.items():
                try:
                    machine.advance(time.monotonic() - began - machine.uptime)
                except OSError as error:  # a full disk, or a folder that a user has removed, must not end the sandbox
                    if node not in self._damaged:
                        log.warning("cannot update a node's cgroups", node=node, error=str(error))
                    self._damaged.add(node)
            work = time.thread_time() - before
