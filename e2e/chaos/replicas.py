"""The services' processes: each behind a proxy of its own, and started again when it ends, as by a kubelet."""

import asyncio
import signal
import time

import psutil

from e2e.chaos import checks
from e2e.chaos.waiting import until
from e2e.support.services import ServiceHandle

LEASE_SECONDS, RENEW_DEADLINE_SECONDS = 10, 8
SHORT_LEASE = (
    f"--leader-elect-lease-duration={LEASE_SECONDS}s",
    f"--leader-elect-renew-deadline={RENEW_DEADLINE_SECONDS}s",
    "--leader-elect-retry-period=1s",
)
ENDLESS_LEASE = ("--leader-elect-lease-duration=11m", "--leader-elect-renew-deadline=10m")
"""A leader with this outlives every fault but its own end."""

RECOVERY_SECONDS = 400
"""Only a service that never recovers takes this long, however loaded the machine is."""

_EXIT_CODES = {signal.SIGKILL: -signal.SIGKILL, signal.SIGTERM: 0}
_SAMPLE_SECONDS = 1.0
_RENEWED = ("PUT", 200)


class Replica:
    def __init__(self, service, name, control_plane, client, proxy):
        self.service, self.name, self.proxy = service, f"{service}-{name}", proxy
        self.handle = ServiceHandle(service, control_plane, client, name)
        self.lease = SHORT_LEASE
        self.lives = []
        self.leases_lost = 0
        self.up = False
        """Whether the present process has been ready, and has not been told to end."""
        self._asked_for = None

    async def run(self):
        while True:
            elected = () if self.service == "admission" else ("--leader-elect=true", *self.lease)
            self._asked_for = None
            self.handle.launch(*elected, kubeconfig=self.proxy.kubeconfig)
            await self._live(self.handle.process)
            self.up = False
            self._judge_exit(self.handle.process)

    async def _live(self, process):
        async def ready_or_over():
            return process.exit_code is not None or await self.is_ready()

        if not await until(ready_or_over, RECOVERY_SECONDS):
            raise checks.Broken(f"{self.name} was not ready {RECOVERY_SECONDS} s after its start")
        self.up, ready_at = process.exit_code is None, time.monotonic()
        self.lives.append(life := checks.Life(self.name, []))
        while process.exit_code is None:
            if size := psutil.Process(process.pid).memory_info().rss:
                life.sizes.append((time.monotonic() - ready_at, size))
            await until(lambda: process.exit_code is not None, _SAMPLE_SECONDS)

    def _judge_exit(self, process):
        # Stopping takes time, so the deadline is counted back from now, which can only make the count smaller.
        since = time.monotonic() - RENEW_DEADLINE_SECONDS
        renewals = self.proxy.seen(lambda r: r.at > since and "/leases/" in r.path and (r.method, r.status) == _RENEWED)
        code, last_line = process.exit_code, process.log(1)
        checks.require(
            checks.unexpected_exit(self.name, code, last_line, asked_for=self._asked_for, recent_renewals=len(renewals))
        )
        self.leases_lost += code == 1

    async def is_ready(self):
        return (await self.handle.readyz())[0] == 200

    async def leads(self):
        return self.up and (await self.handle.readyz())[1].get("leadership", {}).get("leading", False)

    def end(self, number):
        """Send SIGKILL or SIGTERM. Returns whether there was a process to get it."""
        if not self.up or self.handle.process.exit_code is not None:
            return False
        self.up, self._asked_for = False, _EXIT_CODES[number]
        self.handle.process.send_signal(number)
        return True


class Deployment:
    """The two replicas of a service."""

    def __init__(self, account, replicas):
        self.account, self.replicas = account, replicas
        self.turn = asyncio.Lock()
        """Held by a fault that ends or pauses one of the processes."""

    async def roles(self):
        """The leader and the standby, once there are both. Any replica of the webhook passes for a leader."""

        async def found():
            for pair in (self.replicas, self.replicas[::-1]):
                if all(each.up for each in pair) and (pair[0].service == "admission" or await pair[0].leads()):
                    return pair
            return None

        return await until(found)

    async def roll(self, lease):
        """Replace the processes one after the other, as an upgrade does."""
        for replica in (await self.roles())[::-1]:
            # One that ends by itself meanwhile is spared the signal, which could leave a long lease unreleased.
            replica.lease = lease
            replica.end(signal.SIGTERM)
            await self.roles()
